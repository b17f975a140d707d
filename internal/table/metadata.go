package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// storedFormat is the version of what weir adds to Iceberg: its properties, the names of its files, and the warehouse's layout.
	storedFormat = 1

	formatProperty  = "weir.format-version"
	keyProperty     = "weir.primary-key"
	keyNameProperty = "weir.primary-key-name"
	defaultProperty = "weir.default."    // and a field id
	lengthProperty  = "weir.max-length." // likewise
	commitProperty  = "weir.commit-id"
	// folderProperty names the folder that weir made for the table, which no other table shares.
	folderProperty = "weir.folder"
	rowsSummary    = "weir.live-rows"

	mainBranch = "main"
	noSnapshot = -1
)

// metadata is one version of a table. It does not change once it is registered.
type metadata struct {
	fields
	// Snapshots are in the order of their commits.
	Snapshots []*snapshot
	// others are the file's members that weir only carries along.
	others map[string]json.RawMessage

	name string
	// file is the recorded location of the metadata file. It is empty for a table that is being created.
	file string
	size int
	move
	schema *schema
	specs  map[int]iceberg.PartitionSpec
}

// fields are the members of a metadata file that weir may change.
type fields struct {
	Format        int               `json:"format-version"`
	UUID          string            `json:"table-uuid"`
	Location      string            `json:"location"`
	LastSequence  int64             `json:"last-sequence-number"`
	UpdatedMillis int64             `json:"last-updated-ms"`
	LastColumn    int               `json:"last-column-id"`
	SchemaID      int               `json:"current-schema-id"`
	Schemas       []json.RawMessage `json:"schemas"`
	SpecID        int               `json:"default-spec-id"`
	Properties    map[string]string `json:"properties"`
	Current       *int64            `json:"current-snapshot-id,omitempty"`
	Refs          map[string]ref    `json:"refs"`
	SnapshotLog   []snapshotLogged  `json:"snapshot-log"`
	MetadataLog   []metadataLogged  `json:"metadata-log"`
}

var fieldNames = []string{
	"format-version", "table-uuid", "location", "last-sequence-number", "last-updated-ms", "last-column-id", "current-schema-id",
	"schemas", "default-spec-id", "properties", "current-snapshot-id", "refs", "snapshot-log", "metadata-log", "snapshots",
}

type ref struct {
	Snapshot       int64  `json:"snapshot-id"`
	Type           string `json:"type"`
	MinSnapshots   *int   `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAge *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxAge         *int64 `json:"max-ref-age-ms,omitempty"`
}

type snapshotLogged struct {
	Snapshot int64 `json:"snapshot-id"`
	Millis   int64 `json:"timestamp-ms"`
}

type metadataLogged struct {
	File   string `json:"metadata-file"`
	Millis int64  `json:"timestamp-ms"`
}

type snapshot struct {
	ID       int64             `json:"snapshot-id"`
	Parent   *int64            `json:"parent-snapshot-id,omitempty"`
	Sequence int64             `json:"sequence-number"`
	Millis   int64             `json:"timestamp-ms"`
	List     string            `json:"manifest-list"`
	Summary  map[string]string `json:"summary"`
	SchemaID *int              `json:"schema-id,omitempty"`
	KeyID    string            `json:"key-id,omitempty"`
	// encoded is written again as it is by every commit.
	encoded json.RawMessage
}

// count returns a number in the summary.
func (s *snapshot) count(key string) (int64, bool) {
	n, err := strconv.ParseInt(s.Summary[key], 10, 64)
	return n, err == nil
}

// newMetadata returns an empty table, unpartitioned and unsorted.
func newMetadata(name, location string, columns *iceberg.Schema) (*metadata, error) {
	m := &metadata{
		name: name,
		fields: fields{
			Format: 2, UUID: uuid.NewString(), Location: location, UpdatedMillis: time.Now().UnixMilli(), Properties: map[string]string{},
		},
		specs: map[int]iceberg.PartitionSpec{0: iceberg.NewPartitionSpec()},
		others: map[string]json.RawMessage{
			"partition-specs": []byte(`[{"spec-id":0,"fields":[]}]`), "last-partition-id": []byte(`999`),
			"sort-orders": []byte(`[{"order-id":0,"fields":[]}]`), "default-sort-order-id": []byte(`0`),
		},
	}
	return m, m.addSchema(columns)
}

func parseMetadata(name string, document []byte) (*metadata, error) {
	m := &metadata{name: name, size: len(document)}
	if err := json.Unmarshal(document, &m.others); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(m.others["format-version"], &m.Format); err != nil {
		return nil, errors.New("it has no format-version")
	}
	if m.Format < 1 || m.Format > 3 {
		return nil, errFeature(name, fmt.Sprintf("Iceberg format version %d", m.Format))
	}
	if err := json.Unmarshal(document, &m.fields); err != nil {
		return nil, err
	}
	if err := checkFormat("table", name, m.Properties[formatProperty]); err != nil {
		return nil, err
	}
	if m.Location == "" {
		return nil, errors.New("it has no location")
	}
	if err := errors.Join(m.parseSnapshots(), m.parseSpecs()); err != nil {
		return nil, err
	}
	if only := m.others["schema"]; len(m.Schemas) == 0 && only != nil { // format 1
		m.Schemas, m.SchemaID = []json.RawMessage{only}, schemaID(only)
	}
	for _, field := range fieldNames {
		delete(m.others, field)
	}
	var err error
	m.schema, err = m.schemaByID(m.SchemaID)
	return m, err
}

// checkFormat refuses what a later weir has stored. Other engines store no version.
func checkFormat(kind, name, stored string) error {
	if stored == "" || stored == strconv.Itoa(storedFormat) {
		return nil
	}
	return sqlerr.New(sqlerr.Unsupported, "%s %q is in weir's stored format %s, and this weir knows format %d", kind, name, stored, storedFormat).
		WithHint("use a newer weir")
}

func (m *metadata) parseSnapshots() error {
	var all []json.RawMessage
	if err := unmarshalIfAny(m.others["snapshots"], &all); err != nil {
		return err
	}
	for _, encoded := range all {
		s := &snapshot{encoded: encoded}
		if err := json.Unmarshal(encoded, s); err != nil {
			return err
		}
		m.Snapshots = append(m.Snapshots, s)
	}
	slices.SortStableFunc(m.Snapshots, compareSnapshots)
	if m.currentID() == noSnapshot {
		m.Current = nil
	} else if m.current() == nil {
		return fmt.Errorf("it lacks its current snapshot %d", *m.Current)
	}
	return nil
}

func (m *metadata) parseSpecs() error {
	encoded := m.others["partition-specs"]
	if only := m.others["partition-spec"]; encoded == nil && only != nil { // format 1
		encoded = fmt.Appendf(nil, `[{"spec-id":0,"fields":%s}]`, only)
	}
	var specs []iceberg.PartitionSpec
	err := unmarshalIfAny(encoded, &specs)
	m.specs = map[int]iceberg.PartitionSpec{}
	for _, spec := range specs {
		m.specs[spec.ID()] = spec
	}
	return err
}

func unmarshalIfAny(encoded json.RawMessage, into any) error {
	if encoded == nil {
		return nil
	}
	return json.Unmarshal(encoded, into)
}

// encode returns the metadata file. The snapshots are most of it, and are copied instead of being marshalled again.
func (m *metadata) encode() ([]byte, error) {
	head, err := json.Marshal(m.fields)
	if err != nil {
		return nil, err
	}
	out := append(make([]byte, 0, m.size+2<<10), head[:len(head)-1]...)
	for _, name := range slices.Sorted(maps.Keys(m.others)) {
		quoted, _ := json.Marshal(name) // a string always encodes
		out = fmt.Appendf(out, ",%s:%s", quoted, m.others[name])
	}
	out = append(out, `,"snapshots":[`...)
	for i, s := range m.Snapshots {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, s.encoded...)
	}
	return append(out, "]}\n"...), nil
}

// draft returns a copy to make the next version of.
func (m *metadata) draft() *metadata {
	next := *m
	next.Properties, next.Refs = map[string]string{}, map[string]ref{}
	maps.Copy(next.Properties, m.Properties)
	maps.Copy(next.Refs, m.Refs)
	next.Schemas, next.Snapshots = slices.Clip(m.Schemas), slices.Clip(m.Snapshots)
	next.SnapshotLog = append([]snapshotLogged{}, m.SnapshotLog...)
	next.MetadataLog = append([]metadataLogged{}, m.MetadataLog...)
	return &next
}

func (m *metadata) currentID() int64 {
	if m.Current == nil {
		return noSnapshot
	}
	return *m.Current
}

// current returns nil for a table that has never had rows.
func (m *metadata) current() *snapshot { return m.snapshot(m.currentID()) }

func (m *metadata) snapshot(id int64) *snapshot {
	for _, s := range slices.Backward(m.Snapshots) {
		if s.ID == id {
			return s
		}
	}
	return nil
}

// ownsFolder reports whether weir made the table's folder, so that all that is in it is the table's.
func (m *metadata) ownsFolder() bool {
	name := m.Properties[folderProperty]
	return name != "" && lastName(m.folder()) == name
}
