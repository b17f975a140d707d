package types

import (
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseThenPrint(t *testing.T) {
	const bad = "error"
	for kind, examples := range map[Type]map[string]string{
		Bool:    {" TRUE ": "true", "n": "false", "on": "true", "of": "false", "o": bad, "": bad, "2": bad},
		Int16:   {"-32768": "-32768", "32768": bad, "+010": "10", "0x1f": "31", "1_000": "1000", "1.0": bad, "": bad},
		Float32: {"0.1": "0.1", "1e6": "1e+06", "0.0001": "0.0001", "1e39": bad},
		Float64: {"1e15": "1e+15", "123456789012345": "123456789012345", "0.00001": "1e-05", "-0": "-0", "nan": "NaN", "-NaN": "NaN", "-inf": "-Infinity", "1e-400": bad},
		Decimal(5, 2): {
			"1.005": "1.01", "-.005": "-0.01", "-0.004": "0.00", "999.995": bad, "12e1": "120.00", "1e-99999": "0.00",
			"0e99999": "0.00", "1e99999": bad, ".": bad, "1e": bad, "NaN": bad,
		},
		Bytes: {`\x00 fF`: `\x00ff`, `a\\\001`: `\x615c01`, `\x0`: bad, `\9`: bad},
		Date: {
			"1999-1-8": "1999-01-08", "19990108": "1999-01-08", "January 8, 1999": "1999-01-08", "1/8/1999": "1999-01-08", "0044-03-15 BC": "0044-03-15 BC",
			"2020-01-01 23:00-05": "2020-01-01", "2021-02-29": bad, "0000-01-01": bad, "2020-01-01x": bad, "5874898-01-01": bad, "infinity": bad, "": bad,
		},
		Timestamp: {
			"2020-01-01T10:00:00.1234567+05": "2020-01-01 10:00:00.123457", "2020-01-01 24:00": "2020-01-02 00:00:00", "8 Jan 1999 12:05 AM": "1999-01-08 00:05:00",
			"2020-01-01 25:00": bad, "2020-01-01 10:60": bad, "300000-01-01": bad,
		},
		TimestampTZ: {
			"2020-01-01 10:00+05:30": "2020-01-01 04:30:00+00", "2020-01-01 10:00 -0800": "2020-01-01 18:00:00+00",
			"2020-07-01 10:00 Europe/Berlin": "2020-07-01 08:00:00+00", "2020-01-01 10:00 Local": bad, "2020-01-01 10:00+16": bad,
		},
		Interval: {
			"1 year 2 months": "1 year 2 mons", "90 days": "90 days", "1.5 hours": "01:30:00", "-01:02:03.5": "-01:02:03.5", "1.5 months": "1 mon 15 days",
			"P1Y2M3DT4H5M6.5S": "1 year 2 mons 3 days 04:05:06.5", "P2W": "14 days", "1-2": "1 year 2 mons", "3 4:05:06": "3 days 04:05:06", "0": "00:00:00",
			"@ 1 day 2h ago": "-1 days -02:00:00", "-1 day +1 min": "-1 days +00:01:00", "1.75 years": "1 year 9 mons", "0.1 days": "02:24:00",
			"": bad, "P": bad, "1 fortnight": bad, "1 2": bad, "3000000000 days": bad, "99999999999999999999999 us": bad,
		},
	} {
		for text, want := range examples {
			got := bad
			if v, err := Parse(kind, text); err == nil {
				got = string(AppendValue(nil, kind, v))
			}
			if got != want {
				t.Errorf("%s %q is %s, want %s", kind, text, got, want)
			}
		}
	}
}

func drawDecimal(t *rapid.T) (Int128, *big.Int) {
	text := rapid.StringMatching(`-?[0-9]{1,19}([0-9]{19})?`).Draw(t, "digits")
	v, _, err := ParseDecimal(text)
	if err != nil {
		t.Fatal(err)
	}
	model, _ := new(big.Int).SetString(text, 10)
	return v.Bits, model
}

func TestInt128AgreesWithBigIntegers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		same := func(got Int128, want *big.Int) {
			if text := string(AppendDecimal(nil, got, 0)); text != want.String() {
				t.Fatalf("got %s, want %s", text, want)
			}
		}
		x, bigX := drawDecimal(t)
		y, bigY := drawDecimal(t)
		product, fits := x.Mul(y)
		if want := new(big.Int).Mul(bigX, bigY); fits != (want.BitLen() < 128) {
			t.Fatalf("%s fits: %v", want, fits)
		} else if fits {
			same(product, want)
		}
		if y.Sign() != 0 {
			quotient, remainder := x.QuoRem(y)
			same(quotient, new(big.Int).Quo(bigX, bigY))
			same(remainder, new(big.Int).Rem(bigX, bigY))
		}
	})
}

func TestPrintedValuesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		digits, _ := drawDecimal(t)
		span := Span{rapid.Int32().Draw(t, "months"), rapid.Int32().Draw(t, "days"), rapid.Int64Min(-1<<63+1).Draw(t, "micros")}
		for kind, v := range map[Type]Value{
			Decimal(38, rapid.IntRange(0, 38).Draw(t, "scale")): WideValue(digits),
			Float64:     FloatValue(rapid.Float64().Draw(t, "double")),
			Float32:     FloatValue(float64(rapid.Float32().Draw(t, "real"))),
			Date:        IntValue(rapid.Int64Range(MinDate, MaxDate).Draw(t, "date")),
			TimestampTZ: IntValue(rapid.Int64Range(MinTimestamp, MaxTimestamp).Draw(t, "instant")),
			Interval:    SpanValue(span),
		} {
			text := string(AppendValue(nil, kind, v))
			if got, err := Parse(kind, text); err != nil || got != v {
				t.Fatalf("%s %s reads back as %v, %v", kind, text, got, err)
			}
		}
	})
}

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days := int64(rapid.Int32().Draw(t, "days"))
		want := time.Unix(days*86400, 0).UTC()
		year, month, day := Civil(days)
		if year != int64(want.Year()) || month != int64(want.Month()) || day != int64(want.Day()) || YearOf(days) != year || DaysOf(year, month, day) != days {
			t.Fatalf("got %d-%d-%d, want %s", year, month, day, want)
		}
	})
}

func TestAnyTextIsAValueOrAShortError(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"2020-01-01", "1", "99999999999999999999", "-", "+", ":", ".", " ", "T", "P", "e", "pm", "day", " BC", `\`, "Jan", "/"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		for _, kind := range []Type{Bool, Int64, Float64, Decimal(38, 2), Bytes, Date, TimestampTZ, Interval} {
			if _, err := Parse(kind, text); err != nil && len(err.Error()) > 250 {
				t.Fatalf("%s: %v", kind, err)
			}
		}
	})
}
