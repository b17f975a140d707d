package table

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Create stages a table, which appears at Commit with any files that were added.
// The code is sqlerr.Duplicate if the name is taken, now or at Commit.
func (c *Catalog) Create(ctx context.Context, d catalog.Definition) (*Change, error) {
	base, err := c.stageTable(ctx, d)
	if err != nil {
		return nil, err
	}
	held, err := c.lockFolder(ctx, base.folder())
	change := c.newChange(ctx, base, held)
	properties, columns := change.next.Properties, base.schema.columns
	var key []string
	for _, place := range d.Key {
		key = append(key, strconv.Itoa(columns[place].ID))
	}
	properties[formatProperty] = strconv.Itoa(storedFormat)
	change.SetProperty(keyProperty, strings.Join(key, ","))
	change.SetProperty(keyNameProperty, d.KeyName)
	for i, column := range d.Columns {
		change.next.noteColumn(columns[i].ID, column)
	}
	if err == nil {
		err = c.noteLoose(ctx, base)
	}
	if err == nil {
		err = change.stage(state{}, change.next)
	}
	if err != nil {
		change.Close()
		return nil, err
	}
	return change, nil
}

func (c *Catalog) stageTable(ctx context.Context, d catalog.Definition) (*metadata, error) {
	if err := cmp.Or(c.invalid, checkName(d.Name)); err != nil {
		return nil, err
	}
	columns, err := newSchema(d)
	if err != nil {
		return nil, err
	}
	draft, err := newMetadata(d.Name, "", columns)
	if err != nil {
		return nil, err
	}
	if c.warehouse != "" {
		folder := folderName(d.Name)
		draft.Location, draft.Properties[folderProperty] = c.warehouse+"/"+folder, folder
	}
	base, err := c.registry.stage(ctx, draft)
	if err != nil {
		return nil, err
	}
	if len(base.schema.columns) != len(d.Columns) {
		return nil, sqlerr.New(sqlerr.IO, "the catalog gave table %q other columns than were asked for", d.Name)
	}
	return base, c.checkWritable(base)
}
