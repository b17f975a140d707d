package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/weirdb/weir/internal/protocol"
)

// maxPathBytes is Linux's bound on a path.
const maxPathBytes = 4096

var errOutside = errors.New("it is outside the warehouse and the folders of --allow-path")

// Confined is the part of this machine's file system that lies under some folders, its roots.
//
// A path is first resolved, to choose a root, and then used through that root's open descriptor, so a
// link that is swapped in meanwhile cannot lead out. A refusal is the same whatever exists outside.
type Confined struct {
	unconfined FS
	// roots are named without links, shortest first.
	roots      []*root
	workingDir string
	// reserved are clean absolute paths.
	reserved []string
}

var _ FS = (*Confined)(nil)

// Confine returns a file system that reads, lists and writes only under roots, which must be folders
// that exist. With none it refuses every path. Temp is left to unconfined.
func Confine(unconfined FS, roots []string) (*Confined, error) {
	c := &Confined{unconfined: unconfined}
	var err error
	if c.workingDir, err = syscall.Getwd(); err != nil {
		return nil, failure("find", "the working folder", err)
	}
	for _, path := range roots {
		opened, err := c.openRoot(path)
		if err != nil {
			c.Close()
			return nil, failure("allow", path, err)
		}
		c.add(&root{name: opened.Name(), opened: opened})
	}
	return c, nil
}

// AllowFuture adds a root that need not exist until MakeFolder makes it. It is called before the file system is used.
func (c *Confined) AllowFuture(path string) error {
	name, absent := filepath.Clean(c.absolute(path)), ""
	resolved, err := filepath.EvalSymlinks(name + "/")
	for errors.Is(err, fs.ErrNotExist) {
		name, absent = filepath.Dir(name), filepath.Join(filepath.Base(name), absent)
		resolved, err = filepath.EvalSymlinks(name + "/")
	}
	if err == nil {
		c.add(&root{name: filepath.Join(resolved, absent)})
	}
	return failure("allow", path, err)
}

func (c *Confined) add(r *root) {
	c.roots = append(c.roots, r)
	slices.SortFunc(c.roots, func(a, b *root) int { return len(a.name) - len(b.name) })
}

// A root is opened once it exists.
type root struct {
	name   string
	mu     sync.Mutex
	opened *os.Root
}

func (r *root) open() (_ *os.Root, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened == nil {
		r.opened, err = os.OpenRoot(r.name)
	}
	return r.opened, err
}

func (c *Confined) openRoot(path string) (*os.Root, error) {
	if path == "" {
		return nil, errors.New("an empty path")
	}
	resolved, err := filepath.EvalSymlinks(c.absolute(path) + "/")
	if err != nil {
		return nil, err
	}
	return os.OpenRoot(resolved)
}

// Close lets go of the roots. Files that are open stay readable.
func (c *Confined) Close() {
	for _, root := range c.roots {
		if root.opened != nil {
			_ = root.opened.Close() // a folder has nothing to flush
		}
	}
}

// Glob implements FS as Local does. A wildcard that matches a link to the outside is refused,
// since leaving the link out would give a wrong answer.
func (c *Confined) Glob(ctx context.Context, pattern string) ([]protocol.File, error) {
	return glob(ctx, c, pattern)
}

// Match implements FS.
func (c *Confined) Match(ctx context.Context, pattern string) iter.Seq2[Entry, error] {
	return match(ctx, c, pattern)
}

// Open implements FS as Local does.
func (c *Confined) Open(ctx context.Context, file protocol.File) (Reader, error) {
	return open(ctx, c, file)
}

// Create implements FS as Local does.
func (c *Confined) Create(ctx context.Context, path string) (Writer, error) {
	return create(ctx, c, path)
}

// Stat implements FS as Local does.
func (c *Confined) Stat(ctx context.Context, path string) (protocol.File, error) {
	return stat(ctx, c, path)
}

// List implements FS as Local does.
func (c *Confined) List(ctx context.Context, folder string) iter.Seq2[Entry, error] {
	return list(ctx, c, folder)
}

// CreateFolder implements FS as Local does. It replaces no folder that holds a root or something reserved.
func (c *Confined) CreateFolder(ctx context.Context, path string, replace bool) (Folder, error) {
	if c.isIrreplaceable(path) {
		return nil, failure("create", path, errIrreplaceable)
	}
	return createFolder(ctx, c, path, replace)
}

// MakeFolder implements FS as Local does.
func (c *Confined) MakeFolder(ctx context.Context, path string) error {
	if resolved, err := c.followLinks(path); err == nil && c.rootOf(resolved) != nil {
		if err := c.unconfined.MakeFolder(ctx, c.rootOf(resolved).name); err != nil {
			return err
		}
	}
	return makeFolder(ctx, c, path)
}

// Remove implements FS as Local does.
func (c *Confined) Remove(ctx context.Context, path string) error { return remove(ctx, c, path) }

// TryLock implements FS as Local does.
func (c *Confined) TryLock(path string, exclusive bool) (io.Closer, error) {
	return tryLock(c, path, exclusive)
}

// Temp implements FS, in any folder: the operator chooses it, and no statement can.
func (c *Confined) Temp(dir string) (TempFile, error) { return c.unconfined.Temp(dir) }

func (c *Confined) stat(path string) (fs.FileInfo, error) {
	root, name, err := c.locate(path)
	if err != nil {
		return nil, err
	}
	return root.Stat(name)
}

func (c *Confined) openFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	root, name, err := c.locate(path)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(path, "/") {
		flag |= syscall.O_DIRECTORY // opening a pipe would block
	}
	return root.OpenFile(name, flag, mode)
}

func (c *Confined) rename(from, to string) error {
	root, from, err := c.locate(from)
	if err != nil {
		return err
	}
	other, to, err := c.locate(to)
	if err != nil {
		return err
	}
	if other != root {
		return syscall.EXDEV
	}
	return root.Rename(from, to)
}

func (c *Confined) openFolder(path string) (*os.Root, error) {
	root, name, err := c.locate(path)
	if err != nil {
		return nil, err
	}
	return root.OpenRoot(name + "/")
}

func (c *Confined) mkdir(path string) error {
	root, name, err := c.locate(path)
	if err != nil {
		return err
	}
	return root.Mkdir(name, 0o777)
}

// remove removes a link itself, not what it leads to.
func (c *Confined) remove(path string) error {
	root, folder, err := c.locate(folderOf(path))
	if err != nil {
		return err
	}
	if c.isReserved(filepath.Join(root.Name(), folder, filepath.Base(path))) {
		return errReserved
	}
	return root.Remove(folder + "/" + filepath.Base(path))
}

func (*Confined) sync(f *os.File) error { return f.Sync() }

func (c *Confined) link(f *os.File, path string) error {
	folder, err := c.openFile(folderOf(path), os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	return link(f, folder, filepath.Base(path))
}
