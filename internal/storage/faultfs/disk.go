package faultfs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
)

// A Disk knows what in a tree of real files has been synced, so that it can lose the rest as a power loss would.
// A file's bytes last once the file is synced, and a name, or its removal, once its folder is.
// Files must only grow, and a name must be used once. It is safe for concurrent use.
type Disk struct {
	root string
	// exempt says which names somebody else keeps durable.
	exempt func(name string) bool

	mu sync.Mutex
	// Both are by inode, which a rename keeps.
	syncedBytes map[uint64]int64
	folders     map[uint64]*syncedFolder
}

type syncedFolder struct {
	// handle keeps another folder from getting the inode.
	handle *os.File
	// entries has each name with what a file of that name would come back with. It is nil for a folder.
	entries map[string][]byte
}

// Loss counts the files and folders that a power loss has changed.
type Loss struct{ Vanished, Truncated, Returned int }

// NewDisk returns the disk of a folder that is empty.
func NewDisk(root string, exempt func(name string) bool) *Disk {
	return &Disk{root: root, exempt: exempt, syncedBytes: map[uint64]int64{}, folders: map[uint64]*syncedFolder{}}
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// Sync implements storage.Syncer. It does not wait for the real disk.
func (d *Disk) Sync(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sync(f.Name(), info)
}

func (d *Disk) sync(path string, info fs.FileInfo) error {
	if !info.IsDir() {
		d.syncedBytes[inode(info)] = info.Size()
		return nil
	}
	folder := d.folders[inode(info)]
	if folder == nil {
		handle, err := os.Open(path)
		if err != nil {
			return unlessGone(err)
		}
		folder = &syncedFolder{handle: handle}
		d.folders[inode(info)] = folder
	}
	listed, err := os.ReadDir(path)
	entries := make(map[string][]byte, len(listed))
	for _, entry := range listed {
		content, known := folder.entries[entry.Name()]
		if !known && !entry.IsDir() && !d.exempt(entry.Name()) {
			content, _ = os.ReadFile(filepath.Join(path, entry.Name())) // one that has just gone does not come back
		}
		entries[entry.Name()] = content
	}
	folder.entries = entries
	return unlessGone(err)
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// LosePower undoes each change that has not been synced, if lose says so. What is left is then durable.
// Nothing may be using the files.
func (d *Disk) LosePower(lose func() bool) (loss Loss, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	err = d.revert(d.root, lose, &loss)
	return loss, err
}

func (d *Disk) revert(path string, lose func() bool, loss *Loss) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = d.revertEntries(path, d.folders[inode(info)], lose, loss)
	} else if size := d.syncedBytes[inode(info)]; size != info.Size() && lose() {
		loss.Truncated++
		if err = os.Truncate(path, min(size, info.Size()/2)); err == nil {
			info, err = os.Stat(path)
		}
	}
	if err != nil {
		return err
	}
	return d.sync(path, info)
}

func (d *Disk) revertEntries(path string, synced *syncedFolder, lose func() bool, loss *Loss) error {
	var removed map[string][]byte
	if synced != nil {
		removed = maps.Clone(synced.entries)
	}
	listed, err := os.ReadDir(path)
	for _, entry := range listed {
		_, durable := removed[entry.Name()]
		switch delete(removed, entry.Name()); {
		case d.exempt(entry.Name()):
		case durable || !lose():
			err = errors.Join(err, d.revert(filepath.Join(path, entry.Name()), lose, loss))
		default:
			loss.Vanished++
			err = errors.Join(err, os.RemoveAll(filepath.Join(path, entry.Name())))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(removed)) {
		if removed[name] != nil && lose() {
			loss.Returned++
			err = errors.Join(err, d.bringBack(filepath.Join(path, name), removed[name]))
		}
	}
	return err
}

func (d *Disk) bringBack(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o666); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return d.sync(path, info)
}

// Close lets go of the folders.
func (d *Disk) Close() {
	for _, folder := range d.folders {
		_ = folder.handle.Close() // nothing was written through it
	}
}
