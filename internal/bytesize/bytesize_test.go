package bytesize

import (
	"testing"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "512": 512, "512B": 512, "256MiB": 256 << 20, "256mib": 256 << 20, " 256 MiB ": 256 << 20,
		"2GB": 2e9, "1.5GiB": 3 << 29, "256m": 256 << 20, "1Gi": 1 << 30, "1TB": 1e12,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "MiB", "-1GB", "1XB", "1ib", "lots", "NaN", "Inf", "1e30", "50%", "1,5GB"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) = %d, want an error", text, got)
		}
	}
}

func TestFormat(t *testing.T) {
	for n, want := range map[int64]string{0: "0B", 1023: "1023B", 64 << 10: "64KiB", 3 << 19: "1.5MiB", 1536 << 20: "1536MiB", 2 << 30: "2GiB", 2e9: "1.9GiB"} {
		if got := Format(n); got != want {
			t.Errorf("Format(%d) = %q, want %q", n, got, want)
		}
	}
}

// A refusal names a limit in whole mebibytes, which the user passes back.
func TestWholeMebibytesSurviveFormatting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(0, 1<<30).Draw(t, "mebibytes") << 20
		if got, err := Parse(Format(n)); got != n || err != nil {
			t.Fatalf("%d became %q, then %d, %v", n, Format(n), got, err)
		}
	})
}
