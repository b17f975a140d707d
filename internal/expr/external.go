package expr

import (
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// externalPrefix sets users' functions apart from those of the registry.
const externalPrefix = "external "

// External calls a user's program. It cannot be evaluated: the planner turns it into an operator.
func External(name string, result types.Type, args ...*Expr) *Expr {
	return call(externalPrefix+name, result, args...)
}

// ExternalName returns the function's name if e was made by External.
func (e *Expr) ExternalName() (name string, ok bool) {
	return strings.CutPrefix(e.Func, externalPrefix)
}

// FindExternal returns the name of the first external function that e calls, or "".
func FindExternal(e *Expr) (found string) {
	e.contains(func(e *Expr) bool {
		name, ok := e.ExternalName()
		if ok {
			found = name
		}
		return ok
	})
	return found
}

// Misplaced is the error for a call of an external function where none can be made.
func Misplaced(name, place string) *sqlerr.Error {
	return sqlerr.New(sqlerr.Unsupported, "the external function %s cannot be called %s", name, place).WithHint("call it in the select list of a subquery")
}

// IsBuiltIn reports whether the registry has a function of that name.
func IsBuiltIn(name string) bool { return registry[name] != nil }
