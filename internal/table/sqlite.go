package table

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// catalogName is what other engines must call the catalog.
	catalogName = "weir"
	ourRows     = "catalog_name = '" + catalogName + "' AND table_namespace = '" + namespace + "'"

	tableKind, viewKind = "TABLE", "VIEW"
)

// sqliteRegistry keeps each name's metadata location in SQLite, and writes the metadata files itself.
type sqliteRegistry struct {
	*store
	sqliteDB
}

func (r *sqliteRegistry) names(ctx context.Context) (tables, views []string, err error) {
	err = r.use(ctx, false, func(db *sql.DB, kind string) error {
		rows, err := db.Query("SELECT table_name, " + kind + " FROM iceberg_tables WHERE " + ourRows + " ORDER BY 1")
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for tables, views = nil, nil; rows.Next(); {
			var name string
			if err := rows.Scan(&name, &kind); err != nil {
				return err
			}
			if kind == viewKind {
				views = append(views, name)
			} else {
				tables = append(tables, name)
			}
		}
		return rows.Err()
	})
	return tables, views, err
}

// row returns a name's kind and metadata location, or empty strings.
func (r *sqliteRegistry) row(ctx context.Context, name string) (kind, location string, err error) {
	err = r.use(ctx, false, func(db *sql.DB, kindOf string) error {
		err := db.QueryRow("SELECT "+kindOf+", metadata_location FROM iceberg_tables WHERE "+ourRows+" AND table_name = ?", name).Scan(&kind, &location)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	})
	return kind, location, err
}

// follow passes a name's metadata location to read, if the name is of the wanted kind.
// It starts again if the file has been replaced and removed meanwhile.
func (r *sqliteRegistry) follow(ctx context.Context, name, wanted string, read func(location string) error) error {
	var tried string
	var missing error
	for {
		kind, location, err := r.row(ctx, name)
		if err != nil || kind != wanted {
			return err
		}
		if missing != nil && location == tried {
			return missing
		}
		if tried, missing = location, read(location); !hasCode(missing, sqlerr.UndefinedFile) {
			return missing
		}
	}
}

// moveOf finds out whether the warehouse has been moved or copied since a metadata file was recorded: it has if the
// end of the file's path, from the table's folder on, is found in it. The file's name holds a UUID.
func (r *sqliteRegistry) moveOf(ctx context.Context, location string) (move, error) {
	const maxFolders = 8
	path := plain(location)
	names := strings.Split(path, "/")
	for n := 3; n < len(names) && n <= maxFolders && names[len(names)-n] != ""; n++ {
		end := "/" + strings.Join(names[len(names)-n:], "/")
		if r.warehouse+end == path {
			break
		}
		if _, err := r.fs.Stat(ctx, r.warehouse+end); err == nil {
			return move{from: strings.TrimSuffix(path, end), to: r.warehouse, fs: r.fs}, nil
		} else if !hasCode(err, sqlerr.UndefinedFile) {
			return move{}, err
		}
	}
	return move{fs: r.fs}, nil
}

func (r *sqliteRegistry) lookup(ctx context.Context, name string, known *metadata) (current *metadata, err error) {
	err = r.follow(ctx, name, tableKind, func(location string) error {
		if known != nil && known.file == location {
			current = known
			return nil
		}
		moved, err := r.moveOf(ctx, location)
		if err != nil {
			return err
		}
		return r.readDocument(ctx, name, moved.actual(location), func(document []byte) error {
			parsed, err := parseMetadata(name, document)
			if err == nil {
				parsed.file, parsed.move, current = location, moved, parsed
			}
			return err
		})
	})
	return current, err
}

func (r *sqliteRegistry) stage(ctx context.Context, draft *metadata) (*metadata, error) {
	kind, _, err := r.row(ctx, draft.name)
	if kind != "" {
		return nil, errTaken(draft.name)
	}
	return draft, err
}

func (r *sqliteRegistry) prepare(ctx context.Context, base, next *metadata) error {
	if base.file != "" {
		next.MetadataLog = append(next.MetadataLog, metadataLogged{base.file, base.UpdatedMillis})
	}
	kept := keptMetadataFiles
	if next.Properties[formatProperty] == "" {
		const icebergDefault = 100
		kept = max(1, iceberg.Properties(next.Properties).GetInt("write.metadata.previous-versions-max", icebergDefault))
	}
	next.MetadataLog = next.MetadataLog[max(0, len(next.MetadataLog)-kept):]
	document, err := next.encode()
	if err != nil {
		return err
	}
	next.file, next.size = base.nextLocation(), len(document)
	return r.write(ctx, next.actual(next.file), document)
}

func (r *sqliteRegistry) swap(ctx context.Context, base, next *metadata) (*metadata, error) {
	return next, r.point(ctx, base.name, tableKind, base.file, next.file)
}

// point moves a name from one metadata file to another, or registers it if from is empty.
func (r *sqliteRegistry) point(ctx context.Context, name, kind, from, to string) error {
	if from == "" {
		const insert = `INSERT OR IGNORE INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, iceberg_type) VALUES (?, ?, ?, ?, ?)`
		return r.change(ctx, errTaken, name, insert, catalogName, namespace, name, to, kind)
	}
	const update = "UPDATE iceberg_tables SET metadata_location = ?1, previous_metadata_location = ?2 WHERE " + ourRows + " AND table_name = ?3 AND metadata_location = ?2"
	return r.change(ctx, errConflict, name, update, to, from, name)
}

func (r *sqliteRegistry) unregister(ctx context.Context, name, location string) error {
	return r.change(ctx, errConflict, name, "DELETE FROM iceberg_tables WHERE "+ourRows+" AND table_name = ? AND metadata_location = ?", name, location)
}

// change runs a statement that must change a row.
func (r *sqliteRegistry) change(ctx context.Context, refusal func(name string) error, name, statement string, args ...any) error {
	changed, err := r.exec(ctx, statement, args...)
	if err == nil && !changed {
		return refusal(name)
	}
	return err
}

func (r *sqliteRegistry) dropTable(ctx context.Context, current *metadata) error {
	return r.unregister(ctx, current.name, current.file)
}

func (r *sqliteRegistry) view(ctx context.Context, name string) (view *viewMetadata, err error) {
	err = r.follow(ctx, name, viewKind, func(location string) error {
		moved, err := r.moveOf(ctx, location)
		if err != nil {
			return err
		}
		return r.readDocument(ctx, name, moved.actual(location), func(document []byte) error { return json.Unmarshal(document, &view) })
	})
	if err != nil {
		return nil, err
	}
	return view, nil
}

func (r *sqliteRegistry) putView(ctx context.Context, name string, view *viewMetadata, replace bool) error {
	view.Location = r.warehouse + "/views"
	document, err := json.Marshal(view)
	if err != nil {
		return err
	}
	if err := r.fs.MakeFolder(ctx, view.Location+"/metadata"); err != nil {
		return err
	}
	location := view.Location + "/metadata/00000-" + uuid.NewString() + metadataSuffix
	if err = r.write(ctx, location, document); err == nil {
		err = r.setView(ctx, name, location, replace)
	}
	if err != nil && !isUnanswered(err) {
		r.remove(ctx, location)
	}
	return err
}

func (r *sqliteRegistry) dropView(ctx context.Context, name string) error {
	return r.setView(ctx, name, "", true)
}

// setView points a view at a metadata file, or drops it, and removes the file that it had.
func (r *sqliteRegistry) setView(ctx context.Context, name, location string, replace bool) error {
	for {
		kind, old, err := r.row(ctx, name)
		switch {
		case err != nil:
			return err
		case location == "" && kind != viewKind:
			return errNoView(name)
		case location == "":
			err = r.unregister(ctx, name, old)
		case kind == tableKind || kind == viewKind && !replace:
			return errTaken(name)
		default:
			err = r.point(ctx, name, viewKind, old, location)
		}
		if errors.Is(err, ErrConflict) || hasCode(err, sqlerr.Duplicate) {
			continue
		}
		if err == nil && strings.Contains(old, "/views/metadata/") {
			r.remove(ctx, r.warehouse+"/views/metadata/"+lastName(old))
		}
		return err
	}
}
