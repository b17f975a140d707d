package format

import (
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// Option is a named argument of a function that reads files.
type Option struct {
	// Name is in lower case.
	Name string
	// Values has one value, or the elements of an ARRAY, all of Type. A quoted literal is text.
	Values []types.Value
	Type   types.Type
	// Position is the offset in the statement, for errors.
	Position int
}

// Invalid returns the error for a value that is not what the option takes.
func (o Option) Invalid(takes string) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadParameter, "option %s takes %s", o.Name, takes).At(o.Position)
}

// Unknown returns the error for an option that is not among a function's own, nor among those that all of them take.
func (o Option) Unknown(function string, own ...string) *sqlerr.Error {
	known := append([]string{"filename", "hive_partitioning", "hive_types", "hive_types_autocast", "union_by_name"}, own...)
	err := sqlerr.New(sqlerr.BadParameter, "%s has no option %s", function, o.Name).At(o.Position)
	if near, ok := sqlerr.Nearest(o.Name, known); ok {
		return err.WithHint("did you mean %s?", near)
	}
	return err.WithHint("it takes %s", strings.Join(known, ", "))
}

func (o Option) single() bool { return len(o.Values) == 1 && !o.Values[0].Null }

// Bool returns the value of an option that takes a boolean, which may also be written as a number or as text.
func (o Option) Bool() (bool, error) {
	switch {
	case !o.single():
	case o.Type == types.Bool || o.Type.IsInteger():
		return o.Values[0].Bool(), nil
	case o.Type == types.Text:
		if value, err := types.Parse(types.Bool, o.Values[0].Text); err == nil {
			return value.Bool(), nil
		}
	}
	return false, o.Invalid("true or false")
}

// Int returns the value of an option that takes an integer, which may also be written as text.
func (o Option) Int() (int64, error) {
	switch {
	case !o.single():
	case o.Type.IsInteger():
		return o.Values[0].Int(), nil
	case o.Type == types.Text:
		if value, err := strconv.ParseInt(o.Values[0].Text, 10, 64); err == nil {
			return value, nil
		}
	}
	return 0, o.Invalid("an integer")
}

// Text returns the value of an option that takes one text.
func (o Option) Text() (string, error) {
	if !o.single() || o.Type != types.Text {
		return "", o.Invalid("text")
	}
	return o.Values[0].Text, nil
}

// Texts returns the values of an option that takes a text or an ARRAY of them.
func (o Option) Texts() ([]string, error) {
	texts := make([]string, len(o.Values))
	for i, value := range o.Values {
		if value.Null || o.Type != types.Text {
			return nil, o.Invalid("text, or an ARRAY of texts")
		}
		texts[i] = value.Text
	}
	return texts, nil
}

// Columns returns the value of an option that takes names with types, in one text or in an ARRAY.
func (o Option) Columns() ([]types.Column, error) {
	texts, err := o.Texts()
	if err != nil {
		return nil, err
	}
	named, err := types.ParseType("struct(" + strings.Join(texts, ", ") + ")")
	if err != nil {
		return nil, sqlerr.New(sqlerr.BadParameter, "option %s: %s", o.Name, sqlerr.From(err, sqlerr.Syntax).Message).
			WithHint(`write it as in %s => 'id bigint, "Unit Price" numeric(9,2)'`, o.Name).At(o.Position)
	}
	return named.Children(), nil
}
