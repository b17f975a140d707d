package coordinator

import (
	"context"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// introspection implements syscatalog.Engine for one statement.
type introspection struct {
	coordinator *Coordinator
	client      *Client
	settings    settings
}

func (in *introspection) Connection() syscatalog.Connection {
	if in.client == nil {
		return syscatalog.Connection{User: "weir", Database: "weir"}
	}
	return in.client.Connection()
}

func (in *introspection) Settings() (all []syscatalog.Setting) {
	defaults := in.settings.defaults()
	for _, name := range settingNames() {
		show := knownSettings[name].show
		all = append(all, syscatalog.Setting{Name: name, Value: show(in.settings), Default: show(defaults)})
	}
	return all
}

func (in *introspection) Preview(name string, value types.Value) (string, error) {
	known, err := findSetting(name)
	if err != nil {
		return "", err
	} else if value.Null {
		return known.show(in.settings.defaults()), nil
	}
	changed := in.settings
	err = changed.set(name, value.Text)
	return known.show(changed), err
}

func (in *introspection) Queries() (all []progress.Status) {
	for _, q := range in.coordinator.queries.List() {
		all = append(all, q.Status())
	}
	return all
}

func (in *introspection) Nodes(ctx context.Context) []protocol.NodeStatus {
	return in.coordinator.Nodes(ctx)
}
