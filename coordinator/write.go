package coordinator

import (
	"context"
	"time"

	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/table"
)

// cleaningTime bounds the removal of a failed statement's files. VACUUM finds any that are left.
const cleaningTime = 500 * time.Millisecond

// A write is a statement that changes a table.
type write struct {
	bound *sql.Write
	// root is its plan for the table's state version. It is nil once it has run.
	root    *protocol.Node
	version string
	// analyze asks for explained: the plan, with what each operator did.
	analyze   bool
	explained []string
	// apart keeps it from running as one with others.
	apart     bool
	conflicts int
}

// excuse drops the error of a CREATE TABLE IF NOT EXISTS that another has overtaken.
func (w *write) excuse(err error) error {
	if w.bound.IfNotExists && hasCode(err, sqlerr.Duplicate) {
		return nil
	}
	return err
}

// redefines reports whether it does more than add files. It then has a commit to itself.
func (w *write) redefines() bool {
	return w.bound.Create != nil || w.bound.Alterations != nil || w.bound.Truncate
}

// write returns once the statement is committed, and with it any rows of RETURNING are ready to be read.
func (st *statement) write(bound *sql.Write, root *protocol.Node, analyze bool) (explained []string, err error) {
	w := &write{bound: bound, root: root, analyze: analyze}
	if seen := st.result.tables.current[bound.Table]; seen != nil {
		w.version = seen.Version
	}
	if err := st.session.coordinator.enqueue(bound.Table, &request{statement: st, write: w}); err != nil {
		return nil, err
	}
	if w.bound.HasRows && !analyze {
		st.result.HasRows, st.result.Columns, st.result.committed = true, w.bound.Columns, true
	}
	return w.explained, nil
}

func (r *request) closeResult() {
	if r.result.source != nil {
		r.result.source.Close()
		r.result.source = nil
	}
}

// stage makes the request part of a change.
func (r *request) stage(ctx context.Context, change *table.Change, inTime func() bool) error {
	if r.batch != nil {
		return r.stageOnce(ctx, change, inTime)
	}
	return r.stageAlways(ctx, change, inTime)
}

func (r *request) stageAlways(ctx context.Context, change *table.Change, inTime func() bool) error {
	if err := r.replan(change); err != nil {
		return err
	}
	root := r.root
	r.root, r.version = nil, ""
	if err := redefine(change, r.bound); err != nil || root == nil {
		return err
	}
	return r.session.coordinator.writePlan(ctx, change, root, r.settings, func(w *writing) error {
		if r.bound.HasRows && !r.analyze {
			r.result.source, w.kept = w.execution, true
		} else if err := w.drain(); err != nil {
			return err
		} else if r.analyze {
			r.explained = w.Explain()
		}
		r.result.Written = w.attempt.written.Rows
		return w.add(inTime)
	})
}

// replan binds the statement again if its table is no longer as it was then.
func (r *request) replan(change *table.Change) error {
	name := r.bound.Table
	if r.bound.Create != nil && r.conflicts == 0 || r.version == change.Table().Version {
		return nil
	}
	if r.bound.Create == nil {
		r.result.tables.see(name, change.Table())
	}
	bound, root, err := r.plan()
	if explain, ok := bound.(*sql.Explain); ok {
		bound = explain.Write
	}
	if again, ok := bound.(*sql.Write); err == nil && ok && again.Table == name {
		r.bound, r.root = again, root
	} else if err == nil {
		err = sqlerr.New(sqlerr.Conflict, "table %q was replaced while the statement waited", name)
	}
	return err
}

func redefine(change *table.Change, w *sql.Write) error {
	if w.Truncate {
		if err := change.Truncate(); err != nil {
			return err
		}
	}
	for _, a := range w.Alterations {
		var err error
		switch {
		case a.Add != nil:
			err = change.AddColumn(*a.Add)
		case a.NewName != "":
			err = change.RenameColumn(a.Column, a.NewName)
		default:
			err = change.DropColumn(a.Column)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A writing is a plan that has written its files.
type writing struct {
	*execution
	change *table.Change
	target protocol.Target
	// kept says that someone else closes the execution.
	kept bool
}

func (w *writing) drain() error {
	for {
		if f, err := w.Next(); f == nil || err != nil {
			return err
		}
	}
}

func (w *writing) add(inTime func() bool) error {
	if !inTime() {
		return errGroupIsDue
	}
	return w.change.Add(w.target, w.attempt.written.Files)
}

func (c *Coordinator) writeTree(ctx context.Context, change *table.Change, tree *plan.Tree, s settings, stage func(*writing) error) error {
	root, err := plan.Physical(tree, plan.Options{Disabled: s.disabledRewrites})
	if err != nil {
		return err
	}
	return c.writePlan(ctx, change, root, s, stage)
}

// writePlan runs a plan until its files are written and checked, and has stage make them part of the change.
// Otherwise they are removed.
func (c *Coordinator) writePlan(ctx context.Context, change *table.Change, root *protocol.Node, s settings, stage func(*writing) error) (err error) {
	w := &writing{change: change}
	if w.target, err = change.Target(ctx); err != nil {
		return err
	}
	w.target.MaxLengths = map[int]int{}
	for i, column := range change.Table().Definition.Columns {
		w.target.MaxLengths[i] = column.MaxLength
	}
	for n := range distinctNodes(root) {
		if op, ok := n.Op.(*protocol.Write); ok {
			op.Target = w.target
		}
	}
	if w.execution, err = c.start(ctx, root, s); err == nil {
		if err = stage(w); !w.kept {
			w.Close()
		}
	}
	if err != nil {
		cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleaningTime)
		defer cancel()
		change.Discard(cleaning, w.target)
	}
	return err
}
