package table

import (
	"bytes"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/table/resttest"
	"github.com/weirdb/weir/internal/types"
)

// These tests are of what Iceberg's specifications allow other engines and catalogs to do, and weir never does.

func TestExpiryKeepsWhatBranchesAndPropertiesAskFor(t *testing.T) {
	const count, age = "history.expire.min-snapshots-to-keep", "history.expire.max-snapshot-age-ms"
	for name, test := range map[string]struct {
		refs       map[string]ref
		properties map[string]string
		want       []int64
	}{
		"nothing":         {want: []int64{6}},
		"a branch":        {refs: map[string]ref{"b": {Snapshot: 3, Type: "branch"}}, want: []int64{3, 6}},
		"its count":       {refs: map[string]ref{"b": {Snapshot: 3, Type: "branch", MinSnapshots: new(2)}}, want: []int64{2, 3, 6}},
		"its age":         {refs: map[string]ref{"main": {Snapshot: 6, Type: "branch", MaxSnapshotAge: new(int64(210 * 60_000))}}, want: []int64{4, 5, 6}},
		"a table's count": {refs: map[string]ref{"t": {Snapshot: 2, Type: "tag"}}, properties: map[string]string{count: "2"}, want: []int64{2, 5, 6}},
		"a table's age":   {properties: map[string]string{age: "9000000"}, want: []int64{5, 6}},
		"both":            {refs: map[string]ref{"main": {Snapshot: 6, Type: "branch", MinSnapshots: new(1)}}, properties: map[string]string{count: "9"}, want: []int64{6}},
	} {
		m := &metadata{fields: fields{Current: new(int64(6)), Refs: test.refs, Properties: test.properties}}
		for id := int64(1); id <= 6; id++ { // an hour apart, and the last is an hour old
			m.Snapshots = append(m.Snapshots, &snapshot{ID: id, Parent: new(id - 1), Millis: time.Now().Add(time.Duration(id-7) * time.Hour).UnixMilli()})
		}
		m.expire(0)
		var kept []int64
		for _, s := range m.Snapshots {
			kept = append(kept, s.ID)
		}
		if !slices.Equal(kept, test.want) {
			t.Errorf("%s keeps %v, want %v", name, kept, test.want)
		}
	}
}

func TestAManifestThatFormat1LeftUncountedIsCounted(t *testing.T) {
	config := Config{Warehouse: t.TempDir()}
	c := open(t, config)
	create(t, c, "t", rows{0: "a"})
	const files = 2 * smallManifest // too many for the next commit to fold
	must(t, commit(c, "t", func(change *Change) error {
		for k := range int64(files - 1) {
			must(t, replace(t, change, rows{k + 1: "a"}))
		}
		return nil
	}))
	readList := func(path string) []iceberg.ManifestFile {
		content, err := os.ReadFile(path)
		must(t, err)
		list, err := iceberg.ReadManifestList(bytes.NewReader(content))
		must(t, err)
		return list
	}
	s := current(t, c, "t").current()
	old := readList(s.List)[0]
	uncounted := iceberg.NewManifestFile(2, old.FilePath(), old.Length(), 0, s.ID).SequenceNum(s.Sequence, 1).
		AddedFiles(-1).ExistingFiles(-1).DeletedFiles(-1).AddedRows(-1).ExistingRows(-1).DeletedRows(-1).Build()
	list, err := encodeList(s, []iceberg.ManifestFile{uncounted}) // as iceberg-go reads a list without counts
	must(t, err)
	must(t, os.WriteFile(s.List, list, 0o666))

	c = open(t, config)
	put(t, c, "t", rows{-1: "b"})
	kept := readList(current(t, c, "t").current().List)[0]
	if kept.FilePath() != old.FilePath() || kept.AddedDataFiles() != files-1 || kept.ExistingDataFiles() != 1 || kept.AddedRows() != files-1 || kept.DeletedRows() != 0 {
		t.Errorf("got %+v", kept)
	}
}

func TestAFieldWithTheIDZeroIsNotWritten(t *testing.T) {
	m, err := newMetadata("t", "/t", iceberg.NewSchema(0, iceberg.NestedField{ID: 0, Name: "a", Type: iceberg.Int32Type{}}))
	must(t, err)
	wantError(t, (&Change{next: m}).checkFilesWritable(), sqlerr.Unsupported, "field id 0")
}

func TestACatalogThatListsNoEndpointForViewsIsNotAskedForThem(t *testing.T) {
	server := resttest.Start(t)
	server.Advertise("GET /v1/{prefix}/namespaces/{namespace}/tables")
	server.Intercept(func(r *http.Request, serve func()) int {
		if strings.Contains(r.URL.Path, "/views") {
			return http.StatusBadRequest
		}
		serve()
		return 0
	})
	c := open(t, Config{CatalogURL: server.URL})
	create(t, c, "t", rows{1: "a"})
	if tables, views, err := c.Names(ctx); len(tables) != 1 || len(views) != 0 || err != nil {
		t.Errorf("got %v, %v, %v", tables, views, err)
	}
	wantError(t, c.CreateView(ctx, "v", "SELECT 1", []types.Column{{Name: "a", Type: types.Int32}}, false), sqlerr.Unsupported, "does not keep views")
}

func TestARefusedListingIsNotAnEmptyCatalog(t *testing.T) {
	server := resttest.Start(t)
	c := open(t, Config{CatalogURL: server.URL})
	create(t, c, "t", rows{1: "a"})
	for status, code := range map[int]sqlerr.Code{http.StatusMethodNotAllowed: sqlerr.IO, statusTokenExpired: sqlerr.Forbidden} {
		server.Intercept(func(*http.Request, func()) int { return status })
		_, _, err := c.Names(ctx)
		wantError(t, err, code, "injected")
	}
}
