package expr

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

func drawTexts(t *rapid.T) ([]types.Value, *frame.Frame) {
	text := rapid.Map(rapid.StringOfN(rapid.RuneFrom([]rune("aaabbc%é€")), 0, 90, -1), types.TextValue)
	values := rapid.SliceOfN(rapid.OneOf(text, text, text, rapid.Just(types.Null)), 1, 20).Draw(t, "texts")
	v := vectorOf(types.Text, values, form(rapid.IntRange(0, int(formCount)-1).Draw(t, "form")), types.TextValue("ab"))
	return values, &frame.Frame{Len: len(values), Columns: []*frame.Vector{v}}
}

func TestLikeAgreesWithRegularExpressions(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		values, in := drawTexts(rt)
		pattern := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"%", "%", "%", "_", "a", "b", "ab", "é", `\%`}), 0, 7).Draw(rt, "pattern"), "")
		model := regexp.MustCompile("^" + strings.NewReplacer(`\%`, "%", "%", ".*", "_", ".").Replace(pattern) + "$")
		e, matching := fn(Like, Col(0, types.Text), str(pattern)), rapid.Bool().Draw(rt, "matching")
		if !matching {
			e = fn(Not, e)
		}
		var want []int32
		for i, v := range values {
			if !v.Null && model.MatchString(v.Text) == matching {
				want = append(want, int32(i))
			}
		}
		if got := selectRows(t, e, in); !slices.Equal(got, want) {
			rt.Fatalf("%s selects %v, want %v", show(e), got, want)
		}
	})
}

func TestSubstrCountsCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, in := drawTexts(t)
		start, count := rapid.IntRange(-3, 30).Draw(t, "start"), rapid.IntRange(0, 30).Draw(t, "count")
		got := must(evalOne(fn("substr", Col(0, types.Text), integer(start), integer(count)), in))
		for i, want := range values {
			chars := []rune(want.Text)
			want.Text = string(chars[min(max(start-1, 0), len(chars)):min(max(start+count-1, 0), len(chars))])
			if view := frame.MakeView([]byte(want.Text)); got.Value(i) != want || !want.Null && !view.Equal(&frame.Values[frame.View](got)[i]) {
				t.Fatalf("row %d is %v, want %v", i, got.Value(i), want)
			}
		}
	})
}
