package regex

import (
	"bytes"
	"regexp/syntax"
	"unicode/utf8"
)

// freeSteps are too few to be worth a call of Proceed.
const freeSteps = 256

// stepsPerPart is what learning a move costs for each instruction, beside reading a byte.
const stepsPerPart = 2

// A Pattern is a compiled regular expression.
type Pattern struct {
	// Proceed, if set, hears now and then of the steps that have been taken. Once it returns false, searches find nothing.
	Proceed func(steps int) bool

	automaton
	groups int
	prefer preference
	// prefix starts every match, and literal says that it is all of it.
	prefix   []byte
	literal  bool
	anchored bool
	// opens marks the bytes with which a match may start.
	opens [256]bool
	match []int
	walker
}

func newPattern(program *syntax.Prog, groups int, prefer preference) *Pattern {
	p := &Pattern{groups: groups, prefer: prefer, match: make([]int, 2*groups+2)}
	p.init(program)
	prefix, literal := program.Prefix()
	p.prefix, p.literal, p.anchored = []byte(prefix), literal && prefix != "", program.StartCond()&syntax.EmptyBeginText != 0
	p.markOpeners()
	return p
}

func (p *Pattern) markOpeners() {
	seen := make([]bool, len(p.program.Inst))
	for pending := []uint32{uint32(p.program.Start)}; len(pending) > 0; {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &p.program.Inst[pc]; inst.Op {
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Arg, inst.Out)
		case syntax.InstNop, syntax.InstCapture, syntax.InstEmptyWidth:
			pending = append(pending, inst.Out)
		default:
			for b := range p.opens {
				p.opens[b] = p.opens[b] || b >= utf8.RuneSelf || inst.Op == syntax.InstMatch || matchesRune(inst, rune(b))
			}
		}
	}
}

// Groups returns the number of groups that capture.
func (p *Pattern) Groups() int { return p.groups }

// Size returns about how many bytes the pattern may come to hold.
func (p *Pattern) Size() int {
	return p.room + min(p.groups, 1)*visitedBits/8 + len(p.program.Inst)*(80+8*len(p.match))
}

func (p *Pattern) proceed(steps int) bool { return p.Proceed == nil || p.Proceed(steps) }

func charBefore(text []byte, at int) rune {
	if at == 0 {
		return -1
	}
	return rune(text[at-1]) // assertions know only ASCII, so any other byte will do for its character
}

// charAt returns -1 at the end of the text.
func charAt(text []byte, at int) (r rune, size int) {
	if at == len(text) {
		return -1, 0
	}
	return utf8.DecodeRune(text[at:])
}

// scan runs the automaton from at. It returns the end of the first match that it meets, or else of the last, or -1; and how far it read.
func (p *Pattern) scan(text []byte, at int, floating byte, first bool) (end, read int) {
	state, table := p.start(floating, charBefore(text, at)), p.table
	for end = -1; ; {
		for ; at < len(text) && text[at] < utf8.RuneSelf; at++ { // the usual moves, in a loop that calls nothing
			next := table[int(state>>flagBits)+int(p.asciiClass[text[at]])]
			if next == 0 || next&dead != 0 || first && next&matched != 0 {
				break
			}
			if state = next; next&matched != 0 {
				end = at
			}
		}
		class, size := len(p.firsts), 1
		if at < len(text) {
			if b := text[at]; b < utf8.RuneSelf {
				class = int(p.asciiClass[b])
			} else {
				var r rune
				r, size = utf8.DecodeRune(text[at:])
				class = p.classOf(r)
			}
		}
		next := table[int(state>>flagBits)+class]
		if next == 0 {
			if !p.proceed(stepsPerPart * len(p.program.Inst)) {
				return -1, len(text)
			}
			next = p.learn(state, class, p.prefer == earliest)
			table = p.table
		}
		if next&(matched|dead) != 0 {
			if next&matched != 0 {
				end = at
			}
			if first || next&dead != 0 {
				return end, at
			}
		}
		state, at = next, at+size
	}
}

// nextOpening returns the first place from at where a match might start, or -1.
func (p *Pattern) nextOpening(text []byte, at int) int {
	switch {
	case at > len(text) || p.anchored && at > 0:
		return -1
	case p.anchored:
		return 0
	case len(p.prefix) > 0:
		if skipped := bytes.Index(text[at:], p.prefix); skipped >= 0 {
			return at + skipped
		}
		return -1
	}
	for at < len(text) && !p.opens[text[at]] {
		at++
	}
	return at
}

// Matches reports whether the pattern matches anywhere in text.
func (p *Pattern) Matches(text []byte) bool {
	at := p.nextOpening(text, 0)
	if at < 0 || p.literal {
		return at >= 0
	}
	floating := byte(1)
	if p.anchored {
		floating = 0
	}
	end, _ := p.scan(text, at, floating, true)
	return end >= 0
}

// Find returns the first match that starts at from or later, or a start of -1. Assertions see the text before from.
func (p *Pattern) Find(text []byte, from int) (start, end int) {
	const stepsPerByte = 8
	wasted := 0
	for start = p.nextOpening(text, from); start >= 0; start = p.nextOpening(text, start) {
		if p.literal {
			return start, start + len(p.prefix)
		}
		if wasted > freeSteps+stepsPerByte*(start-from) { // trying each start in turn would take quadratic time
			if start = p.leftmostStart(text, start); start < 0 {
				break
			}
		}
		end, read := p.scan(text, start, 0, p.prefer == shortest)
		if read-start > freeSteps && !p.proceed(read-start) {
			break
		}
		if end >= 0 {
			return start, end
		}
		_, size := charAt(text, start)
		wasted, start = wasted+read-start, start+max(size, 1)
	}
	return -1, -1
}

func (p *Pattern) leftmostStart(text []byte, from int) int {
	if end, read := p.scan(text, from, 1, true); end < 0 || !p.proceed(read-from) || !p.simulate(text, from, -1) {
		return -1
	}
	return p.match[0]
}

// Capture returns the start and the end of a match that Find gave, and then of each group, which are -1 for one that took no part.
// They last until the pattern is used again.
func (p *Pattern) Capture(text []byte, start, end int) []int {
	p.forgetGroups()
	if p.groups > 0 && !p.backtrack(text, start, end) {
		p.forgetGroups() // in case the simulation is stopped
		p.simulate(text, start, end)
	}
	p.match[0], p.match[1] = start, end
	return p.match
}

func (p *Pattern) forgetGroups() {
	for i := range p.match {
		p.match[i] = -1
	}
}
