package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/alecthomas/kong"
)

// verbatim takes any value as it was typed: SQL may start with a comment, and a complaint about a secret would quote it.
type verbatim string

func (s *verbatim) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("expected a value")
	}
	*s = verbatim(fmt.Sprint(token.Value))
	return nil
}

// toggle is a bool whose variable may be set to nothing.
type toggle bool

func (*toggle) IsBool() bool { return true }

func (t *toggle) Decode(ctx *kong.DecodeContext) error {
	if ctx.Scan.Peek().Type != kong.FlagValueToken {
		*t = true
		return nil
	}
	text := fmt.Sprint(ctx.Scan.Pop().Value)
	on, err := strconv.ParseBool(text)
	if *t = toggle(on); err != nil && text != "" {
		return fmt.Errorf("%q is not true or false", text)
	}
	return nil
}

type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if *c = count(n); len(text) > 0 && (err != nil || n < 1) {
		return fmt.Errorf("%q is not a number above zero", text)
	}
	return nil
}

type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if *d = duration(parsed); len(text) > 0 && (err != nil || parsed <= 0) {
		return fmt.Errorf("%q is not a time above zero, such as 30s or 15m", text)
	}
	return nil
}
