package stream

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/sqlerr"
)

// SQLite notices no change to a value, and a name that has changed would have its file loaded twice. So the
// state's text ends in a checksum of itself, and the state has one of the names of the files that are taken.

const checksumMember = `,"checksum":`

func withChecksum(members []byte) []byte {
	return fmt.Appendf(bytes.Clone(members), `%s"%016x"}`, checksumMember, xxh3.Hash(members))
}

func (s *state) encode() ([]byte, error) {
	text, err := json.Marshal(s)
	return withChecksum(bytes.TrimSuffix(text, []byte("}"))), err
}

// decode reports whether text is sound. Only a new checkpoint's has no checksum.
func (s *state) decode(text []byte) bool {
	end := bytes.LastIndex(text, []byte(checksumMember))
	return string(text) == "{}" || end >= 0 && bytes.Equal(text, withChecksum(text[:end])) && json.Unmarshal(text, s) == nil
}

// sumOfNames adds up the hashes of the names in a table. They must come in order, or a look-up could miss one.
func (c *checkpoint) sumOfNames(table string) (sum uint64, err error) {
	var name sql.RawBytes
	var last []byte
	err = c.eachRow(func(rows *sql.Rows) error {
		if err := rows.Scan(&name); err != nil {
			return err
		} else if last != nil && bytes.Compare(name, last) <= 0 {
			return c.damaged()
		}
		sum, last = sum+xxh3.Hash(name), append(last[:0], name...)
		return nil
	}, "SELECT name FROM "+table+" ORDER BY name")
	return sum, err
}

// verify takes the state from its stored text, and holds the names of files against it.
func (c *checkpoint) verify(text []byte) error {
	if !c.decode(text) {
		return c.damaged()
	}
	done, err := c.sumOfNames("done")
	if err != nil {
		return err
	}
	recorded, err := c.sumOfNames("recorded")
	if err == nil && (done != c.DoneSum || recorded != c.RecordedSum) {
		return c.damaged()
	}
	return err
}

func (c *checkpoint) damaged() error {
	return sqlerr.New(sqlerr.Corrupt, "the checkpoint %s is damaged", c.dir).WithHint("restore it; a new checkpoint loads every file again")
}
