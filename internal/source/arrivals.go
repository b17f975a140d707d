package source

import (
	"context"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// unfinishedEndings are what editors, browsers and copying tools add to the name of a file until it is whole.
var unfinishedEndings = []string{
	".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", "._copying_", ".swp", "~",
}

// Arrivals yields the data files that a pattern or a folder has now, as FS.Match does. It leaves out what a query does, and
// names that mark a file as unfinished. Of a folder it leaves out the files whose extension is not the format's, or not any format's.
// It also leaves out the paths that start with one of others.
func Arrivals(ctx context.Context, fs storage.FS, pattern, formatName string, others []string) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		pattern, folder, isFolder := pattern, "", false
		if !strings.ContainsAny(pattern, storage.Wildcards) {
			if _, err := fs.Stat(ctx, pattern); err != nil { // listing it as a folder says more
				folder, isFolder = strings.TrimPrefix(strings.TrimRight(pattern, "/")+"/", "./"), true
				pattern = folder + "**"
			}
		}
		for entry, err := range fs.Match(ctx, pattern) {
			inFolder := strings.TrimPrefix(entry.Path, folder)
			switch {
			case err != nil:
			case slices.ContainsFunc(others, func(start string) bool { return strings.HasPrefix(entry.Path, start) }):
				continue
			case isFolder && isTableLog("/"+inFolder):
				yield(entry, sqlerr.New(sqlerr.Unsupported, "%s is part of a Delta or Iceberg table, whose files may have rows that are deleted", entry.Path).
					WithHint("use a pattern that matches only the files to read"))
				return
			case isLeftByWriter(entry.Path, pattern), isUnfinished(entry.Path, pattern),
				isFolder && (isHidden(inFolder) || isStray(entry.Path, formatName)):
				continue
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

func isUnfinished(file, pattern string) bool {
	name, asked := strings.ToLower(path.Base(file)), strings.ToLower(path.Base(pattern))
	return slices.ContainsFunc(unfinishedEndings, func(ending string) bool {
		return strings.HasSuffix(name, ending) && !strings.HasSuffix(asked, ending)
	})
}

func isStray(file, formatName string) bool {
	found := formatByName(file)
	return extension(file) != "" && (found == "" || formatName != "" && found != formatName)
}
