package types

// MicrosPerDay is the length of a day without a change of clocks.
const MicrosPerDay = 24 * 60 * 60 * 1_000_000

// Span is the value of an interval.
type Span struct {
	Months, Days int32
	Micros       int64
}

// Length returns the microseconds by which intervals compare and group: a month counts 30 days.
func (s Span) Length() Int128 {
	return Mul64(int64(s.Months)*30+int64(s.Days), MicrosPerDay).Add(Int128From(s.Micros))
}
