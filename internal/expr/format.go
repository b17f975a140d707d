package expr

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// Format writes e much as SQL would, for EXPLAIN. Long lists are cut short.
func Format(e *Expr, name func(column int) string) string { return formatter(name).format(e) }

type formatter func(column int) string

var infixWords = map[string]string{And: "AND", Or: "OR", NotDistinct: "IS NOT DISTINCT FROM", Like: "LIKE", ILike: "ILIKE"}

func isInfix(e *Expr) bool {
	return e.Kind == KindCall && (isOperator(e.Func) || e.Is(And) || e.Is(Or) || infixWords[e.Func] != "" && len(e.Args) == 2)
}

func (f formatter) format(e *Expr) string {
	switch {
	case e.Kind == KindColumn:
		return f(e.Column)
	case e.Kind == KindConst:
		return formatConst(e)
	case isInfix(e) && len(e.Args) == 1:
		return e.Func + f.operand(e.Args[0])
	case isInfix(e):
		return list(e.Args, " "+cmp.Or(infixWords[e.Func], e.Func)+" ", f.operand)
	}
	switch e.Func {
	case Not:
		return "NOT " + f.operand(e.Args[0])
	case IsNull, IsNotNull:
		return f.operand(e.Args[0]) + " " + strings.ToUpper(strings.ReplaceAll(e.Func, "_", " "))
	case In:
		return f.operand(e.Args[0]) + " IN (" + list(e.Args[1:], ", ", f.format) + ")"
	case CastFunc, saturate:
		return f.operand(e.Args[0]) + "::" + e.Type.String()
	case Case:
		var text strings.Builder
		for i := 0; i+1 < len(e.Args); i += 2 {
			fmt.Fprintf(&text, " WHEN %s THEN %s", f.format(e.Args[i]), f.format(e.Args[i+1]))
		}
		return "CASE" + text.String() + " ELSE " + f.format(e.Args[len(e.Args)-1]) + " END"
	default:
		return e.Func + "(" + list(e.Args, ", ", f.format) + ")"
	}
}

func (f formatter) operand(e *Expr) string {
	if isInfix(e) || e.Is(Not) || e.Is(In) || e.Is(IsNull) || e.Is(IsNotNull) {
		return "(" + f.format(e) + ")"
	}
	return f.format(e)
}

func list(args []*Expr, separator string, format func(*Expr) string) string {
	const most = 32
	var parts []string
	for _, arg := range args[:min(len(args), most)] {
		parts = append(parts, format(arg))
	}
	if len(args) > most {
		parts = append(parts, fmt.Sprintf("... %d more", len(args)-most))
	}
	return strings.Join(parts, separator)
}

func formatConst(e *Expr) string {
	text := nested.Text(e.Type, e.Value)
	if e.Value.Null || e.Type.IsNumeric() || e.Type == types.Bool {
		return text
	}
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if isText(e.Type) {
		return text
	}
	return e.Type.String() + " " + text
}
