package memory

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetrySleepsUntilAnotherHolderReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := NewPool(4 * PageSize)
		if err != nil {
			t.Fatal(err)
		}
		other, tries := pool.Reserve(Spec{}), 0
		if err := other.Grow(3 * PageSize); err != nil {
			t.Fatal(err)
		}
		takeTwo := func() error {
			tries++
			r := pool.Reserve(Spec{})
			defer r.Withdraw()
			return errors.Join(r.Grow(PageSize), r.Grow(PageSize))
		}
		if err := Retry(t.Context(), time.Minute, takeTwo); !errors.Is(err, ErrShort) || tries > 3 {
			t.Errorf("got %v after %d tries", err, tries)
		}
		start := time.Now()
		time.AfterFunc(time.Second, other.Close)
		if err := Retry(t.Context(), time.Minute, takeTwo); err != nil || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		if err := pool.Close(); err != nil {
			t.Error(err)
		}
	})
}
