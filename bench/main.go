// Command bench runs the same SQL through weir and DuckDB at several memory limits, checks that the answers agree,
// prints each case's time and peak memory, and draws a chart. README.md gives the method.
//
// Every run is a process of its own. For DuckDB that is this program, started again with a hidden command.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type options struct {
	weir, data, chart string
	suites            []string
	limitsMiB         []int
	only              *regexp.Regexp
	scale             float64
	threads, runs     int
	timeout           time.Duration
}

func main() {
	if err := dispatch(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func dispatch(args []string) error {
	switch {
	case len(args) == 2 && args[0] == duckDBCommand:
		return runInDuckDB(os.Stdin, args[1])
	case len(args) == 4 && args[0] == generateCommand:
		return generate(args[1], args[2], args[3])
	}
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return benchmark(ctx, o)
}

func parseOptions(args []string) (o options, err error) {
	cache, _ := os.UserCacheDir() // without one, the data goes in the working folder
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	suites := flags.String("suite", "tpch,everyday", "`suites`, separated by commas: tpch, tpcds, everyday, spilling, upsert, or the path of a case file")
	limits := flags.String("memory", "256,1024,8192", "`limits` in MiB for both engines, separated by commas")
	only := flags.String("only", "", "run only the cases whose name matches this `regexp`")
	flags.Float64Var(&o.scale, "scale", 1, "scale factor of the data; 1 is about 300 MB of Parquet")
	flags.IntVar(&o.threads, "threads", 2, "threads for both engines")
	flags.IntVar(&o.runs, "runs", 2, "alternating runs of each; the fastest counts, with the highest RSS")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "limit for one process")
	flags.StringVar(&o.weir, "weir", "bin/weir", "the `binary` to measure")
	flags.StringVar(&o.data, "data", filepath.Join(cache, "weir-bench"), "`folder` for the data, which is kept, and for spill files")
	flags.StringVar(&o.chart, "chart", "bin/bench.svg", "`file` for the chart; empty for none")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; -h lists them", flags.Arg(0))
	}
	if !(o.scale > 0) || o.threads < 1 || o.runs < 1 {
		return o, errors.New("-scale, -threads and -runs must be above zero")
	}
	o.suites = strings.Split(*suites, ",")
	for limit := range strings.SplitSeq(*limits, ",") {
		n, err := strconv.Atoi(limit)
		if err != nil || n < 1 {
			return o, fmt.Errorf("-memory: %q is not a number of MiB", limit)
		}
		o.limitsMiB = append(o.limitsMiB, n)
	}
	if o.only, err = regexp.Compile(*only); err != nil {
		return o, fmt.Errorf("-only: %w", err)
	}
	if _, err := exec.LookPath(o.weir); err != nil {
		return o, fmt.Errorf("-weir: %w; make build makes it", err)
	}
	o.data, err = filepath.Abs(o.data)
	return o, err
}

// benchmark fails if weir gave a wrong answer or none, or passed its limit. It then draws no chart.
func benchmark(ctx context.Context, o options) error {
	var results []suiteResult
	failures := 0
	for _, name := range o.suites {
		s, err := loadSuite(ctx, name, o)
		if err != nil {
			return err
		}
		if len(s.cases) == 0 {
			continue
		}
		result, err := s.measure(ctx, o)
		if err != nil {
			return err
		}
		results, failures = append(results, result), failures+result.weirFailures()
	}
	if len(results) == 0 {
		return errors.New("no case was selected")
	}
	fmt.Println()
	for _, result := range results {
		result.printSummary()
	}
	if failures > 0 {
		return fmt.Errorf("weir failed %d times", failures)
	}
	if o.chart == "" {
		return nil
	}
	fmt.Println("The chart is in", o.chart)
	caption := fmt.Sprintf("Scale %g, %d threads, the same Parquet files, a process for each query. Shorter is better.", o.scale, o.threads)
	return os.WriteFile(o.chart, []byte(drawChart(caption, results)), 0o644)
}
