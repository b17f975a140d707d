package coordinator

import (
	"maps"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
)

// A session's functions lie in the runtime reserve, so they are bounded.
const (
	maxFunctions     = 256
	maxFunctionBytes = 16 << 10
)

// createFunction stores a function from a statement of the given length.
func (s *Session) createFunction(create *sql.CreateFunction, length int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch exists := s.functions[create.Name] != nil; {
	case exists && !create.Replace:
		return sqlerr.New(sqlerr.DuplicateFunction, "function %s already exists", create.Name).WithHint("use CREATE OR REPLACE, or another name")
	case !exists && len(s.functions) >= maxFunctions || length > maxFunctionBytes:
		return sqlerr.New(sqlerr.LimitExceeded, "a session may have %d functions, each defined in %s", maxFunctions, bytesize.Format(maxFunctionBytes))
	}
	functions := map[string]*plan.Function{}
	maps.Copy(functions, s.functions)
	s.functions, functions[create.Name] = functions, create.Function
	return nil
}

func (s *Session) dropFunctions(names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.functions = maps.Clone(s.functions)
	for _, name := range names {
		delete(s.functions, name)
	}
}
