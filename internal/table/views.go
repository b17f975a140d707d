package table

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// dialects are those whose views weir runs. It writes the first.
var dialects = []string{"weir", "postgresql", "postgres"}

// viewMetadata is an Iceberg view.
type viewMetadata struct {
	UUID       string            `json:"view-uuid"`
	Format     int               `json:"format-version"`
	Location   string            `json:"location"`
	Schemas    []json.RawMessage `json:"schemas"`
	Current    int               `json:"current-version-id"`
	Versions   []viewVersion     `json:"versions"`
	Log        []viewLogged      `json:"version-log"`
	Properties map[string]string `json:"properties"`
}

type viewVersion struct {
	ID              int               `json:"version-id"`
	SchemaID        int               `json:"schema-id"`
	Millis          int64             `json:"timestamp-ms"`
	Summary         map[string]string `json:"summary"`
	Representations []representation  `json:"representations"`
	Namespace       []string          `json:"default-namespace"`
}

type representation struct {
	Type    string `json:"type"`
	SQL     string `json:"sql"`
	Dialect string `json:"dialect"`
}

type viewLogged struct {
	Version int   `json:"version-id"`
	Millis  int64 `json:"timestamp-ms"`
}

// newView returns a view's first version. Its schema is for other engines, and has text for what Iceberg lacks.
func newView(query string, columns []types.Column) *viewMetadata {
	lastID, now := len(columns), time.Now().UnixMilli()
	all := make([]iceberg.NestedField, len(columns))
	for i, c := range columns {
		stored, ok := storedType(c.Type, &lastID)
		if !ok {
			stored = iceberg.StringType{}
		}
		all[i] = iceberg.NestedField{ID: i + 1, Name: c.Name, Type: stored}
	}
	encoded, _ := json.Marshal(iceberg.NewSchema(0, all...)) // every field has a type
	return &viewMetadata{
		UUID: uuid.NewString(), Format: 1, Schemas: []json.RawMessage{encoded}, Current: 1,
		Log: []viewLogged{{1, now}}, Properties: map[string]string{formatProperty: strconv.Itoa(storedFormat)},
		Versions: []viewVersion{{
			ID: 1, Millis: now, Summary: map[string]string{"engine-name": "weir"}, Namespace: []string{namespace},
			Representations: []representation{{"sql", query, dialects[0]}},
		}},
	}
}

// schemaLike returns the id of the view's schema that equals another.
func (v *viewMetadata) schemaLike(other json.RawMessage) (id int, found bool) {
	for _, encoded := range v.Schemas {
		if a, b := new(iceberg.Schema), new(iceberg.Schema); json.Unmarshal(encoded, a) == nil && json.Unmarshal(other, b) == nil && a.Equals(b) {
			return a.ID, true
		}
	}
	return 0, false
}

func (v *viewMetadata) query(name string) (string, error) {
	if v.Format != 1 {
		return "", sqlerr.New(sqlerr.Unsupported, "view %q is in Iceberg's view format %d, which weir does not support", name, v.Format)
	}
	if err := checkFormat("view", name, v.Properties[formatProperty]); err != nil {
		return "", err
	}
	at := slices.IndexFunc(v.Versions, func(version viewVersion) bool { return version.ID == v.Current })
	if at < 0 {
		return "", sqlerr.New(sqlerr.Corrupt, "view %q lacks its current version %d", name, v.Current)
	}
	var others []string
	for _, r := range v.Versions[at].Representations {
		if r.Type == "sql" && slices.Contains(dialects, strings.ToLower(r.Dialect)) {
			return r.SQL, nil
		}
		others = append(others, r.Dialect)
	}
	return "", sqlerr.New(sqlerr.Unsupported, "view %q is in the SQL dialect of %s, which weir does not run", name, strings.Join(others, " and ")).
		WithHint("state it again with CREATE OR REPLACE VIEW")
}
