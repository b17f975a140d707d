package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// BenchmarkReplace sends one-row REPLACEs with Zipfian keys to a server. Each client waits for its answer before it
// sends again. A full run is -benchtime=100000x.
func BenchmarkReplace(b *testing.B) {
	for _, clients := range []int{1, 16} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			s := startServer(b, "serve", "--memory=256MiB", "--threads=", "--warehouse", b.TempDir())
			s.client.Transport = &http.Transport{MaxIdleConnsPerHost: clients}
			s.answer("CREATE TABLE t (k bigint PRIMARY KEY, n bigint, note text)")
			keys, zipf := make([]uint64, b.N), rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, 999_999)
			for i := range keys {
				keys[i] = zipf.Uint64()
			}
			latencies, ends := make([]time.Duration, b.N), make([]time.Duration, b.N)
			var sent atomic.Int64
			var running sync.WaitGroup
			b.ResetTimer()
			start := time.Now()
			for range clients {
				running.Go(func() {
					for i := sent.Add(1) - 1; i < int64(b.N) && !b.Failed(); i = sent.Add(1) - 1 {
						began := time.Since(start)
						if _, err := s.try(fmt.Sprintf("REPLACE INTO t VALUES (%d, %d, 'the note of statement %[2]d')", keys[i], i)); err != nil {
							b.Error(err)
						}
						ends[i] = time.Since(start)
						latencies[i] = ends[i] - began
					}
				})
			}
			running.Wait()
			b.StopTimer()
			slices.Sort(keys)
			if got, want := s.answer("SELECT count(*) AS n FROM t WHERE n >= 0"), fmt.Sprintf("n\n%d\n", len(slices.Compact(keys))); got != want {
				b.Errorf("the table has %q rows, want %q", got, want)
			}
			s.wantPeakUnderLimit()
			reportLoad(b, latencies, ends)
		})
	}
}

func reportLoad(b *testing.B, latencies, ends []time.Duration) {
	slices.Sort(latencies)
	slices.Sort(ends)
	last := len(ends) - 1
	b.ReportMetric(float64(len(ends))/ends[last].Seconds(), "statements/s")
	for _, percent := range []int{95, 99} {
		b.ReportMetric(latencies[last*percent/100].Seconds()*1000, fmt.Sprintf("p%d-ms", percent))
	}
	if tenth := len(ends) / 10; tenth > 0 {
		b.ReportMetric(float64(ends[tenth-1])/float64(ends[last]-ends[last-tenth]), "last/first")
	}
}
