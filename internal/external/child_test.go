package external_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/external"
	"github.com/weirdb/weir/internal/external/childtest"
	"github.com/weirdb/weir/internal/types"
)

func TestAFailureNamesTheProgramItsStatusAndItsLastWords(t *testing.T) {
	for script, want := range map[string]string{
		`seq 100000 >&2; echo boom >&2; exit 3`: `without acknowledging batch 5 \(exit status 3; its standard error ends: (\d+\n){300,350}boom\)`,
		`kill -SEGV $$`:                         `signal: segmentation fault`,
		`sleep 600 & exit 4`:                    `exit status 4`,
		`printf '["ac'`:                         `ended in mid-message`,
		`echo hello; cat >/dev/null`:            `wrote "hello" to standard output.*exit status 0.*print to standard error`,
		`echo '[1, 2]'`:                         `wrote "\[1, 2\]" to standard output`,
		`echo "{'s': 1}"`:                       `invalid JSON.*print to standard error`,
		`echo '{"t": 1}'`:                       `key "t" is not among the columns`,
		`echo '["error",5,"no luck"]'`:          `reported an error in batch 5: no luck`,
		`echo '["ack",4]'`:                      `acknowledged batch 4 in place of 5`,
		`printf '['; cat /dev/zero`:             `a line of more than 64KiB`,
		`printf '{'; cat /dev/zero`:             `out of memory`,
		`exec <&- >&-; sleep 600`:               `signal: killed, at the end of the grace period`,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			program := childtest.Write(t, script)
			spec := external.Spec{Program: program.Path, Protocol: external.JSONL, Input: textColumn, Output: textColumn, Grace: time.Second / 2}
			if strings.Contains(want, "exit status 0") { // it must get to its own end, on a busy machine too
				spec.Grace = time.Minute
			}
			c, err := external.Start(t.Context(), spec, newPool(t, 4<<20))
			must(t, err)
			defer c.Close()
			if err := sendBatch(c, 5); err == nil || !strings.Contains(err.Error(), program.Path) || !regexp.MustCompile("(?s)"+want).MatchString(err.Error()) {
				t.Errorf("got %v\nwant %s", err, want)
			}
			program.AwaitGone(t)
		})
	}
}

func TestAChildMayWriteBeforeItReads(t *testing.T) {
	program := childtest.Write(t, `yes '{"s":"early"}' | head -300000; grep -m1 -q '^\["end"'; echo '["ack",1]'; cat`)
	spec := external.Spec{Program: program.Path, Protocol: external.JSONL, Input: textColumn, Output: textColumn, Grace: time.Minute}
	c, err := external.Start(t.Context(), spec, newPool(t, 16<<20))
	must(t, err)
	defer c.Close()
	must(t, sendBatch(c, 1, texts(2000, 2000)))
}

func TestAnArrowBatchMayBeLargerThanThePoolAndMustHaveTheSchema(t *testing.T) {
	for want, output := range map[string][]types.Column{
		"":                           textColumn,
		`column "s" is text, not b`:  {{Name: "s", Type: types.Int64}},
		"it has 1 columns, not 2 (e": {{Name: "s", Type: types.Text}, {Name: "t", Type: types.Text}},
	} {
		spec := external.Spec{Program: os.Args[0], Args: []string{childtest.IdentityArg}, Protocol: external.Arrow, Input: textColumn, Output: output, Grace: time.Minute}
		c, err := external.Start(t.Context(), spec, newPool(t, 24<<20))
		must(t, err)
		err = errors.Join(sendBatch(c, 1, texts(2000, 15000), texts(1, 2<<20)))
		if err == nil {
			err = sendBatch(c, 2)
		}
		if c.Close(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAChildGetsItsArgumentsAndNothingElse(t *testing.T) {
	for _, name := range []string{"WEIR_TOKEN", "AWS_SECRET_ACCESS_KEY", "FUNCTION_MODE"} {
		t.Setenv(name, "planted")
	}
	inherited, err := syscall.Dup(2) // unlike Go's own, it would survive an exec
	must(t, err)
	defer func() { must(t, syscall.Close(inherited)) }()
	program := childtest.Write(t, `{ printf '%s|' "$@"; env | grep planted; ls -m /proc/self/fd; } >&2`)
	spec := external.Spec{Program: program.Path, Args: []string{"$HOME; *", ""}, Protocol: external.JSONL, Grace: time.Minute}
	c, err := external.Start(t.Context(), spec, newPool(t, 4<<20))
	must(t, err)
	defer c.Close()
	if err := sendBatch(c, 1); err == nil || !strings.HasSuffix(err.Error(), "ends: $HOME; *||FUNCTION_MODE=planted\n0, 1, 2, 3)") { // 3 is ls's own
		t.Error(err)
	}
}

func TestAServerRunsOnlyWhatIsInsideItsFolder(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "functions")
	must(t, errors.Join(os.MkdirAll(dir+"/sub", 0o700), os.Mkdir(dir+"-not", 0o700)))
	inside, outside := childtest.WriteIn(t, dir, "f", "").Path, childtest.WriteIn(t, dir+"-not", "f", "").Path
	must(t, errors.Join(os.Symlink(inside, dir+"/alias"), os.Symlink(outside, dir+"/escape"), os.Symlink(dir+"-not", dir+"/door"), os.WriteFile(dir+"/plain", nil, 0o600)))
	allowed := []string{"f", "alias", "./f", inside}
	for _, program := range append(allowed, "sub/../f", dir+"-not/../functions/f", "escape", "door/f", "door/../f", "../functions-not/f", outside, "cat", "sub", "plain", "") {
		if _, err := external.Resolve(dir, true, program); (err == nil) != slices.Contains(allowed, program) {
			t.Errorf("%q: %v", program, err)
		}
	}
	if _, err := external.Resolve("", true, inside); err == nil {
		t.Error("a server without a folder runs programs")
	}
}
