package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// A pair is the runs of both engines on one case at one limit.
type pair [len(engines)]run

func (p pair) bothRight() bool { return p[weir].err == nil && p[duckDB].err == nil }
func (p pair) ratio() float64  { return p[weir].wall.Seconds() / p[duckDB].wall.Seconds() }

type suiteResult struct {
	title     string
	limitsMiB []int
	// cases has a pair for each case and limit.
	cases [][]pair
}

// measure prints a line for each case and limit as it goes. The right answer is DuckDB's without a limit,
// and that run also brings the files into the page cache.
func (s suite) measure(ctx context.Context, o options) (suiteResult, error) {
	result := suiteResult{title: s.title, limitsMiB: o.limitsMiB}
	fmt.Printf("\n%-26s %6s | %7s %7s %6s | %8s %7s %6s | %5s\n", s.title, "limit", "weir s", "CPU s", "MiB", "DuckDB s", "CPU s", "MiB", "ratio")
	for _, c := range s.cases {
		want := s.attempt(ctx, duckDB, c, unlimited, o)
		if want.err == nil && want.answer == "" {
			want.err = errors.New("it gives no rows, and has no verify or inspect section")
		}
		if want.err != nil {
			return result, fmt.Errorf("%s has no answer to compare with: %w", c.name, want.err)
		}
		pairs := make([]pair, len(o.limitsMiB))
		for i, limit := range o.limitsMiB {
			for range o.runs {
				for _, e := range engines {
					pairs[i][e] = fold(pairs[i][e], s.attempt(ctx, e, c, limit, o), want.answer)
				}
			}
			if ctx.Err() != nil {
				return result, context.Cause(ctx)
			}
			printPair(c.name, limit, pairs[i])
		}
		result.cases = append(result.cases, pairs)
	}
	return result, nil
}

// fold adds a run to the earlier ones: the first error, the fastest run's times and the highest RSS stay.
func fold(earlier, next run, want string) run {
	if next.err == nil {
		next.err = compare(next.answer, want)
	}
	if earlier.wall > 0 && earlier.wall < next.wall {
		next.wall, next.cpu = earlier.wall, earlier.cpu
	}
	return run{wall: next.wall, cpu: next.cpu, peakMiB: max(next.peakMiB, earlier.peakMiB), err: cmp.Or(earlier.err, next.err)}
}

func printPair(name string, limitMiB int, p pair) {
	var end strings.Builder
	if p.bothRight() {
		fmt.Fprintf(&end, " %5.2f", p.ratio())
	}
	for _, e := range engines {
		if p[e].err != nil {
			fmt.Fprintf(&end, " %s FAILED: %v", e, p[e].err)
		}
	}
	ours, peer := p[weir], p[duckDB]
	fmt.Printf("%-26s %6d | %7.2f %7.2f %6d | %8.2f %7.2f %6d |%s\n", name, limitMiB,
		ours.wall.Seconds(), ours.cpu.Seconds(), ours.peakMiB, peer.wall.Seconds(), peer.cpu.Seconds(), peer.peakMiB, &end)
}

// A total sums up one engine at one limit.
type total struct {
	// wall is over the comparable cases, and the others over all.
	wall              time.Duration
	peakMiB, failures int
}

// comparable returns the cases that both engines got right at every limit. Only their times can be added up.
func (r suiteResult) comparable() (cases [][]pair) {
	for _, pairs := range r.cases {
		right := true
		for _, p := range pairs {
			right = right && p.bothRight()
		}
		if right {
			cases = append(cases, pairs)
		}
	}
	return cases
}

func (r suiteResult) total(limit int, e engine) (t total) {
	for _, pairs := range r.comparable() {
		t.wall += pairs[limit][e].wall
	}
	for _, pairs := range r.cases {
		if t.peakMiB = max(t.peakMiB, pairs[limit][e].peakMiB); pairs[limit][e].err != nil {
			t.failures++
		}
	}
	return t
}

func (r suiteResult) weirFailures() (n int) {
	for limit := range r.limitsMiB {
		n += r.total(limit, weir).failures
	}
	return n
}

func (r suiteResult) printSummary() {
	cases := r.comparable()
	fmt.Printf("%s: times are over the %d of %d cases that both got right at every limit\n", r.title, len(cases), len(r.cases))
	for limit, mebibytes := range r.limitsMiB {
		fmt.Printf("  %8s:", sizeName(mebibytes))
		for _, e := range engines {
			t := r.total(limit, e)
			fmt.Printf(" %s %.1f s, peak %d MiB, %d failed;", e, t.wall.Seconds(), t.peakMiB, t.failures)
		}
		var logs, worst float64
		for _, pairs := range cases {
			logs, worst = logs+math.Log(pairs[limit].ratio()), max(worst, pairs[limit].ratio())
		}
		fmt.Printf(" ratio %.2f, worst %.2f\n", math.Exp(logs/float64(len(cases))), worst)
	}
}

func sizeName(mebibytes int) string {
	if mebibytes%1024 == 0 {
		return fmt.Sprintf("%d GiB", mebibytes/1024)
	}
	return fmt.Sprintf("%d MiB", mebibytes)
}
