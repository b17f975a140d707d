package source

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// maxFiles bounds the files of one request.
const maxFiles = storage.MaxGlobFiles

var literally = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

// find returns the files of each pattern in turn. A file that two of them match is read twice.
func (f *Formats) find(ctx context.Context, request Request) (all []protocol.File, err error) {
	if request.Files != nil {
		return request.Files, request.reserve(listBytes(request.Files))
	}
	for _, pattern := range request.Patterns {
		files, err := f.match(ctx, pattern, request.Format)
		if err != nil {
			return nil, err
		}
		if len(all)+len(files) > maxFiles {
			return nil, sqlerr.New(sqlerr.LimitExceeded, "%s: one table may be made of at most %d files", pattern, maxFiles).
				WithHint("narrow the pattern, or merge small files with COPY")
		}
		if err := request.reserve(listBytes(files)); err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return all, nil
}

func listBytes(files []protocol.File) (bytes int) {
	for _, file := range files {
		bytes += bytesPerFile + 2*len(file.Path)
	}
	return bytes
}

// match returns the data that a path, a glob or a folder stands for.
func (f *Formats) match(ctx context.Context, pattern, formatName string) ([]protocol.File, error) {
	if pattern == "" {
		return nil, sqlerr.New(sqlerr.BadParameter, "the path is empty")
	}
	if file, isStream, err := f.fs.spool(ctx, pattern); isStream || err != nil {
		return []protocol.File{file}, err
	}
	files, err := f.fs.Glob(ctx, pattern)
	if err == nil {
		files = slices.DeleteFunc(files, func(file protocol.File) bool { return isLeftByWriter(file.Path, pattern) })
	} else if files, err = f.matchFolder(ctx, pattern, formatName, err); err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, sqlerr.New(sqlerr.UndefinedFile, "no file matches %s, apart from markers such as _SUCCESS", pattern)
	}
	return files, nil
}

// isLeftByWriter reports whether a file is a marker or the unfinished work of Spark or Hadoop, which the pattern does not ask for.
func isLeftByWriter(file, pattern string) bool {
	const unfinished = "_temporary/"
	name := path.Base(file)
	isMarker := name == "_SUCCESS" || name == "_metadata" || name == "_common_metadata" ||
		strings.HasPrefix(name, "_started_") || strings.HasPrefix(name, "_committed_") || strings.HasSuffix(name, "_$folder$")
	if isMarker && file != pattern && !strings.HasPrefix(path.Base(pattern), "_") {
		return true
	}
	return strings.Contains("/"+file, "/"+unfinished) && !strings.Contains(pattern, unfinished)
}

// matchFolder returns the data at any depth in a folder. If there is no such folder, it returns the error of taking it for a file.
func (f *Formats) matchFolder(ctx context.Context, folder, formatName string, asFile error) ([]protocol.File, error) {
	code := sqlerr.From(asFile, sqlerr.Internal).Code
	if ctx.Err() != nil || code == sqlerr.LimitExceeded || code == sqlerr.IO && storage.IsURL(folder) {
		return nil, asFile
	}
	folder = strings.TrimRight(folder, "/")
	files, err := f.fs.Glob(ctx, literally.Replace(folder)+"/**")
	if err != nil {
		// Only a folder that is there, and cannot be listed, makes the better message.
		if again := sqlerr.From(err, sqlerr.Internal).Code; again == sqlerr.UndefinedFile || again == code && code != sqlerr.IO ||
			again == sqlerr.Forbidden && code == sqlerr.UndefinedFile {
			return nil, asFile
		}
		return nil, err
	}
	if slices.ContainsFunc(files, func(file protocol.File) bool { return isTableLog(strings.TrimPrefix(file.Path, folder)) }) {
		return nil, sqlerr.New(sqlerr.Unsupported, "%s holds a Delta or Iceberg table, whose files may have rows that are deleted", folder).
			WithHint("to read the files as they are, use a pattern such as %s/**/*.parquet", folder)
	}
	files = slices.DeleteFunc(files, func(file protocol.File) bool {
		return isLeftByWriter(file.Path, folder+"/*") || isHidden(strings.TrimPrefix(file.Path, folder))
	})
	return withoutStrays(files, formatName), nil
}

func isTableLog(relative string) bool {
	return strings.Contains(relative, "/_delta_log/") || strings.Contains(relative, "/metadata/") && strings.HasSuffix(relative, ".metadata.json")
}

// isHidden follows Hadoop, for which a name that starts with an underscore is hidden too, unless it is a partition's.
func isHidden(relative string) bool {
	return slices.ContainsFunc(strings.Split(relative, "/"), func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
	})
}

// withoutStrays leaves out a folder's files with other extensions, such as README.md, if some have the format's.
// With no format given, any format's will do.
func withoutStrays(files []protocol.File, formatName string) []protocol.File {
	fits := func(file protocol.File) bool {
		found := formatByName(file.Path)
		return found != "" && (found == formatName || formatName == "")
	}
	if !slices.ContainsFunc(files, fits) {
		return files
	}
	return slices.DeleteFunc(files, func(file protocol.File) bool { return !fits(file) && extension(file.Path) != "" })
}
