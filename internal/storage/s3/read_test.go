package s3_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage/s3"
	"github.com/weirdb/weir/internal/storage/s3/s3test"
	"github.com/weirdb/weir/memory"
)

func TestReadsAreMergedAndCached(t *testing.T) {
	r, content := newRig(t, s3.Config{}), noise(6<<20+5)
	// Small reads fetch 1, 2, 4, 8 and then the other 10 blocks.
	for step, want := range map[int]int{len(content): 1, 3000: 5} {
		file := r.stored(fmt.Sprint(step), content)
		for _, want := range []int{want, 0} {
			got, err := r.read(t.Context(), file, step)
			if gets := r.Requests()[s3test.Get]; err != nil || !bytes.Equal(got, content) || gets != want {
				t.Errorf("reads of %d bytes took %d requests, want %d; error %v", step, gets, want, err)
			}
		}
	}
}

func TestConcurrentReadsAreRightWithAnyRoom(t *testing.T) {
	content := noise(3<<20 + 77)
	for _, taken := range []int64{0, 29 << 20, 30 << 20} { // room for all, for four blocks, and for none
		r := newRig(t, s3.Config{})
		sort := r.pool.Reserve(memory.Spec{Budget: memory.Sort})
		must(t, sort.Grow(taken))
		source, err := r.Open(t.Context(), r.stored("f", content))
		must(t, err)
		var group sync.WaitGroup
		for seed := range uint64(4) {
			group.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 15 {
					at, into := random.IntN(len(content)+100), make([]byte, 1+random.IntN(1<<random.IntN(21)))
					want := content[min(at, len(content)):min(at+len(into), len(content))]
					n, err := source.ReadAt(into, int64(at))
					if !bytes.Equal(into[:n], want) || errors.Is(err, io.EOF) != (n < len(into)) {
						t.Errorf("%d bytes at %d gave %d, %v", len(into), at, n, err)
					}
				}
			})
		}
		group.Wait()
		sort.Close()
	}
}

func TestAChangedObjectIsNeverMixedWithItsOldBytes(t *testing.T) {
	r := newRig(t, s3.Config{})
	old := r.stored("f", []byte("old"))
	now := r.stored("f", []byte("new"))
	_, err := r.read(t.Context(), old, 3)
	wantError(t, err, sqlerr.IO, root+"f", "changed")
	r.Next(s3test.Get, func(w http.ResponseWriter, req *http.Request, ignoresIfMatch http.Handler) {
		ignoresIfMatch.ServeHTTP(w, req)
	})
	_, err = r.read(t.Context(), old, 3)
	wantError(t, err, sqlerr.IO, "changed")
	r.Next(s3test.Get)
	if got, err := r.read(t.Context(), now, 3); string(got) != "new" {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := r.read(t.Context(), r.stored("f", []byte("3rd")), 3); string(got) != "3rd" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAReadOutlivesFailedCutAndStalledReplies(t *testing.T) {
	r, content := newRig(t, s3.Config{Stall: 300 * time.Millisecond}), noise(1<<20)
	file := r.stored("f", content)
	r.Next(s3test.Get, s3test.Fail(http.StatusServiceUnavailable, "SlowDown"), s3test.Cut, s3test.Stall, s3test.Cut)
	if got, err := r.read(t.Context(), file, len(content)); err != nil || !bytes.Equal(got, content) || r.Requests()[s3test.Get] < 5 {
		t.Errorf("wrong bytes or too few requests; error %v", err)
	}
}

func TestRetriesAreBounded(t *testing.T) {
	r := newRig(t, s3.Config{})
	file := r.stored("f", noise(1000))
	r.Inject(func(*http.Request) s3test.Fault { return s3test.Cut })
	_, err := r.read(t.Context(), file, 1000)
	if wantError(t, err, sqlerr.IO, root+"f", "6 attempts", "cut short"); r.Requests()[s3test.Get] != 6 {
		t.Error("the error miscounts the attempts")
	}
	r.Inject(func(*http.Request) s3test.Fault {
		return s3test.Fail(http.StatusForbidden, "AccessDenied "+s3test.SecretKey)
	})
	_, err = r.read(t.Context(), file, 1000)
	if wantError(t, err, sqlerr.Forbidden, root+"f", "AccessDenied", "the environment"); r.Requests()[s3test.Get] != 1 {
		t.Error("a refusal was tried again")
	}
}

// cancelling is a fault that stalls, and cancels the context.
func cancelling(t *testing.T) (context.Context, s3test.Fault) {
	ctx, cancel := context.WithCancel(t.Context())
	return ctx, func(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
		time.AfterFunc(10*time.Millisecond, cancel)
		s3test.Stall(w, r, healthy)
	}
}

func TestACancelEndsAStalledReadOrListing(t *testing.T) {
	r := newRig(t, s3.Config{Stall: time.Hour})
	file := r.stored("f", noise(1000))
	ctx, stall := cancelling(t)
	r.Next(s3test.Get, stall)
	if _, err := r.read(ctx, file, 1000); !errors.Is(err, context.Canceled) {
		t.Errorf("the read gave %v", err)
	}
	ctx, stall = cancelling(t)
	r.Next(s3test.List, stall)
	if _, err := r.Glob(ctx, root+"*"); !errors.Is(err, context.Canceled) {
		t.Errorf("the listing gave %v", err)
	}
}

func TestPatternsMatchAsLocalOnesDo(t *testing.T) {
	r, dir := newRig(t, s3.Config{}), t.TempDir()+"/"
	for _, key := range []string{"a.csv", "b.csv", "b[1].csv", ".h.csv", "d/a.csv", "d/e/f/a.csv", "d/.x/a.csv", "dd/é +%20.csv", "d/e/b.txt"} {
		r.Put(key, nil)
		must(t, os.MkdirAll(filepath.Dir(dir+key), 0o700))
		must(t, os.WriteFile(dir+key, nil, 0o600))
	}
	matches := func(under, pattern string) (paths []string) {
		files, err := r.Glob(t.Context(), under+pattern)
		if err != nil {
			wantError(t, err, sqlerr.UndefinedFile, under+pattern)
		}
		for _, file := range files {
			paths = append(paths, strings.TrimPrefix(file.Path, under))
		}
		return paths
	}
	for _, pattern := range strings.Fields("* *.csv ?.csv [!a].csv b[1].csv .* ** **/a.csv d/** d*/*.csv d/**/f/* **/e/** */*/* d/.x/* **/**/*.txt z* a.csv no.csv") {
		if remote, local := matches(root, pattern), matches(dir, pattern); !slices.Equal(remote, local) {
			t.Errorf("%s matches %q in a bucket, and %q on disk", pattern, remote, local)
		}
	}
}

func TestAListingGoesOnAfterAFailedPage(t *testing.T) {
	const count = 2100
	r := newRig(t, s3.Config{})
	for i := range count {
		r.Put(fmt.Sprintf("d/%04d", i), nil)
	}
	r.Put("d2", nil)
	foreign := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = fmt.Fprint(w, "<html>Try later</html>")
	}
	r.Next(s3test.List, nil, s3test.Cut, s3test.Fail(http.StatusOK, "InternalError"), foreign)
	listed := 0
	for entry, err := range r.List(t.Context(), root+"d") {
		if must(t, err); entry.Path != fmt.Sprintf("%sd/%04d", root, listed) || entry.Modified.IsZero() {
			t.Fatalf("entry %d is %v", listed, entry)
		}
		listed++
	}
	if pages := r.Requests()[s3test.List]; listed != count || pages != 6 {
		t.Errorf("%d objects in %d requests", listed, pages)
	}
}
