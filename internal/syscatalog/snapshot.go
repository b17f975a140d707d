package syscatalog

import (
	"context"
	"hash/fnv"
	"regexp"
	"strings"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Engine is a session, and what it sees of its coordinator.
type Engine interface {
	Connection() Connection
	Settings() []Setting
	// Preview returns what a setting would show once it is set to a text, or with NULL reset.
	Preview(name string, value types.Value) (string, error)
	Queries() []progress.Status
	Nodes(ctx context.Context) []protocol.NodeStatus
}

// Connection is who a session serves.
type Connection struct {
	User, Database string
	ProcessID      int32
	// Cursors are names. Prepared has the text of each named statement.
	Cursors  []string
	Prepared map[string]string
}

// Setting is what SHOW gives, and what it would give after RESET.
type Setting struct{ Name, Value, Default string }

// Relation is a table or a view. A view's definition has only its name.
type Relation struct {
	Schema string
	catalog.Summary
	// Query is a view's text. It is empty for a table, and for a view in a dialect that weir lacks.
	Query  string
	IsView bool
	// Hidden says that its name alone does not find it.
	Hidden bool

	oid OID
}

// A Snapshot is the catalog as one statement sees it. It asks only for the parts that are needed.
type Snapshot struct {
	Engine Engine
	// HasTemporary says that the session has relations of its own.
	HasTemporary bool
	// Relations lists the tables and views, and Columns gives those of a view.
	Relations func() []Relation
	Columns   func(view Relation) []catalog.ColumnDefinition
	// Keywords has the grammar's words, each with PostgreSQL's letter for its kind: U if it is unreserved.
	Keywords func() map[string]string
	// Changed has the settings that the statement will change.
	Changed map[string]string

	numbered []Relation
}

// Change notes that the statement will change a setting, and returns what that will show. current_setting then gives the same.
func (s *Snapshot) Change(name string, value types.Value) (string, error) {
	shown, err := s.Engine.Preview(name, value)
	if err != nil {
		return "", err
	} else if s.Changed == nil {
		s.Changed = map[string]string{}
	}
	s.Changed[name] = shown
	return shown, nil
}

// PostgreSQL's own numbers, where it has one.
var schemaOIDs = map[string]OID{CatalogSchema: 11, WarehouseSchema: 2200, InformationSchema: 13000, SystemSchema: 13001, SessionSchema: 13002}

// A relation's key is shown as an index and a constraint, whose numbers follow its own.
const (
	indexOffset = 1 + iota
	constraintOffset
	oidsPerRelation
)

// oidOf derives a number from a name, so that it stays the same between statements. The first numbers are PostgreSQL's.
func oidOf(schema, name string) OID {
	const firstOID, choices = 1 << 14, (1<<31 - 1<<20) / oidsPerRelation
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(schema + "." + name)) // it cannot fail
	return firstOID + hash.Sum32()%choices*oidsPerRelation
}

func (s *Snapshot) relations() []Relation {
	if s.numbered == nil {
		s.numbered = s.Relations()
		taken := map[OID]bool{}
		for i := range s.numbered {
			oid := oidOf(s.numbered[i].Schema, s.numbered[i].Name)
			for taken[oid] {
				oid += oidsPerRelation
			}
			s.numbered[i].oid, taken[oid] = oid, true
		}
	}
	return s.numbered
}

func (r *Relation) keyName() string {
	if r.KeyName != "" {
		return r.KeyName
	}
	return r.Name + "_pkey"
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (s *Snapshot) quotedIfNeeded(name string) string {
	if kind := s.Keywords()[name]; plainName.MatchString(name) && (kind == "" || kind == "U") {
		return name
	}
	return quoted(name)
}
