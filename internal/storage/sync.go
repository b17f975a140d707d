package storage

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/weirdb/weir/internal/sqlerr"
)

// syncFolder makes the names in a folder durable, where that can be done.
func syncFolder(names namespace, path string) error {
	f, err := names.openFile(path, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errOutside) {
		return nil // one may write to a folder that one may not open
	} else if err != nil {
		return err
	}
	return errors.Join(unlessUnsyncable(names.sync(f)), f.Close())
}

// unlessUnsyncable drops the refusal of a file system that has no sync for folders.
func unlessUnsyncable(err error) error {
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// notDurable is the error for what has been published, if the sync of its folder has failed. It keeps nil.
func notDurable(name string, err error) error {
	if err == nil {
		return nil
	}
	return sqlerr.New(sqlerr.OutcomeUnknown, "%s is in place, but may not outlast a power loss: %w", name, failure("sync the folder of", name, err))
}

// CommitUnreferenced commits a file that only counts once something else refers to it, as a table's do.
// That it may be in place after an error does not matter, so no outcome is unknown.
func CommitUnreferenced(w Writer) error {
	err := w.Commit()
	if known, ok := errors.AsType[*sqlerr.Error](err); ok && known.Code == sqlerr.OutcomeUnknown && known.Unwrap() != nil {
		return known.Unwrap()
	}
	return err
}
