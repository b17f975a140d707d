package json

import (
	"bytes"

	"github.com/weirdb/weir/internal/protocol"
)

// state is where an input stands between two rows.
type state uint8

const (
	between state = iota
	// inOthersLine is in a line that an earlier split has, or that is being ignored.
	inOthersLine
	beforeElement
	afterElement
	afterArray
	finished
)

const byteOrderMark = "\ufeff"

// row checks the next value and returns its token. If it is an object and there is a table, it fills the slots.
// The zero token says that the input is finished, or else must be filled, which ends the life of earlier tokens.
func (in *input) row(table *keyTable, slots []token) (token, error) {
	for {
		if found, err := in.findRow(); !found {
			return token{}, err
		}
		start, end := in.next, 0
		in.escaped = false
		if c := in.at(start); c == '{' && table != nil {
			end = in.object(start, table, slots)
		} else if end = in.value(start, 0); end >= 0 && c != '{' && c != '[' && !in.endsScalar(end) {
			end = in.fail(end, wantSeparator)
		}
		reached := end
		if end < 0 {
			reached = in.faultAt
		}
		switch {
		case int64(reached-start) > in.options.MaxValueBytes:
			return token{}, in.tooLarge(start)
		case !in.atEnd && reached+lookahead > len(in.text):
			return token{}, nil
		case end >= 0:
			in.rowBytes += int64(end - start)
			if in.next = end; in.state == beforeElement {
				in.state = afterElement
			}
			return in.token(start, end), nil
		case in.oneLine && in.options.IgnoreErrors:
			in.state = inOthersLine
		default:
			return token{}, in.syntaxError()
		}
	}
}

func (in *input) endsScalar(i int) bool {
	return in.at(i) <= ' ' || in.state == beforeElement
}

// findRow passes what lies between rows, and reports whether one begins at next.
func (in *input) findRow() (found bool, err error) {
	for in.state != finished {
		i := in.next
		if i >= len(in.text) || !in.atEnd && i+lookahead > len(in.text) {
			return false, in.reachEnd()
		}
		switch c := in.text[i]; {
		case c == '\n':
			if in.next++; in.offset+int64(in.next) >= in.limit {
				in.state = finished
			} else if in.state == inOthersLine {
				in.state = between
			}
		case in.state == inOthersLine:
			in.passLine()
		case c == ' ' || c == '\r' || c == '\t' || c == 0x1e: // the last begins each record of RFC 7464
			in.next++
		case c == byteOrderMark[0] && in.hasPrefix(i, byteOrderMark): // joined files have several
			in.next += len(byteOrderMark)
		case in.layout != protocol.JSONArray, in.state == beforeElement && c != ']':
			return true, nil
		case !in.passPunctuation(c):
			return false, in.syntaxError()
		}
	}
	return false, nil
}

func (in *input) reachEnd() error {
	if !in.atEnd {
		return nil
	}
	if in.state == beforeElement || in.state == afterElement {
		in.fail(in.next, wantComma)
		return in.syntaxError()
	}
	in.state = finished
	return nil
}

func (in *input) passLine() {
	if n := bytes.IndexByte(in.text[in.next:], '\n'); n >= 0 {
		in.next += n
	} else if in.next = len(in.text); in.offset+int64(in.next) >= in.limit {
		in.state = finished
	}
}

// passPunctuation takes a bracket or a comma of the array that holds the rows. Several arrays must be asked for.
func (in *input) passPunctuation(c byte) bool {
	switch {
	case c == '[' && (in.state == between || in.state == afterArray && in.options.Layout == protocol.JSONArray):
		in.state = beforeElement
	case c == ',' && in.state == afterElement:
		in.state = beforeElement
	case c == ']' && (in.state == beforeElement || in.state == afterElement):
		in.state = afterArray
	default:
		in.fail(in.next, [...]fault{between: wantArray, afterElement: wantComma, afterArray: wantEnd}[in.state])
		return false
	}
	in.next++
	return true
}

// detectLayout judges a file by the values that begin in its first bytes.
func (in *input) detectLayout() protocol.JSONLayout {
	const headBytes = 64 << 10
	in.oneLine = false
	first := in.space(len(in.text) - len(bytes.TrimPrefix(in.text, []byte(byteOrderMark))))
	for i := first; i < min(len(in.text), first+headBytes); i = in.space(i) {
		if in.at(i) == 0x1e {
			i++
			continue
		}
		end := in.value(i, 0)
		switch {
		case i == first && in.at(i) == '[' && (end < 0 || in.at(in.space(end)) != '['):
			return protocol.JSONArray
		case end >= 0 && bytes.IndexByte(in.text[i:end], '\n') >= 0:
			return protocol.JSONSequence
		case end >= 0:
			i = end
			continue
		}
		// The value is bad or very long. A line that was cut short fails within the next two, which begin as it does.
		line, rest, _ := bytes.Cut(in.text[i:], newline)
		if i == first && in.faultAt > i+len(line) && (bytes.Count(in.text[i:in.faultAt], newline) > 2 || len(rest) > 0 && rest[0] != line[0]) {
			return protocol.JSONSequence
		}
		i += len(line)
	}
	return protocol.JSONLines
}
