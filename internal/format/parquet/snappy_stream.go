package parquet

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// snappyHistory is how far back the copies of Snappy's reference encoder reach.
const snappyHistory = 64 << 10

var (
	errFarCopy   = errors.New("a copy reaches back too far")
	errBadSnappy = errors.New("it is not valid Snappy")
)

// A snappyStream decodes one Snappy block in pieces, which the libraries cannot.
type snappyStream struct {
	input *bufio.Reader
	// out holds the history, and from read on what has not been delivered.
	out  []byte
	read int
	// literal is what remains of the current literal.
	literal int
}

func (s *snappyStream) reset(input *bufio.Reader, size int) error {
	if s.out == nil {
		s.out = make([]byte, 0, snappyHistory+streamInputBytes)
	}
	*s = snappyStream{input: input, out: s.out[:0]}
	stated, err := binary.ReadUvarint(input)
	if err == nil && stated != uint64(size) {
		return errWrongSize
	}
	return err
}

func (s *snappyStream) Read(p []byte) (int, error) {
	for s.read == len(s.out) {
		s.read = copy(s.out, s.out[max(0, len(s.out)-snappyHistory):])
		s.out = s.out[:s.read]
		src, err := s.input.Peek(s.input.Size())
		if len(src) == 0 || err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		used, err := s.decode(src)
		if err != nil {
			return 0, err
		} else if used == 0 {
			return 0, errBadSnappy
		}
		_, _ = s.input.Discard(used) // they are buffered
	}
	n := copy(p, s.out[s.read:])
	s.read += n
	return n, nil
}

// decode appends to out until that is nearly full or src holds no whole tag, and returns the bytes used of src.
func (s *snappyStream) decode(src []byte) (at int, err error) {
	const literal, shortCopy, longestCopy, inlineLiterals = 0, 1, 64, 60
	out := s.out
	for at < len(src) && len(out)+longestCopy <= cap(out) {
		if s.literal > 0 {
			n := min(s.literal, len(src)-at, cap(out)-len(out))
			out, at, s.literal = append(out, src[at:at+n]...), at+n, s.literal-n
			continue
		}
		kind, length := src[at]&3, int(src[at]>>2)+1
		extra := [...]int{max(0, length-inlineLiterals), 1, 2, 4}[kind]
		if at+extra >= len(src) {
			break
		}
		number := 0
		for i := extra; i > 0; i-- {
			number = number<<8 | int(src[at+i])
		}
		switch at += 1 + extra; {
		case kind == literal && extra > 0:
			s.literal = number + 1
			continue
		case kind == literal:
			s.literal = length
			continue
		case kind == shortCopy:
			length, number = (length-1)&7+4, (length-1)>>3<<8|number
		}
		if number == 0 {
			return at, errBadSnappy
		} else if number > len(out) {
			return at, errFarCopy
		}
		for from, end := len(out)-number, len(out)+length; len(out) < end; {
			out = append(out, out[from:min(len(out), from+end-len(out))]...)
		}
	}
	s.out = out
	return at, nil
}
