package table

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

const (
	maxNameBytes = 255
	// maxStemBytes is how much of a table's name its folder shows.
	maxStemBytes = 40
	// tagDigits of a table's UUID are in the name of every file that weir writes for it.
	tagDigits = 8

	listPrefix     = "snap-"
	metadataSuffix = ".metadata.json"
)

// checkName refuses what no catalog's URL can carry. Names never reach a path but through folderName.
func checkName(name string) error {
	switch {
	case len(name) > maxNameBytes:
		return sqlerr.New(sqlerr.LimitExceeded, "the name of a table or view has %d bytes, and may have %d", len(name), maxNameBytes)
	case name == "" || name == "." || name == ".." || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return sqlerr.New(sqlerr.BadDefinition, "%q cannot be the name of a table or view", name)
	default:
		return nil
	}
}

// folderName is new for each table, so one that is dropped and created again never meets its old files.
func folderName(name string) string {
	stem := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return '_'
	}, name)
	return stem[:min(len(stem), maxStemBytes)] + "-" + randomHex()
}

var isFolderName = regexp.MustCompile(`^\w+-[0-9a-f]{16}$`).MatchString

func randomHex() string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	return hex.EncodeToString(random[:])
}

func isRemote(path string) bool { return strings.Contains(path, "://") }

func absolute(path string) string {
	if path == "" || isRemote(path) {
		return strings.TrimRight(path, "/")
	}
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// plain turns a location in Iceberg metadata into a path of storage.FS.
func plain(location string) string {
	for _, scheme := range []string{"s3a://", "s3n://"} {
		if rest, found := strings.CutPrefix(location, scheme); found {
			return "s3://" + rest
		}
	}
	if rest, found := strings.CutPrefix(location, "file:"); found {
		location = strings.TrimPrefix(rest, "//localhost")
	}
	if strings.HasPrefix(location, "/") {
		return path.Clean(location)
	}
	return location
}

func within(folder, path string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return found && folder != "" && strings.HasPrefix(rest, "/")
}

// move says that what the metadata records under from now lies under to. With neither it is no move.
// A table that has moved goes on recording its old place, so that all of its paths have one root.
type move struct {
	from, to string
	fs       storage.FS
}

// actual returns where a recorded location is.
func (m move) actual(location string) string {
	root, rest := "", plain(location)
	if m.from != m.to && (within(m.from, rest) || m.from == "" && strings.HasPrefix(rest, "/")) {
		root, rest = m.to, rest[len(m.from):]
	}
	// Engines disagree on whether the escapes in a file: URI are part of the file's name.
	if strings.HasPrefix(location, "file:") && strings.Contains(rest, "%") && !m.exists(root+rest) {
		if decoded, err := url.PathUnescape(rest); err == nil && m.exists(root+decoded) {
			return path.Clean(root + decoded)
		}
	}
	return root + rest
}

// exists holds for every path that may not be reached, whatever is there.
func (m move) exists(path string) bool {
	if isRemote(path) {
		return true
	}
	_, err := m.fs.Stat(context.Background(), path)
	return !hasCode(err, sqlerr.UndefinedFile)
}

// folder returns where the table's files are.
func (m *metadata) folder() string { return m.actual(strings.TrimRight(m.Location, "/")) }

// locate returns the location to record for a path relative to the table's folder.
func (m *metadata) locate(relative string) string {
	return strings.TrimRight(m.Location, "/") + "/" + relative
}

func (m *metadata) tag() string { return (m.UUID + "00000000")[:tagDigits] }

// stem starts the name of a file for the snapshot that follows m. Paths thus sort by age.
func (m *metadata) stem() string { return fmt.Sprintf("%010d-%s-", m.LastSequence+1, m.tag()) }

// nextLocation names the metadata file that follows m, in the form that other engines count versions by.
func (m *metadata) nextLocation() string {
	version := int64(0)
	if m.file != "" {
		version = metadataVersion(m.file) + 1
	}
	return m.locate(fmt.Sprintf("metadata/%05d-%s%s%s", version, m.tag(), uuid.NewString()[tagDigits:], metadataSuffix))
}

func metadataVersion(location string) int64 {
	digits, _, _ := strings.Cut(path.Base(location), "-")
	version, _ := strconv.ParseInt(digits, 10, 64)
	return version
}

// numberOf tells whether weir wrote a file for this table, and if so for which sequence number or metadata version.
func (m *metadata) numberOf(location string) (number int64, ours bool) {
	digits, rest, _ := strings.Cut(strings.TrimPrefix(path.Base(location), listPrefix), "-")
	number, err := strconv.ParseInt(digits, 10, 64)
	return number, err == nil && strings.HasPrefix(rest, m.tag()+"-")
}

func lastName(location string) string { return path.Base(location) }
