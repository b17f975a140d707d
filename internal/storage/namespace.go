package storage

import (
	"io/fs"
	"os"
)

// A namespace is the system calls that take a path, and fsync. Local and Confined differ in nothing else.
type namespace interface {
	stat(path string) (fs.FileInfo, error)
	openFile(path string, flag int, mode fs.FileMode) (*os.File, error)
	openFolder(path string) (*os.Root, error)
	mkdir(path string) error
	rename(from, to string) error
	remove(path string) error
	// link gives a free name to a file from openUnnamed.
	link(f *os.File, path string) error
	sync(f *os.File) error
	// followLinks returns the end of a chain of symbolic links, which need not exist.
	followLinks(path string) (string, error)
}

// host is all that the process can reach.
type host struct{ syncer Syncer }

func (host) stat(path string) (fs.FileInfo, error)    { return os.Stat(path) }
func (host) openFolder(path string) (*os.Root, error) { return os.OpenRoot(path + "/") }
func (host) mkdir(path string) error                  { return os.Mkdir(path, 0o777) }
func (host) rename(from, to string) error             { return os.Rename(from, to) }
func (host) remove(path string) error                 { return os.Remove(path) }
func (host) link(f *os.File, path string) error       { return link(f, nil, path) }

func (h host) sync(f *os.File) error {
	if h.syncer != nil {
		return h.syncer.Sync(f)
	}
	return f.Sync()
}

func (host) openFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, flag, mode)
}
