package coordinator_test

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

func TestAReplacementOfTerabytesIsRefusedWithoutMeasuringItAll(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := newClient(t, 0, 64<<20, 1).try(ctx, "SELECT regexp_replace(repeat('x', 4000000), 'x', repeat('y', 4000000), 'g')")
	if !hasCode(err, sqlerr.LimitExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestACancelStopsATrimOfManyCharacters(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // well before the bound on one value refuses it
	defer cancel()
	c := newClient(t, 0, 64<<20, 1)
	if _, err := c.try(ctx, "SELECT btrim(repeat('é', 8000000), repeat('x', 8000000) || 'é')"); !hasCode(err, sqlerr.Canceled) {
		t.Errorf("got %v", err)
	}
	c.checkIdle()
}

func TestAPlanTooLargeForThePoolNamesALimitThatHoldsAnyPlan(t *testing.T) {
	query := "SELECT " + strings.Repeat("(", 15) + "n" + strings.Repeat(" BETWEEN 1 AND 2)::int", 15) + " FROM generate_series(1, 2) t(n)"
	_, err := newClient(t, 0, 12<<20, 1).try(t.Context(), query)
	if !hasCode(err, sqlerr.OutOfMemory) {
		t.Fatalf("got %v", err)
	}
	hint := sqlerr.From(err, sqlerr.Internal).Hint
	if limit, _ := bytesize.Parse(regexp.MustCompile(`[0-9.]+.iB`).FindString(hint)); memory.PoolSize(limit) < sql.MaxExpansionBytes {
		t.Errorf("the hint is %q", hint)
	}
}
