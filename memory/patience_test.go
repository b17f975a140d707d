package memory

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAReleaseDuringAWaitProlongsIt(t *testing.T) {
	for releaseAfter, want := range map[time.Duration]time.Duration{time.Second: maxWait, time.Hour: maxQuiet} {
		synctest.Test(t, func(t *testing.T) {
			var patience Patience
			start := time.Now()
			for {
				// Each refusal has a new channel, as when the attempt has itself freed something.
				released := make(chan struct{})
				time.AfterFunc(releaseAfter, func() { close(released) })
				wait := patience.Wait(t.Context(), &shortage{released})
				if wait == nil {
					break
				}
				<-wait
			}
			if got := time.Since(start); got != want {
				t.Errorf("with a release after %v it gave up after %v, want %v", releaseAfter, got, want)
			}
		})
	}
}
