package parquet

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// put appends a part's next value. Its first entry in each strand repeats at the given level, and is defined up to it at least.
func (a *assembly) put(p *part, at level) error {
	if err := a.room(nested.MaxFixedSize); err != nil {
		return err
	}
	if p.isAbsent() {
		a.out = nested.AppendNull(a.out)
		return nil
	}
	lead := &a.strands[p.first-a.root.first]
	defined, err := lead.enter(at)
	switch {
	case err != nil:
		return err
	case defined < p.defined || p.kind == types.KindUnknown && lead.column.levelsOnly:
		a.out = nested.AppendNull(a.out)
		return a.pass(p, level{defined: defined, repeats: at.repeats})
	case p.kind == types.KindUnknown:
		return a.putValue(lead)
	}
	a.out = nested.AppendOpen(a.out)
	switch {
	case p.kind == types.KindStruct:
		err = a.putFields(p, level{defined: p.defined, repeats: at.repeats})
	case defined == p.defined:
		err = a.pass(p, level{defined: defined, repeats: at.repeats})
	default:
		err = a.putEntries(p, lead, level{defined: p.defined + 1, repeats: at.repeats})
	}
	if err == nil {
		if err = a.room(1); err == nil {
			a.out = nested.AppendEnd(a.out)
		}
	}
	return err
}

// pass steps over the one entry that each strand has for a part that is NULL or empty.
func (a *assembly) pass(p *part, at level) error {
	strands := a.strandsOf(p)
	for i := range strands {
		if defined, err := strands[i].enter(at); err != nil {
			return err
		} else if defined != at.defined {
			return errLevels()
		}
		strands[i].step()
	}
	return nil
}

func (a *assembly) putFields(p *part, at level) error {
	for i := range p.children {
		if err := a.put(&p.children[i], at); err != nil {
			return err
		}
	}
	if p.witnessed {
		return a.strandsOf(p)[0].passBelow(p.repeats)
	}
	return nil
}

// putEntries appends the elements of a list, or the keys and values of a map, of which there is at least one.
func (a *assembly) putEntries(p *part, lead *strand, at level) error {
	isSimple := p.kind == types.KindList && p.children[0].kind == types.KindUnknown && lead.physical != types.PhysView && !lead.column.levelsOnly
	for {
		if err := a.putFields(p, at); err != nil {
			return err
		}
		if at.repeats = p.repeats; isSimple {
			a.putNumbers(lead)
		}
		if next, err := lead.nextRepeat(); err != nil || next < p.repeats {
			return err
		}
	}
}

// putNumbers goes on with a list of fixed-width values for as long as no NULL, new batch or lack of room intervenes.
func (a *assembly) putNumbers(s *strand) {
	out, at, held, own := a.out, s.at, s.held, s.column.level
	for ; at < s.size && s.repeats[at] == byte(own.repeats) && s.defined[at] == byte(own.defined) && len(out)+nested.MaxFixedSize <= cap(out); at++ {
		out = nested.AppendFixed(out, s.physical, s.items, held)
		held++
	}
	a.out, s.at, s.held = out, at, held
}

func (a *assembly) putValue(s *strand) error {
	if s.physical == types.PhysView {
		text := kernel.As[frame.View](s.items)[s.held].Bytes()
		if len(a.out)+nested.MaxStringSize(len(text)) > cap(a.out) {
			if err := a.room(nested.StringSize(text)); err != nil {
				return err
			}
		}
		a.out = nested.AppendString(a.out, text)
	} else {
		a.out = nested.AppendFixed(a.out, s.physical, s.items, s.held)
	}
	s.at, s.held = s.at+1, s.held+1
	return nil
}
