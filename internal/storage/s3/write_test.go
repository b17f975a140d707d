package s3_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/s3"
	"github.com/weirdb/weir/internal/storage/s3/s3test"
)

var (
	twoParts = noise(8<<20 + 100)
	denied   = s3test.Fail(http.StatusForbidden, "AccessDenied")
)

func (r rig) wantObjects(want map[string]string) {
	if r.t.Helper(); !maps.Equal(r.Objects(), want) {
		r.t.Errorf("the bucket holds %.20q, want %.20q", r.Objects(), want)
	}
}

func TestASmallFileTakesOneRequest(t *testing.T) {
	r := newRig(t, s3.Config{})
	for _, content := range []string{"", "hello"} {
		must(t, write(t.Context(), r, root+"a b/é", []byte(content)))
		if r.wantObjects(map[string]string{"a b/é": content}); !maps.Equal(r.Requests(), map[s3test.Kind]int{s3test.Put: 1}) {
			t.Error("it took other requests")
		}
	}
	must(t, r.Remove(t.Context(), root+"a b/é"))
	must(t, r.Remove(t.Context(), root+"a b/é"))
	r.wantObjects(nil)
}

func TestAnUploadOutlivesLostReplies(t *testing.T) {
	r := newRig(t, s3.Config{})
	faults := map[s3test.Kind]s3test.Fault{
		s3test.Begin: s3test.Fail(http.StatusInternalServerError, "InternalError"), s3test.Part: s3test.Cut, s3test.Complete: s3test.Cut,
	}
	r.Inject(func(req *http.Request) s3test.Fault {
		defer delete(faults, s3test.KindOf(req))
		return faults[s3test.KindOf(req)]
	})
	must(t, write(t.Context(), r, root+"f", twoParts))
	if r.wantObjects(map[string]string{"f": string(twoParts)}); r.Requests()[s3test.Part] != 3 {
		t.Error("two parts and a retry were expected")
	}
}

func TestAnErrorInsideASuccessfulReplyIsRetried(t *testing.T) {
	r := newRig(t, s3.Config{})
	onlySpace := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = w.Write([]byte("  ")) }
	r.Next(s3test.Complete, s3test.Fail(http.StatusOK, "ServiceUnavailable"), onlySpace, s3test.Fail(http.StatusConflict, "OperationAborted"))
	must(t, write(t.Context(), r, root+"f", twoParts))
	r.wantObjects(map[string]string{"f": string(twoParts)})
}

func TestAFailedOrCanceledUploadIsAborted(t *testing.T) {
	r := newRig(t, s3.Config{Stall: time.Hour})
	r.Put("f", []byte("old"))
	for _, kind := range []s3test.Kind{s3test.Part, s3test.Complete} {
		r.Next(kind, denied)
		wantError(t, write(t.Context(), r, root+"f", twoParts), sqlerr.Forbidden, "cannot write "+root+"f")
	}
	ctx, stall := cancelling(t)
	r.Next(s3test.Part, stall)
	if err := write(ctx, r, root+"f", twoParts); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	r.wantObjects(map[string]string{"f": "old"})
}

func TestPartsCountAgainstTheSpillLimit(t *testing.T) {
	r := newRig(t, s3.Config{Spool: spill.NewDir(storage.Local{}, t.TempDir(), 1<<20)})
	wantError(t, write(t.Context(), r, root+"f", twoParts), sqlerr.DiskFull, "--spill-limit")
	r.wantObjects(nil)
}

// writeFolder checks that the bucket stays as it is until the folder is committed.
func (r rig) writeFolder(replace bool, files map[string]string) error {
	ctx, before := r.t.Context(), r.Objects()
	folder, err := r.CreateFolder(ctx, root+"d", replace)
	if err != nil {
		return err
	}
	defer func() { must(r.t, folder.Close()) }()
	for name, content := range files {
		if err := write(ctx, folder, name, []byte(content)); err != nil {
			return err
		}
	}
	r.wantObjects(before)
	return folder.Commit(ctx)
}

func TestAFolderAppearsAtCommitAndReplacesOnlyIfAsked(t *testing.T) {
	r := newRig(t, s3.Config{})
	r.Put("d2/kept", nil)
	must(t, r.writeFolder(false, map[string]string{"a": "1", "k=v/b": "2", "empty": ""}))
	r.wantObjects(map[string]string{"d2/kept": "", "d/a": "1", "d/k=v/b": "2", "d/empty": ""})
	wantError(t, r.writeFolder(false, nil), sqlerr.DuplicateFile, root+"d", "OVERWRITE")
	wantError(t, r.writeFolder(true, map[string]string{"../out": ""}), sqlerr.BadParameter, "not a path inside")
	must(t, r.writeFolder(true, map[string]string{"a": "3", "c": "4"}))
	r.wantObjects(map[string]string{"d2/kept": "", "d/a": "3", "d/c": "4"})
	_, err := r.CreateFolder(t.Context(), s3test.URL, true)
	wantError(t, err, sqlerr.BadParameter, "whole bucket")
}

func TestAFailedFolderLeavesTheOldOne(t *testing.T) {
	r, files := newRig(t, s3.Config{}), map[string]string{"a": "new", "b": "new", "c": "new"}
	deny := func(kind s3test.Kind, suffix string) {
		r.Inject(func(req *http.Request) s3test.Fault {
			if s3test.KindOf(req) == kind && strings.HasSuffix(req.URL.Path, suffix) {
				return denied
			}
			return nil
		})
	}
	r.Put("d/a", []byte("old"))
	for _, kind := range []s3test.Kind{s3test.Begin, s3test.Part, s3test.Complete} {
		deny(kind, "/c")
		wantError(t, r.writeFolder(true, files), sqlerr.Forbidden, root+"d/c")
		r.wantObjects(map[string]string{"d/a": "old"})
	}
	deny(s3test.Complete, "/a")
	wantError(t, r.writeFolder(true, files), sqlerr.OutcomeUnknown, "both old and new")
}
