package csv

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Encodings go by their names in the WHATWG standard. These two are read where they lie, and the others through a decoder.
const (
	utf8Name    = "utf-8"
	windows1252 = "windows-1252"
	// eitherUTF16 is an option's value that leaves the byte order to the file.
	eitherUTF16 = "utf-16"
)

// transcoded is false for "", which stands for text that has been ASCII so far.
func transcoded(name string) bool { return name != "" && name != utf8Name && name != windows1252 }

func decoder(name string) *encoding.Decoder {
	known, _ := htmlindex.Get(name) // parseEncoding has checked it
	return known.NewDecoder()
}

var encodingAliases = strings.NewReplacer("latin-", "latin", "utf16", "utf-16", "utf-8-sig", utf8Name, "win125", "windows-125")

func parseEncoding(name string) (string, bool) {
	if name = encodingAliases.Replace(strings.ToLower(name)); name == eitherUTF16 {
		return name, true
	}
	known, err := htmlindex.Get(name)
	if err == nil {
		name, err = htmlindex.Name(known)
	}
	return name, err == nil && known != encoding.Replacement
}

// utf16Order returns the UTF-16 that a file begins in, going by its byte-order mark or by the zeros beside ASCII, or "".
func utf16Order(head []byte) string {
	var zeros [2]int
	head = head[:min(len(head), 256)]
	for i, c := range head {
		zeros[i%2] += kernel.Bit(c == 0)
	}
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")), zeros[1] > len(head)/4 && zeros[0] < zeros[1]/4:
		return "utf-16le"
	case bytes.HasPrefix(head, []byte("\xfe\xff")), zeros[0] > len(head)/4 && zeros[1] < zeros[0]/4:
		return "utf-16be"
	}
	return ""
}

// neverWithinWords are signs, capitals and gaps in Windows-1252, but small letters in Central European, Mac or DOS text.
const neverWithinWords = "\x81\x82\x84\x86\x87\x88\x89\x8d\x8e\x8f\x90\x9d\x9f\xa1\xa4\xb3\xb6\xb9\xbe\xbf"

func isLower(c byte) bool  { return c-'a' <= 'z'-'a' }
func isLetter(c byte) bool { return isLower(c | 0x20) }

// guessEncoding tells UTF-8 from Windows-1252 by some whole lines. It returns "" if they are ASCII.
// Text that is mostly UTF-8 is taken for it, so that a stray byte is an error at its own line.
func guessEncoding(text []byte) (string, *sqlerr.Error) {
	if utf8.Valid(text) {
		if utf8.RuneCount(text) == len(text) {
			return "", nil
		}
		return utf8Name, nil
	}
	var sequences, strays, high, crowded, misplaced, run int
	for i, c := range text {
		if c < utf8.RuneSelf {
			run = 0
			continue
		}
		// Western words have few accented letters in a row. Other scripts have nothing else.
		high, run = high+1, run+1
		crowded += kernel.Bit(run > 3)
		misplaced += kernel.Bit(strings.IndexByte(neverWithinWords, c) >= 0 && i > 0 && i+1 < len(text) && isLetter(text[i-1]) && isLower(text[i+1]))
		if _, size := utf8.DecodeRune(text[i:]); size > 1 {
			sequences, strays = sequences+1, strays-size+1
		} else {
			strays++
		}
	}
	switch {
	case sequences >= strays:
		return utf8Name, nil
	case (crowded+misplaced)*8 >= high:
		return "", sqlerr.New(sqlerr.BadData, "the text is neither UTF-8 nor, by its look, Windows-1252").
			WithHint("name its encoding, as in encoding => 'windows-1250', 'windows-1251', 'macintosh', 'shift_jis', 'gbk' or 'windows-1252'")
	}
	return windows1252, nil
}
