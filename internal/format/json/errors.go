package json

import (
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sqlerr"
)

// A fault is a kind of syntax error.
type fault uint8

const (
	wantValue fault = iota
	wantKey
	wantColon
	wantComma
	wantSeparator
	wantArray
	wantEnd
	badNumber
	badEscape
	loneSurrogate
	badUTF8
	controlCharacter
	tooDeep
)

var faults = [...]struct{ cause, hint string }{
	wantValue:        {cause: "expected a value"},
	wantKey:          {cause: "expected a key in double quotes"},
	wantColon:        {cause: "expected a colon"},
	wantComma:        {cause: "expected a comma or a closing bracket"},
	wantSeparator:    {cause: "expected the end of the value"},
	wantArray:        {"expected an array", "leave out format => 'array'"},
	wantEnd:          {"more follows the top-level array", "pass format => 'array' for the elements of several arrays, or format => 'unstructured' for a row from each value"},
	badNumber:        {cause: "a number lacks digits or has a leading zero"},
	badEscape:        {cause: "a string has an unknown escape"},
	loneSurrogate:    {cause: "a string has half of a surrogate pair"},
	badUTF8:          {"a string is not valid UTF-8", "save the file as UTF-8"},
	controlCharacter: {cause: "a string has a control character that is not escaped"},
	tooDeep:          {cause: fmt.Sprintf("arrays and objects are nested more than %d deep", maxDepth)},
}

func (in *input) syntaxError() error {
	i, code := in.faultAt, sqlerr.BadData
	cause, hint := faults[in.fault].cause, faults[in.fault].hint
	switch {
	case in.fault == tooDeep:
		code = sqlerr.LimitExceeded
	case i >= len(in.text):
		cause, hint = "the file ends within a value", "check whether it was cut short"
	case in.oneLine && in.text[i] == '\n' && in.fault != controlCharacter:
		cause, hint = "the line ends within a value", "pass format => 'unstructured' if values span lines"
	case in.text[i] == '/' || in.text[i] == '#':
		cause, hint = "JSON has no comments", "remove them"
	default:
		cause += fmt.Sprintf(", at %q", excerpt(in.text[i:]))
	}
	if hint == "" {
		hint = "correct the file"
	}
	if in.oneLine {
		hint += ", or pass ignore_errors => true to skip such lines"
	}
	return in.errorAt(i, code, "invalid JSON: %s", cause).WithHint("%s", hint)
}

// excerpt returns the start of some text's first line.
func excerpt(text []byte) string {
	const longest = 40
	line, _, _ := strings.Cut(string(text[:min(len(text), longest+1)]), "\n")
	if len(line) > longest {
		return strings.ToValidUTF8(line[:longest], "\ufffd") + "..."
	}
	if line == "" {
		return string(text[:min(len(text), 1)])
	}
	return line
}

func (in *input) tooLarge(i int) error {
	return in.errorAt(i, sqlerr.LimitExceeded, "a row is larger than %s", bytesize.Format(in.options.MaxValueBytes)).
		WithHint("raise maximum_object_size, or save the rows as JSON Lines or as one top-level array")
}

// errorAt places an error at an offset in the window.
func (in *input) errorAt(i int, code sqlerr.Code, format string, args ...any) *sqlerr.Error {
	place := fmt.Sprintf("%s: byte %d", in.file.Path, in.offset+int64(i))
	if line, column := in.locate(i); line > 0 {
		place = fmt.Sprintf("%s:%d:%d", in.file.Path, line, column)
	}
	return sqlerr.New(code, "%s: %s", place, fmt.Sprintf(format, args...))
}

// keyError explains a table's problem. path leads to its object.
func (in *input) keyError(table *keyTable, path string) error {
	at := table.problem
	name := path + excerpt(appendUnescaped(nil, in.text[at+1:in.string(at)-1]))
	switch {
	case table.repeated:
		return in.errorAt(at, sqlerr.BadData, "key %q appears twice in one object, with different values", name).
			WithHint("pass ignore_errors => true to keep the last")
	case in.options.Declared:
		return in.errorAt(at, sqlerr.BadData, "key %q is not among the columns", name).
			WithHint("add it, or set the option ignore_unknown_keys to true to leave it out")
	}
	return in.errorAt(at, sqlerr.BadData, "key %q was not in the sample from which the columns were inferred", name).
		WithHint("pass sample_size => -1 to infer from every row, columns => '...' to name the columns, or ignore_errors => true to leave it out")
}
