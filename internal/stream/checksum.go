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

// decode reports whether text is sound, and whether it has a checksum, as all but a new checkpoint's does.
func (s *state) decode(text []byte) (sound, checked bool) {
	if end := bytes.LastIndex(text, []byte(checksumMember)); end >= 0 {
		return bytes.Equal(text, withChecksum(text[:end])) && json.Unmarshal(text, s) == nil, true
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return json.Valid(text) && decoder.Decode(s) == nil, false
}

// sumOfNames adds up the hashes of the names in a table. They must come in order, or a look-up could miss one.
func (c *checkpoint) sumOfNames(table string) (sum uint64, err error) {
	var name sql.RawBytes
	var last []byte
	err = c.eachRow(func(rows *sql.Rows) error {
		if err := rows.Scan(&name); err != nil {
			return err
		} else if bytes.Compare(name, last) <= 0 {
			return c.damaged()
		}
		sum, last = sum+xxh3.Hash(name), append(last[:0], name...)
		return nil
	}, "SELECT name FROM "+table+" ORDER BY name")
	return sum, err
}

// verify takes the state from its stored text, and holds the names of files against it.
func (c *checkpoint) verify(text []byte) error {
	sound, checked := c.decode(text)
	if !sound {
		return c.damaged()
	}
	done, err := c.sumOfNames("done")
	if err != nil {
		return err
	}
	recorded, err := c.sumOfNames("recorded")
	if err == nil && checked && (done != c.DoneSum || recorded != c.RecordedSum) {
		return c.damaged()
	}
	c.DoneSum, c.RecordedSum = done, recorded
	return err
}

func (c *checkpoint) damaged() error {
	return sqlerr.New(sqlerr.Corrupt, "the checkpoint %s is damaged", c.dir).WithHint("restore it; a new checkpoint loads every file again")
}
