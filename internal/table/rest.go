package table

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	tablesPath = "namespaces/" + namespace + "/tables"
	viewsPath  = "namespaces/" + namespace + "/views"
	// maxNames bounds a listing, which a faulty server might never end.
	maxNames = 1_000_000
	// lastAdded stands for the id that the server gives to what the same request adds.
	lastAdded = -1
)

// restRegistry is a catalog whose server keeps the metadata, and is sent the differences.
type restRegistry struct{ restClient }

// object is a JSON object in a request.
type object = map[string]any

// pathOf escapes all that a server might give a meaning to, such as + and ;.
func pathOf(collection, name string) string {
	return collection + "/" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
}

// lacks reports whether an error says that the server has no such thing, or no such kind of thing.
func lacks(err error) bool {
	status := statusOf(err)
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotAcceptable || status == http.StatusNotImplemented
}

func (r *restRegistry) names(ctx context.Context) (tables, views []string, err error) {
	// A namespace that is absent has no tables, but any other refusal says nothing of them.
	tables, err = r.list(ctx, tablesPath, func(err error) bool { return statusOf(err) == http.StatusNotFound })
	if err == nil {
		views, err = r.list(ctx, viewsPath, lacks)
	}
	return tables, views, err
}

// list gives no names if the first page is an error that meansNone.
func (r *restRegistry) list(ctx context.Context, collection string, meansNone func(error) bool) (names []string, err error) {
	for query, pages := "", 0; len(names)+pages <= maxNames; pages++ {
		var page struct {
			Identifiers []struct{ Name string }
			Next        string `json:"next-page-token"`
		}
		if err := r.call(ctx, http.MethodGet, collection+query, nil, into(&page)); err != nil && (pages > 0 || !meansNone(err)) {
			return nil, err
		}
		for _, identifier := range page.Identifiers {
			names = append(names, identifier.Name)
		}
		if query = "?pageToken=" + url.QueryEscape(page.Next); page.Next == "" {
			slices.Sort(names)
			return names, nil
		}
	}
	return nil, sqlerr.New(sqlerr.LimitExceeded, "the catalog lists more than %d names", maxNames)
}

// callForTable makes a call that a table's metadata answers.
func (r *restRegistry) callForTable(ctx context.Context, method, path, name string, request any, known *metadata) (m *metadata, err error) {
	err = r.call(ctx, method, path, request, func(document []byte) error {
		var answer struct {
			Location string `json:"metadata-location"`
			Metadata json.RawMessage
		}
		if err := json.Unmarshal(document, &answer); err != nil {
			return err
		}
		if known != nil && known.file == answer.Location {
			m = known
			return nil
		}
		parsed, err := parseMetadata(name, answer.Metadata)
		if err == nil {
			// Only a table that is staged has an empty file.
			parsed.file, parsed.move, m = cmp.Or(answer.Location, "unnamed "+randomHex()), move{fs: r.fs}, parsed
		}
		return err
	})
	return m, err
}

func (r *restRegistry) lookup(ctx context.Context, name string, known *metadata) (*metadata, error) {
	m, err := r.callForTable(ctx, http.MethodGet, pathOf(tablesPath, name), name, nil, known)
	if statusOf(err) == http.StatusNotFound {
		return nil, nil
	}
	return m, err
}

// create runs a call that makes a table or a view, after making the namespace if that is absent.
func (r *restRegistry) create(ctx context.Context, name string, call func() error) error {
	err := call()
	if statusOf(err) == http.StatusNotFound {
		err = r.call(ctx, http.MethodPost, "namespaces", object{"namespace": []string{namespace}, "properties": object{}}, nil)
		if err == nil || statusOf(err) == http.StatusConflict {
			err = call()
		}
	}
	if statusOf(err) == http.StatusConflict {
		return errTaken(name)
	}
	return err
}

func (r *restRegistry) stage(ctx context.Context, draft *metadata) (staged *metadata, err error) {
	// Not every server lets tables and views share their names.
	if view, err := r.view(ctx, draft.name); err != nil {
		return nil, err
	} else if view != nil {
		return nil, errTaken(draft.name)
	}
	properties := maps.Clone(draft.Properties)
	properties["format-version"] = "2"
	request := object{"name": draft.name, "schema": draft.schema.Schema, "stage-create": true, "properties": properties}
	if draft.Location != "" {
		request["location"] = draft.Location
	}
	err = r.create(ctx, draft.name, func() error {
		staged, err = r.callForTable(ctx, http.MethodPost, tablesPath, draft.name, request, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	staged.file = ""
	return staged, nil
}

func (*restRegistry) prepare(context.Context, *metadata, *metadata) error { return nil }

func (r *restRegistry) swap(ctx context.Context, base, next *metadata) (*metadata, error) {
	request := object{
		"identifier":   object{"namespace": []string{namespace}, "name": base.name},
		"requirements": requirements(base), "updates": slices.Concat(definitionUpdates(base, next), snapshotUpdates(base, next)),
	}
	m, err := r.callForTable(ctx, http.MethodPost, pathOf(tablesPath, base.name), base.name, request, nil)
	switch status := statusOf(err); {
	case status == http.StatusConflict && base.file == "":
		return nil, errTaken(base.name)
	case status == http.StatusConflict || status == http.StatusNotFound && base.file != "":
		return nil, errConflict(base.name)
	default:
		return m, err
	}
}

// requirements keep the server from applying a change to anything but the rows and columns that it was computed from.
func requirements(base *metadata) []object {
	if base.file == "" {
		return []object{{"type": "assert-create"}}
	}
	return []object{
		{"type": "assert-table-uuid", "uuid": base.UUID},
		{"type": "assert-ref-snapshot-id", "ref": mainBranch, "snapshot-id": base.Current},
		{"type": "assert-current-schema-id", "current-schema-id": base.SchemaID},
		{"type": "assert-last-assigned-field-id", "last-assigned-field-id": base.LastColumn},
		{"type": "assert-default-spec-id", "default-spec-id": base.SpecID},
	}
}

func definitionUpdates(base, next *metadata) (updates []object) {
	isNew := base.file == ""
	if isNew {
		updates = []object{{"action": "assign-uuid", "uuid": next.UUID}, {"action": "upgrade-format-version", "format-version": next.Format}}
	}
	if isNew || next.SchemaID != base.SchemaID {
		updates = append(updates,
			object{"action": "add-schema", "schema": next.schema.Schema, "last-column-id": next.LastColumn},
			object{"action": "set-current-schema", "schema-id": lastAdded})
	}
	if isNew {
		updates = append(updates,
			object{"action": "add-spec", "spec": object{"spec-id": 0, "fields": []object{}}}, object{"action": "set-default-spec", "spec-id": lastAdded},
			object{"action": "add-sort-order", "sort-order": object{"order-id": 0, "fields": []object{}}},
			object{"action": "set-default-sort-order", "sort-order-id": lastAdded}, object{"action": "set-location", "location": next.Location})
	}
	set := maps.Clone(next.Properties)
	maps.DeleteFunc(set, func(key, value string) bool { return !isNew && base.Properties[key] == value })
	updates = append(updates, object{"action": "set-properties", "updates": set})
	var removed []string
	for key := range base.Properties {
		if _, stays := next.Properties[key]; !stays {
			removed = append(removed, key)
		}
	}
	if removed != nil {
		updates = append(updates, object{"action": "remove-properties", "removals": removed})
	}
	return updates
}

func snapshotUpdates(base, next *metadata) (updates []object) {
	if next.currentID() != base.currentID() {
		main := object{"action": "set-snapshot-ref", "ref-name": mainBranch}
		encoded, _ := json.Marshal(next.Refs[mainBranch]) // numbers and strings always encode
		var members map[string]json.RawMessage
		_ = json.Unmarshal(encoded, &members)
		for name, value := range members {
			main[name] = value
		}
		updates = []object{{"action": "add-snapshot", "snapshot": next.current().encoded}, main}
	}
	var expired []int64
	for _, s := range base.Snapshots {
		if next.snapshot(s.ID) == nil {
			expired = append(expired, s.ID)
		}
	}
	if expired != nil {
		updates = append(updates, object{"action": "remove-snapshots", "snapshot-ids": expired})
	}
	return updates
}

func (r *restRegistry) dropTable(ctx context.Context, current *metadata) error {
	err := r.call(ctx, http.MethodDelete, pathOf(tablesPath, current.name), nil, nil)
	if statusOf(err) == http.StatusNotFound {
		return errNoTable(current.name)
	}
	return err
}

func (r *restRegistry) view(ctx context.Context, name string) (*viewMetadata, error) {
	var answer struct{ Metadata *viewMetadata }
	if err := r.call(ctx, http.MethodGet, pathOf(viewsPath, name), nil, into(&answer)); err != nil && !lacks(err) {
		return nil, err
	}
	return answer.Metadata, nil
}

func (r *restRegistry) putView(ctx context.Context, name string, view *viewMetadata, replace bool) error {
	table, err := r.lookup(ctx, name, nil)
	if err != nil {
		return err
	}
	old, err := r.view(ctx, name)
	version := view.Versions[0]
	switch {
	case err != nil:
		return err
	case table != nil || old != nil && !replace:
		return errTaken(name)
	case old == nil:
		request := object{"name": name, "schema": view.Schemas[0], "view-version": version, "properties": view.Properties}
		if err = r.create(ctx, name, func() error { return r.call(ctx, http.MethodPost, viewsPath, request, nil) }); lacks(err) {
			return sqlerr.New(sqlerr.Unsupported, "the catalog does not keep views: %w", err)
		}
		return err
	}
	for _, earlier := range old.Versions {
		version.ID = max(version.ID, earlier.ID+1)
	}
	var updates []object
	var found bool
	if version.SchemaID, found = old.schemaLike(view.Schemas[0]); !found {
		updates, version.SchemaID = []object{{"action": "add-schema", "schema": view.Schemas[0]}}, lastAdded
	}
	return r.call(ctx, http.MethodPost, pathOf(viewsPath, name), object{
		"requirements": []object{{"type": "assert-view-uuid", "uuid": old.UUID}},
		"updates": append(updates, object{"action": "add-view-version", "view-version": version},
			object{"action": "set-current-view-version", "view-version-id": lastAdded}),
	}, nil)
}

func (r *restRegistry) dropView(ctx context.Context, name string) error {
	err := r.call(ctx, http.MethodDelete, pathOf(viewsPath, name), nil, nil)
	if lacks(err) {
		return errNoView(name)
	}
	return err
}
