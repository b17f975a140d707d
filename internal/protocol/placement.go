package protocol

import "slices"

// HomeSlot is the coordinator's slot.
const HomeSlot = 0

// Placement lays a query out over nodes. A slot is a share of the query, which one worker holds.
// A slot's share stays the same if it moves to another worker, so its work can be done again.
type Placement struct {
	// Addresses has the RPC address of each slot's holder.
	Addresses []string
	// Working lists the slots that scan, join and aggregate, and Weights how much of that each takes.
	Working []int
	Weights []float64
}

// Alone is the placement of a query that one process runs by itself.
func Alone() Placement {
	return Placement{Addresses: []string{""}, Working: []int{HomeSlot}, Weights: []float64{1}}
}

// Producers returns the slots that write an exchange.
func (p Placement) Producers(x Exchange) []int {
	if x.Home {
		return []int{HomeSlot}
	}
	return p.Working
}

// Position returns a slot's index in Working, or -1.
func (p Placement) Position(slot int) int { return slices.Index(p.Working, slot) }

// Owner returns the position of the working slot that owns a partition of an exchange.
func (p Placement) Owner(x Exchange, part int) int {
	if x.Kind == Range {
		return part
	}
	var total float64
	for _, weight := range p.Weights {
		total += weight
	}
	at := total * (float64(part) + 0.5) / float64(int(1)<<x.Bits)
	for position, weight := range p.Weights {
		if at -= weight; at < 0 {
			return position
		}
	}
	return len(p.Weights) - 1
}

// Splits returns the indexes of the splits that fall to a slot. Each goes to the slot that would then
// have least for its weight, so neighbours go to different slots, and a selective filter spares all alike.
func (p Placement) Splits(splits []Split, slot int) (indexes []int) {
	loads, mine := make([]float64, len(p.Working)), p.Position(slot)
	for index, split := range splits {
		after := func(position int) float64 { return loads[position] + float64(split.Cost)/p.Weights[position] }
		best := 0
		for position := range loads {
			if after(position) < after(best) {
				best = position
			}
		}
		if loads[best] = after(best); best == mine {
			indexes = append(indexes, index)
		}
	}
	return indexes
}
