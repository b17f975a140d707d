package regex

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func randomPattern(random *rand.Rand, depth int) string {
	if depth == 0 {
		atoms := []string{"a", "b", "é", ".", "[ab]", "[^a]", `\w`, " ", "^", "$", `\b`, "ab", "A"}
		return atoms[random.IntN(len(atoms))]
	}
	a, b := randomPattern(random, depth-1), randomPattern(random, random.IntN(depth))
	forms := []string{a + b, a + b, a + "|" + b, "(" + a + ")", "(" + a + ")*", "(?:" + a + ")+", "(" + a + ")?", "(?:" + a + ")*?", "(" + a + "){2}"}
	return forms[random.IntN(len(forms))]
}

func mustCompile(t *testing.T, pattern string, o Options) *Pattern {
	t.Helper()
	p, err := Compile(pattern, o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAllMatchersAgreeWithGos(t *testing.T) {
	random, chars := rand.New(rand.NewPCG(1, 2)), []rune("aaabbA é\n")
	for range 3000 {
		source, o, flags := randomPattern(random, 4), Options{Perl: true}, "(?s)"
		if random.IntN(3) == 0 {
			o.IgnoreCase, o.AnchorsAtLines, flags = true, true, "(?sim)"
		}
		p, reference := mustCompile(t, source, o), regexp.MustCompile(flags+source)
		for range 10 {
			var text []byte
			for range random.IntN(12) {
				text = append(text, string(chars[random.IntN(len(chars))])...)
			}
			want := reference.FindSubmatchIndex(text)
			start, end := p.Find(text, 0)
			if p.Matches(text) != (want != nil) || start >= 0 != (want != nil) {
				t.Fatalf("%q on %q: found %d, want %v", source, text, start, want)
			}
			if want == nil {
				continue
			}
			if got := p.Capture(text, start, end); !slices.Equal(got, want) {
				t.Fatalf("%q on %q: %v, want %v", source, text, got, want)
			}
			if !p.simulate(text, start, end) || !slices.Equal(p.match[2:], want[2:]) || p.leftmostStart(text, 0) != start {
				t.Fatalf("%q on %q: the simulation gives %v, want %v", source, text, p.match, want)
			}
		}
	}
}

func TestAnAutomatonWithTooManyStatesStaysBounded(t *testing.T) {
	random, text := rand.New(rand.NewPCG(3, 4)), make([]byte, 20_000)
	for i := range text {
		text[i] = "ab"[random.IntN(2)]
	}
	text = append(text, "abbbbbbbbbbbbbbbbc"...)
	p := mustCompile(t, "[ab]*a([ab]{16})c", Options{})
	start, end := p.Find(text, 0)
	if got := p.Capture(text, start, end); !slices.Equal(got, []int{0, len(text), len(text) - 17, len(text) - 1}) || 4*len(p.table) > 2*p.room {
		t.Errorf("got %v with a table of %d moves", got, len(p.table))
	}
}

func TestASearchIsLinearAndCanBeStopped(t *testing.T) {
	text, steps := []byte(strings.Repeat("a", 100_000)+" ab"), 0
	p := mustCompile(t, "a*b", Options{})
	p.Proceed = func(n int) bool { steps += n; return true }
	if start, _ := p.Find(text, 0); start != 100_001 || steps > 20*len(text) {
		t.Errorf("found %d in %d steps", start, steps)
	}
	p.Proceed = func(int) bool { return false }
	if start, _ := p.Find(text, 0); start != -1 {
		t.Errorf("found %d after being told to stop", start)
	}
}

// BenchmarkAgainstGo is the reason for this package's own matchers.
func BenchmarkAgainstGo(b *testing.B) {
	text := []byte("carefully final deposits sleep among the 25 ironic pending accounts")
	for _, source := range []string{`(special|express) .*requests`, `[0-9]+`, `(\w+) (\w+)$`} {
		ours, err := Compile(source, Options{})
		if err != nil {
			b.Fatal(err)
		}
		theirs := regexp.MustCompile(source)
		for name, run := range map[string]func(){
			"match/weir": func() { ours.Matches(text) },
			"match/go":   func() { theirs.Match(text) },
			"groups/go":  func() { theirs.FindSubmatchIndex(text) },
			"groups/weir": func() {
				if start, end := ours.Find(text, 0); start >= 0 {
					ours.Capture(text, start, end)
				}
			},
		} {
			b.Run(source+"/"+name, func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}

func TestOnlyRangesAndPropertiesCountAsWideClasses(t *testing.T) {
	for piece, want := range map[string]error{
		"Санкт-Петербург|": nil,
		"[а-я]":            ErrTooComplex,
		`[a-\u044f]`:       ErrTooComplex,
		`[a-\x{44f}]`:      ErrTooComplex,
		`\pL`:              ErrTooComplex,
		`\Q[\E[]а-я]`:      ErrTooComplex,
	} {
		if _, err := Compile(strings.Repeat(piece, maxWideClasses+1), Options{}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", piece, err, want)
		}
	}
}
