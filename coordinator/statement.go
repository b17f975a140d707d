package coordinator

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

// minPlanningPool is lent by the runtime reserve to plan a statement when the pool is smaller.
// Without a plan, the refusal could not name a limit at which the statement runs.
const minPlanningPool = 4 << 20

// requestCopies is how many copies of a statement's text a server may hold while it runs.
const requestCopies = 3

const planColumn = "QUERY PLAN"

// A statement is one text on its way to a result, with the session as it was when it started.
type statement struct {
	session  *Session
	text     string
	env      sql.Env
	settings settings
	result   *Result
	// batch is set if the statement is a stream's.
	batch *Batch
}

// run carries out the statement, up to where its rows can be read.
func (st *statement) run() error {
	bound, root, err := st.plan()
	if err != nil {
		return err
	}
	if changes(bound) && st.settings.isReadOnly() {
		return sqlerr.New(codeReadOnly, "cannot execute %s in a read-only transaction", sql.OutlineOf(st.text).Tag)
	}
	if awaited, ok := bound.(*sql.AwaitInput); ok {
		return st.receive(awaited.Columns)
	}
	err = st.carryOut(bound, root)
	st.result.Changed = err == nil && changes(bound) && (st.result.Written > 0 || !onlyChangesRows(bound))
	return err
}

// changes reports whether a statement may change anything but settings.
func changes(bound sql.Statement) bool {
	switch bound := bound.(type) {
	case *sql.Query, *sql.Set, *sql.Reset, *sql.Show:
		return false
	case *sql.Explain:
		return bound.Analyze && bound.Write != nil
	case *sql.Drop:
		return len(bound.Views)+len(bound.StoredViews)+len(bound.Tables) > 0
	default:
		return true
	}
}

func onlyChangesRows(bound sql.Statement) bool {
	w, ok := bound.(*sql.Write)
	return ok && !(&write{bound: w}).redefines()
}

func (st *statement) carryOut(bound sql.Statement, root *protocol.Node) error {
	switch bound := bound.(type) {
	case *sql.Query:
		st.result.HasRows, st.result.Columns = true, bound.Columns
		_, err := st.start(root)
		return err
	case *sql.Copy:
		return st.copyTo(bound.Tree.Copy.Path, root)
	case *sql.Explain:
		return st.explain(bound, root)
	case *sql.Write:
		_, err := st.write(bound, root, false)
		return err
	case *sql.Vacuum:
		return st.vacuum(bound)
	case *sql.StoreView:
		return st.result.tables.CreateView(st.result.ctx, bound.Name, bound.Query, bound.Columns, bound.Replace)
	case *sql.CreateView:
		return st.session.createView(bound, &st.env, len(st.text))
	case *sql.CreateFunction:
		return st.session.createFunction(bound, len(st.text))
	case *sql.DropFunctions:
		st.session.dropFunctions(bound.Names)
		return nil
	case *sql.Drop:
		return st.drop(bound)
	case *sql.Set:
		return st.session.changeSettings(func(s *settings) error { return s.set(bound.Name, bound.Value) })
	case *sql.Reset:
		return st.session.changeSettings(func(s *settings) error { return s.reset(bound.Name) })
	case *sql.Show:
		names, rows, err := st.settings.show(bound.Name)
		st.result.setText(names, rows)
		return err
	default:
		return sqlerr.New(sqlerr.Internal, "a session cannot run a %T", bound)
	}
}

// plan parses and binds the text, and gives it a physical plan if it runs on a worker.
func (st *statement) plan() (bound sql.Statement, root *protocol.Node, err error) {
	err = st.parse(func(parsed *sql.Parsed) (err error) {
		if bound, err = sql.Bind(st.result.ctx, parsed, &st.env); err == nil && treeOf(bound) != nil {
			root, err = plan.Physical(treeOf(bound), plan.Options{Disabled: st.settings.disabledRewrites})
		}
		return err
	})
	if err == nil && root != nil {
		err = st.result.held.keepPlan(st.result.ctx, root)
	}
	return bound, root, err
}

// parse lends the syntax tree to use, which may be called again. If views make the statement outgrow its grant while
// the pool is busy, it starts over under a larger one: planners that kept what they had could wait for each other.
func (st *statement) parse(use func(*sql.Parsed) error) error {
	checked, err := sql.Check(st.text)
	if err != nil {
		return err
	}
	pool := st.session.coordinator.pool
	if pool.Capacity() < minPlanningPool {
		if pool, err = memory.NewPool(minPlanningPool); err != nil {
			return err
		}
		defer func() { _ = pool.Close() }() // its grants have ended
	}
	// Admission would wait in vain for the memory that the statement's own request holds.
	if need := memory.RoundUp(checked.Cost()) + requestCopies*int64(len(st.text)); need > pool.Capacity() {
		return memory.TooSmall("this statement", need)
	}
	for cost, most := checked.Cost(), pool.Capacity()/2; ; {
		wanted, err := st.parseWithin(pool, memory.RoundUp(cost), checked, use)
		if err != nil && wanted > pool.Capacity() { // how much more was to come is not known
			return memory.TooSmall("the plan of this statement", memory.RoundUp(checked.Cost()+sql.MaxExpansionBytes))
		}
		if err == nil || wanted <= cost || wanted > most {
			return err
		}
		cost = min(2*wanted, most)
	}
}

// parseWithin charges the pool under a grant of cost bytes, which ends here. If it was refused more, wanted is all that it asked for.
func (st *statement) parseWithin(pool *memory.Pool, cost int64, checked *sql.Checked, use func(*sql.Parsed) error) (wanted int64, err error) {
	grant, err := pool.Admit(st.result.ctx, memory.Need{Bundles: cost})
	if err != nil {
		return 0, err
	}
	defer grant.Close()
	heap := grant.Reserve(memory.Spec{Name: "planning", Budget: memory.Bundles, Minimum: cost})
	defer heap.CollectGarbage()
	if err := heap.Grow(checked.Cost()); err != nil {
		return 0, err
	}
	st.env.Reserve = func(bytes int64) error {
		err := heap.Grow(bytes)
		if err != nil {
			wanted = heap.Used() + bytes
		}
		return err
	}
	var parsed *sql.Parsed
	pool.WithForeign(checked.Cost()/2, func() { parsed, err = sql.Parse(checked) }) // about half is the parser's own
	if err == nil {
		err = use(parsed)
	}
	return wanted, err
}

func treeOf(bound sql.Statement) *plan.Tree {
	switch bound := bound.(type) {
	case *sql.Query:
		return bound.Tree
	case *sql.Copy:
		return bound.Tree
	case *sql.Explain:
		return bound.Tree
	case *sql.Write:
		return bound.Tree
	default:
		return nil
	}
}

// start hands the execution to the result, which closes it whatever happens next.
func (st *statement) start(root *protocol.Node) (*execution, error) {
	running, err := st.session.coordinator.start(st.result.ctx, root, st.settings)
	if err == nil {
		st.result.source = running
	}
	return running, err
}

// finish runs a plan to its end, and shows each frame, loaded, to see.
func (st *statement) finish(root *protocol.Node, see func(*frame.Frame)) (*execution, error) {
	running, err := st.start(root)
	if err != nil {
		return nil, err
	}
	for {
		f, err := running.Next()
		if f == nil || err != nil {
			return running, err
		}
		if err := f.Load(); err != nil {
			return nil, err
		}
		see(f)
	}
}

func (st *statement) copyTo(path string, root *protocol.Node) error {
	if tables := st.result.tables.Catalog; tables != nil {
		if err := tables.CheckReplace(st.result.ctx, path); err != nil {
			return err
		}
	}
	_, err := st.finish(root, func(f *frame.Frame) { st.result.Written = f.Columns[0].Value(0).Int() })
	return err
}

func (st *statement) explain(bound *sql.Explain, root *protocol.Node) error {
	lines, err := st.planLines(bound, root)
	if err != nil {
		return err
	}
	rows := make([][]string, len(lines))
	for i, line := range lines {
		rows[i] = []string{line}
	}
	st.result.setText([]string{planColumn}, rows)
	return nil
}

func (st *statement) planLines(bound *sql.Explain, root *protocol.Node) ([]string, error) {
	if !bound.Analyze {
		return st.session.coordinator.explain(st.result.ctx, root, st.settings)
	} else if bound.Write != nil {
		return st.write(bound.Write, root, true)
	}
	finished, err := st.finish(root, func(*frame.Frame) {})
	if err != nil {
		return nil, err
	}
	lines := finished.Explain()
	st.result.source = nil
	finished.Close()
	return lines, nil
}
