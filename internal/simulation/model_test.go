package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// regionKeys is the width of a region of table t. Each writer has one, and they all share the last.
const regionKeys = 100_000

type row struct {
	v int
	s string
}

// rows are by key.
type rows map[int]row

func (t rows) lines() (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		lines = append(lines, strconv.Itoa(key)+" "+strconv.Itoa(t[key].v)+" "+t[key].s)
	}
	return lines
}

func inRegion(region int) string {
	return fmt.Sprintf("k BETWEEN %d AND %d", region*regionKeys, (region+1)*regionKeys-1)
}

// A presence says whether something that is written once is stored.
type presence int

const (
	absent presence = iota
	perhaps
	present
)

func presenceAfter(o outcome) presence {
	return map[outcome]presence{succeeded: present, failed: absent, unknown: perhaps}[o]
}

// allows reports whether a thing may be found, or not found.
func (p presence) allows(found bool) bool { return p == perhaps || found == (p == present) }

// model is what the cluster should have stored.
type model struct {
	mu sync.Mutex
	// possible has the states that each region may be in. A write whose outcome is unknown doubles them, with the
	// ones that lack it first, until the next check shows which it is. earlier has those since that check.
	possible, earlier [writers + 1][]rows
	// snapshots are what readers have seen of the table since that check.
	snapshots [][]string
	tables    map[string]presence
	// arrivals says, for each file of the stream, whether its rows are in the table.
	arrivals map[int]presence
	exports  []*export
}

func newModel() *model {
	m := &model{tables: map[string]presence{}, arrivals: map[int]presence{}}
	for region := range m.possible {
		m.possible[region] = []rows{{}}
	}
	return m
}

// apply returns what a write does if it succeeds. A writer stops at an unknown outcome, so its region is in one state.
func (m *model) apply(region int, e effect, o outcome) (written int, after rows) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var next []rows
	if o != succeeded {
		next = slices.Clone(m.possible[region])
	}
	for _, before := range m.possible[region] {
		after = maps.Clone(before)
		if written = e(after); o == succeeded || o == unknown && written != refused {
			next = append(next, after)
		}
	}
	m.earlier[region], m.possible[region] = append(m.earlier[region], m.possible[region]...), next
	return written, after
}

// byRegion divides the lines of table t.
func byRegion(lines []string) (regions [writers + 1][]string) {
	for _, line := range lines {
		key, _ := strconv.Atoi(line[:strings.IndexByte(line, ' ')])
		region := min(max(key/regionKeys, 0), writers)
		regions[region] = append(regions[region], line)
	}
	return regions
}

func matching(states []rows, lines []string) int {
	return slices.IndexFunc(states, func(state rows) bool { return len(state) == len(lines) && slices.Equal(state.lines(), lines) })
}

const wholeTable = "SELECT * FROM t ORDER BY k"

// checkKeyed settles each region's state, and holds the round's snapshots to the states that it has been in.
func (w *world) checkKeyed(c *client) {
	m, got := w.model, c.run(wholeTable)
	if got.err != nil {
		return
	}
	for region, lines := range byRegion(got.rows) {
		possible := m.possible[region]
		found := matching(possible, lines)
		switch {
		case found < 0:
			w.fail("region %d is in none of its %d possible states: %s", region, len(possible), difference(lines, possible[len(possible)-1].lines()))
			return
		case len(possible) > 1 && !maps.Equal(possible[0], possible[len(possible)-1]):
			w.count(map[bool]string{true: unknownAbsent, false: unknownPresent}[found == 0])
		}
		for _, seen := range m.snapshots {
			if part := byRegion(seen)[region]; matching(append(m.earlier[region], possible[found]), part) < 0 {
				w.fail("a reader saw region %d in a state that it has not been in: %s", region, difference(part, lines))
			}
		}
		m.possible[region], m.earlier[region] = possible[found:found+1], nil
	}
	m.snapshots = nil
}

// snapshot reads the table while others write it.
func (*author) snapshot() operation {
	return operation{snapshotKind, wholeTable, func(c *client) {
		if got, m := c.run(wholeTable), c.world.model; got.err == nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.snapshots = append(m.snapshots, got.rows)
			c.done()
		}
	}}
}
