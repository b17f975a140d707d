// Package stream runs a statement on each batch of files that arrive, and remembers which it has done.
//
// A batch is recorded in the checkpoint, run, and then marked as done. A crash in between leaves it recorded, and the
// next run settles it before any other: a table tells by its mark whether it has the batch, and a program gets it again.
package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/external"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	defaultMaxFiles, mostMaxFiles = 1000, 10_000
	defaultInterval               = time.Second
	defaultSettle                 = time.Second
	// leavingTime is how long after the grace period a stop takes at most.
	leavingTime = time.Second
)

// A Definition is what a user says about a stream. A zero is the default. Its JSON is that of the HTTP API.
type Definition struct {
	Source       string            `json:"source"`
	SourceFormat string            `json:"source_format,omitempty"`
	Options      map[string]Values `json:"options,omitempty"`
	SQL          string            `json:"sql,omitempty"`
	Params       map[string]Value  `json:"params,omitempty"`
	Program      string            `json:"foreach_batch,omitempty"`
	Args         []string          `json:"args,omitempty"`
	Protocol     string            `json:"protocol,omitempty"`
	Once         bool              `json:"once,omitempty"`
	MaxFiles     int               `json:"max_files,omitempty"`
	Interval     Duration          `json:"interval,omitempty"`
	Settle       *Duration         `json:"settle,omitempty"`
	Grace        *Duration         `json:"grace,omitempty"`
	// Rebatch gives up the recorded batch, so that its files join new ones. It holds for one start.
	Rebatch bool `json:"rebatch,omitempty"`
}

// Named is a request to a server for a stream.
type Named struct {
	Name string `json:"name"`
	Definition
}

// Check finds what is wrong with a definition, without any I/O.
func (d *Definition) Check() error {
	switch {
	case d.Source == "":
		return refusal("a stream needs a source: a pattern such as in/*.csv, or a folder")
	case !slices.Contains([]string{"", "parquet", "csv", "json", "arrow"}, d.SourceFormat):
		return refusal("the source's format %q is not parquet, csv, json or arrow", d.SourceFormat)
	case d.MaxFiles < 0 || d.MaxFiles > mostMaxFiles:
		return refusal("a batch may have from 1 to %d files, not %d", mostMaxFiles, d.MaxFiles)
	case d.Program == "" && len(d.Args) > 0:
		return refusal("there are arguments, but no program to take them")
	}
	return external.CheckProtocol(d.protocol())
}

// StopTime is how long a stop may take.
func (d *Definition) StopTime() time.Duration { return d.grace() + leavingTime }

func (d *Definition) grace() time.Duration { return d.Grace.or(external.DefaultGrace) }
func (d *Definition) protocol() string     { return cmp.Or(d.Protocol, external.JSONL) }

func (d *Definition) statement() string {
	_, statement := sql.CutFunctions(d.SQL)
	return cmp.Or(statement, "SELECT * FROM batch")
}

// preamble returns what the session runs first. A statement is only cancelled after the stream's own grace period, so its programs get little more.
func (d *Definition) preamble() []string {
	functions, _ := sql.CutFunctions(d.SQL)
	return append(functions, fmt.Sprint("SET program_grace = ", leavingTime.Milliseconds()/2))
}

func (d *Definition) params() map[string]sql.Param {
	params := map[string]sql.Param{}
	for name, value := range d.Params {
		params[name] = sql.Param{Value: types.TextValue(string(value)), Type: types.Unknown}
	}
	return params
}

func (d *Definition) readerOptions() (options []format.Option) {
	for _, name := range slices.Sorted(maps.Keys(d.Options)) {
		option := format.Option{Name: strings.ToLower(name), Type: types.Text, Position: -1}
		for _, value := range d.Options[name] {
			option.Values = append(option.Values, types.TextValue(string(value)))
		}
		options = append(options, option)
	}
	return options
}

// reading changes when the files' columns may, for a reason that is the user's own.
func (d *Definition) reading() string {
	options := maps.Clone(d.Options)
	if delete(options, "union_by_name"); len(options) == 0 {
		return d.SourceFormat
	}
	text, _ := json.Marshal(options) // texts always can be
	return d.SourceFormat + string(text)
}

func refusal(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadParameter, format, args...)
}

// A Value is read as a quoted literal is. In JSON it may also be a number or a boolean.
type Value string

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(v))
	case '{', '[', 'n':
		return errors.New("the value of an option or a parameter must be a string, a number or a boolean")
	}
	*v = Value(data)
	return nil
}

// Values are those of a reader's option. In JSON one of them needs no array.
type Values []Value

// UnmarshalJSON implements json.Unmarshaler.
func (v *Values) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		*v = Values{""}
		return (*v)[0].UnmarshalJSON(data)
	}
	return json.Unmarshal(data, (*[]Value)(v))
}

// A Duration is written as in 500ms, and is not negative.
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if *d = Duration(parsed); err != nil || parsed < 0 {
		return errors.New(`"` + string(text) + `" is not a time such as 0s, 500ms or 2m`)
	}
	return nil
}

func (d *Duration) or(fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return time.Duration(*d)
}
