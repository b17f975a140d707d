package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// MaxGlobFiles is the most files that one pattern may match.
	MaxGlobFiles = 250_000
	// Wildcards are the characters that make a path a pattern.
	Wildcards = "*?["

	anyFolders   = "**"
	listingBatch = 1024
)

// Glob implements FS. A path that exists is taken as it stands. Otherwise *, ? and [...] match within
// a name, and ** matches any number of folders, without following links to them. As in a shell, a
// wildcard does not match the dot that starts a hidden name.
func (Local) Glob(ctx context.Context, pattern string) ([]protocol.File, error) {
	return glob(ctx, host{}, pattern)
}

// Match implements FS.
func (Local) Match(ctx context.Context, pattern string) iter.Seq2[Entry, error] {
	return match(ctx, host{}, pattern)
}

func glob(ctx context.Context, names namespace, pattern string) ([]protocol.File, error) {
	info, err := names.stat(pattern)
	if err == nil {
		if err = requireRegular(info); err == nil {
			return []protocol.File{describe(pattern, info)}, nil
		}
	}
	if info != nil || !strings.ContainsAny(pattern, Wildcards) {
		return nil, failure("read", pattern, err)
	}
	return CollectMatches(pattern, match(ctx, names, pattern))
}

func match(ctx context.Context, names namespace, pattern string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		root, parts, err := splitPattern(pattern)
		if err == nil {
			err = (&globber{ctx: ctx, names: names, yield: yield}).descend(root, parts)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(Entry{}, err)
		}
	}
}

// MatchListing is Match for a store without folders, over a listing that holds every file that could match.
func MatchListing(pattern string, listing iter.Seq2[Entry, error]) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		_, parts, err := splitPattern(pattern)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		for entry, err := range listing {
			if (err != nil || matchPath(parts, entry.Path)) && !yield(entry, err) {
				return
			}
		}
	}
}

// CollectMatches makes the result of Glob from that of Match.
func CollectMatches(pattern string, matches iter.Seq2[Entry, error]) ([]protocol.File, error) {
	found := map[string]protocol.File{}
	for entry, err := range matches {
		if err != nil {
			return nil, err
		}
		if found[entry.Path] = entry.File; len(found) > MaxGlobFiles {
			return nil, sqlerr.New(sqlerr.LimitExceeded, "%s matches more than %d files", pattern, MaxGlobFiles)
		}
	}
	if len(found) == 0 {
		return nil, sqlerr.New(sqlerr.UndefinedFile, "no file matches %s", pattern)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b protocol.File) int { return strings.Compare(a.Path, b.Path) }), nil
}

// matchPath follows all the ways in which ** could match at once, so its time is linear in the path.
func matchPath(parts []string, file string) bool {
	// reached[i] says that the names so far match the first i parts.
	reached := make([]bool, len(parts)+1)
	reached[0] = true
	for name := range strings.FieldsFuncSeq(file, func(r rune) bool { return r == '/' }) {
		for i, part := range parts {
			reached[i+1] = reached[i+1] || reached[i] && part == anyFolders
		}
		reached[len(parts)] = false
		for i, part := range slices.Backward(parts) {
			if reached[i] = reached[i] && matchName(part, name); reached[i] && part != anyFolders {
				reached[i], reached[i+1] = false, true
			}
		}
	}
	return reached[len(parts)]
}

func matchName(part, name string) bool {
	if !strings.ContainsAny(part, Wildcards) {
		return part == name
	}
	matched, _ := path.Match(part, name)
	return matched && (name[0] != '.' || part[0] == '.')
}

// splitPattern returns where a pattern starts, and its names in the syntax of path.Match.
func splitPattern(pattern string) (root string, parts []string, err error) {
	if strings.HasPrefix(pattern, "/") {
		root = "/"
	}
	for part := range strings.SplitSeq(pattern, "/") {
		if _, err := path.Match(part, ""); err != nil && strings.ContainsAny(part, Wildcards) {
			return "", nil, sqlerr.New(sqlerr.BadParameter, "%s is neither a file nor a valid pattern", pattern)
		}
		repeated := part == anyFolders && len(parts) > 0 && parts[len(parts)-1] == anyFolders
		if part != "" && !repeated {
			parts = append(parts, strings.ReplaceAll(part, "[!", "[^"))
		}
	}
	if len(parts) == 0 || parts[len(parts)-1] == anyFolders {
		parts = append(parts, "*")
	}
	return root, parts, nil
}

type globber struct {
	ctx   context.Context
	names namespace
	yield func(Entry, error) bool
}

// descend matches parts under dir, which is empty or ends in a slash.
func (g *globber) descend(dir string, parts []string) error {
	part, rest := parts[0], parts[1:]
	if !strings.ContainsAny(part, Wildcards) {
		return g.enter(dir+part, rest)
	}
	if part == anyFolders {
		if err := g.descend(dir, rest); err != nil {
			return err
		}
	}
	return readFolder(g.ctx, g.names, dir, func(entry fs.DirEntry) error {
		name := entry.Name()
		switch {
		case !matchName(part, name):
			return nil
		case part != anyFolders:
			return g.enter(dir+name, rest)
		case entry.IsDir():
			return g.descend(dir+name+"/", parts)
		default:
			return nil
		}
	})
}

// enter goes on from a name that matched.
func (g *globber) enter(name string, rest []string) error {
	if len(rest) > 0 {
		return g.descend(name+"/", rest)
	}
	info, err := g.names.stat(name)
	if err != nil {
		return unlessUnlisted("read", name, err)
	}
	if info.Mode().IsRegular() && !g.yield(Entry{File: describe(name, info), Modified: info.ModTime()}, nil) {
		return errEnough
	}
	return nil
}

// readFolder visits the entries of dir without holding them all. A folder that cannot be read is an
// error, since leaving its files out would give a wrong answer.
func readFolder(ctx context.Context, names namespace, dir string, visit func(fs.DirEntry) error) error {
	dir = folderOf(dir)
	folder, err := names.openFile(dir, os.O_RDONLY, 0)
	if err != nil {
		return unlessUnlisted("list", dir, err)
	}
	defer func() { _ = folder.Close() }()
	for ctx.Err() == nil {
		entries, err := folder.ReadDir(listingBatch)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return failure("list", dir, err)
		}
		for _, entry := range entries {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// unlessUnlisted drops the errors of the names that a listing passes over.
func unlessUnlisted(verb, name string, err error) error {
	if errors.Is(err, errReserved) {
		return nil
	}
	return unlessAbsent(verb, name, err)
}

func unlessAbsent(verb, name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return failure(verb, name, err)
}
