package stream

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

const (
	recordFile = "stream.json"
	// MaxDefinitionBytes bounds a definition as a client sends it. Stored, with its escapes, it may be six times that.
	MaxDefinitionBytes = 64 << 10
	maxRecordBytes     = 7 * MaxDefinitionBytes
)

// validName has no capitals, which some file systems do not tell apart, and no dot.
var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// A record is what a server keeps of a stream beside its checkpoint.
type record struct {
	Format     int        `json:"format"`
	State      State      `json:"state"`
	Definition Definition `json:"definition"`
	// LastBatch is as of the end of the last run, to be shown until the checkpoint is open.
	LastBatch int64 `json:"last_batch"`
}

// A store has a folder for each stream. It is made with the first.
type store struct{ dir string }

func (s store) folder(name string) string { return filepath.Join(s.dir, name) }

func (s store) check(name string) error {
	if s.dir == "" {
		return sqlerr.New(sqlerr.Unsupported, "this server has no local folder for checkpoints").WithHint("start it with --streams-dir")
	} else if !validName.MatchString(name) {
		return refusal("a stream's name has up to 64 of a-z, 0-9, _ and -, and starts with a letter or a digit")
	}
	return nil
}

func (s store) names() (names []string, err error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		_, err := os.Stat(filepath.Join(s.dir, entry.Name(), recordFile))
		if entry.IsDir() && validName.MatchString(entry.Name()) && !errors.Is(err, fs.ErrNotExist) {
			names = append(names, entry.Name())
		}
	}
	if len(names) > MaxStreams {
		return nil, sqlerr.New(sqlerr.LimitExceeded, "%s holds more than %d streams", s.dir, MaxStreams)
	}
	return names, err
}

func (s store) load(name string) (r record, err error) {
	path := filepath.Join(s.folder(name), recordFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxRecordBytes {
		return record{}, sqlerr.New(sqlerr.Corrupt, "%s is too large for a stream's definition", path)
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if r.Format > storedFormat {
		return record{}, errNewer(path, r.Format)
	} else if err != nil {
		return record{}, sqlerr.New(sqlerr.Corrupt, "cannot read %s: %w", path, err)
	}
	if r.State == Stopping {
		r.State = Stopped
	}
	return r, nil
}

func (s store) save(name string, r record) error {
	ctx := context.Background() // the file is small and local
	if err := (storage.Local{}).MakeFolder(ctx, s.folder(name)); err != nil {
		return err
	}
	file, err := storage.Local{}.Create(ctx, filepath.Join(s.folder(name), recordFile))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // Commit reports what matters
	r.Format = storedFormat
	if err := json.NewEncoder(file).Encode(r); err != nil {
		return err
	}
	return file.Commit()
}

// remove takes the name away in one step, so that a crash leaves no part of a checkpoint for a new stream to find.
func (s store) remove(name string) error {
	held, err := lockFolder(s.folder(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock(held)
	aside := filepath.Join(s.dir, ".deleted-"+randomName())
	if err = os.Rename(s.folder(name), aside); err == nil {
		err = os.RemoveAll(aside)
	}
	if err != nil {
		return sqlerr.New(sqlerr.IO, "cannot delete stream %q: %w", name, err)
	}
	return nil
}
