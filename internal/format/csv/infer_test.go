package csv

import (
	"strings"
	"testing"
)

// cells returns a file with one column of interest, v, in which a tab ends each value.
func cells(values ...string) string { return "v\tk\n" + strings.Join(values, "\tx\n") + "\tx\n" }

func TestTypesAndSpellings(t *testing.T) {
	var examples []example
	for _, e := range [][3]string{
		{"1 ~ -2 ~ +3 ~  4  ~ −5", "", "bigint: 1 ~ -2 ~ 3 ~ 4 ~ -5"},
		{"9223372036854775807 ~ -9223372036854775808", "", "bigint: 9223372036854775807 ~ -9223372036854775808"},
		{"9223372036854775808 ~ 1", "", "numeric(38,0): 9223372036854775808 ~ 1"},
		{strings.Repeat("9", 39), "", "text: " + strings.Repeat("9", 39)},
		{"1" + strings.Repeat("0", 39), "", "text: 1" + strings.Repeat("0", 39)},
		{"1.5 ~ 2 ~ .5 ~ 1e3 ~ NaN ~ -inf ~ -0.0", "", "double: 1.5 ~ 2 ~ 0.5 ~ 1000 ~ NaN ~ -Infinity ~ -0"},
		{"0.30000000000000004 ~ 1.000000000000000056e-01", "", "double: 0.30000000000000004 ~ 0.1"},
		{"12345678901234567890.12 ~ 1.5", "", "numeric(38,2): 12345678901234567890.12 ~ 1.50"},
		{"9007199254740993 ~ 0.5", "", "numeric(38,1): 9007199254740993.0 ~ 0.5"},
		{"007 ~ 12", "", "text: 007 ~ 12"},
		{"+4930123456", "", "text: +4930123456"},
		{"1e999 ~ 1", "", "text: 1e999 ~ 1"},
		{"Nan", "", "text: Nan"},
		{"1,234.5 ~ 12", "", "double: 1234.5 ~ 12"},
		{"1,234,567 ~ 1,234", "", "bigint: 1234567 ~ 1234"},
		{"1.234,5 ~ 1.234", "", "double: 1234.5 ~ 1234"},
		{"1\u00a0234,5", "", "double: 1234.5"},
		{"1.234", "", "double: 1.234"},
		{"1,234", "decimal_separator=,", "double: 1.234"},
		{"1.234", "thousands=.", "bigint: 1234"},
		{"192.168.100.200", "", "text: 192.168.100.200"},
		{"1.5 ~ 1,5", "", "text: 1.5 ~ 1,5"},
		{"1 ~ NA ~ n/a ~ NULL ~ \\N ~ ", "", "bigint: 1 ~ NULL ~ NULL ~ NULL ~ NULL ~ NULL"},
		{"DE ~ NA ~ None", "", "text: DE ~ NA ~ None"},
		{"NA", "", "text: NA"},
		{"1 ~ -999 ~ \"-999\" ~ ?", "nullstr=-999 + ?", "bigint: 1 ~ NULL ~ NULL ~ NULL"},
		{"a ~ NA ~ \"NA\" ~ ", "null=NA", "text: a ~ NULL ~ NA ~ "},
		{"TRUE ~ false", "", "boolean: true ~ false"},
		{"yes ~ No", "", "boolean: true ~ false"},
		{"F ~ F", "", "text: F ~ F"},
		{"2024-02-29 ~ 2024/1/5 ~ 5 Jan 2024 ~ 05-JAN-24 ~ January 5, 2024", "", "date: 2024-02-29" + strings.Repeat(" ~ 2024-01-05", 4)},
		{"2023-02-29", "", "text: 2023-02-29"},
		{"01/02/2024 ~ 31/01/2024", "", "date: 2024-02-01 ~ 2024-01-31"},
		{"1/2/24 ~ 1/31/24", "", "date: 2024-01-02 ~ 2024-01-31"},
		{"01.01.2024", "", "date: 2024-01-01"},
		{"1.2.10", "", "text: 1.2.10"},
		{"01/02/2024", "dateformat=%m/%d/%Y", "date: 2024-01-02"},
		{"01/02/2024 10:00", "dateformat=%d/%m/%Y", "timestamp: 2024-02-01 10:00:00"},
		{"20240131", "dateformat=%Y%m%d", "date: 2024-01-31"},
		{"2024-02-01", "dateformat=%Y-%d-%m", "date: 2024-01-02"},
		{"Wed 31 Jan 2024 1.05PM", "timestampformat=%a %d %b %Y %I.%M%p", "timestamp: 2024-01-31 13:05:00"},
		{"2024-01-31T10:00:00.25 ~ 2024-01-31 ~ 1/31/2024 12:30 AM", "", "timestamp: 2024-01-31 10:00:00.25 ~ 2024-01-31 00:00:00 ~ 2024-01-31 00:30:00"},
		{"2024-01-31T10:00:00Z ~ 2024-01-31 10:00:00+02:00", "", "timestamptz: 2024-01-31 10:00:00+00 ~ 2024-01-31 08:00:00+00"},
		{"10:30 ~ 1:02:03 pm", "", "time: 10:30:00 ~ 13:02:03"},
		{"1.005 ~ -7", "types=V numeric(5,2)", "numeric(5,2): 1.01 ~ -7.00"},
		{"1,5", "types=real", "real: 1.5"},
		{"1 day ~ ", "types=v interval", "interval: 1 day ~ NULL"},
		{"[1, 2]", "types=v int[]", "integer[]: [1,...2]"},
		{"1", "all_varchar=true", "text: 1"},
	} {
		typ, values, _ := strings.Cut(e[2], ": ")
		want := "v " + typ + ",k text; " + strings.ReplaceAll(values, " ~ ", "|x; ") + "|x"
		examples = append(examples, example{e[0], cells(strings.Split(e[0], " ~ ")...), e[1], want})
	}
	newBench(t).check(t, examples)
}

func TestAmbiguityIsAnError(t *testing.T) {
	newBench(t).check(t, []example{
		{"day and month", "d\n01/01/2024\n01/02/2024\n", "", `error: 0.csv:3: column "d": "01/02/2024" is ambiguous...dateformat => '%d/%m/%Y' or dateformat => '%m/%d/%Y'...`},
		{"with a given type too", "d\n01.02.2024 10:00\n", "types=d timestamp", `error: 0.csv:2: ...dateformat => '%d.%m.%Y'...`},
		{"day and year", "d\n24/01/15\n", "", `error: ...dateformat => '%d/%m/%y' or dateformat => '%y/%m/%d'...`},
		{"settled by another column", "d,e\n01/02/2024,01/13/2024\n", "", "d date,e date; 2024-01-02|2024-01-13"},
		{"a point among semicolons", "a;b\n1;1.234\n", "", `error: 0.csv:2: column "b": "1.234" is ambiguous...decimal_separator...`},
		{"a comma", "a,b\n1,\"1,234\"\n", "", `error: 0.csv:2: column "b": "1,234" is ambiguous...`},
		{"settled by a decimal comma", "a;b\n0,5;1.234\n", "", "a double,b bigint; 0.5|1234"},
		{"settled by a decimal point", "a;b\n0.5;1.234\n", "", "a double,b double; 0.5|1.234"},
		{"lists beside decimal points", "a,b\n0.5,\"1,2\"\n", "", "a double,b text; 0.5|1,2"},
	})
}

func TestValuesFarDown(t *testing.T) {
	// The first has the odd value where no probe looks, and the second at the end, where one does.
	unseen := func(usual, odd string) string {
		row := usual + "\t" + strings.Repeat("x", 1000) + "\n"
		return "v\tk\n" + strings.Repeat(row, 230) + odd + "\tx\n" + strings.Repeat(row, 3000)
	}
	last := func(usual, odd string) string {
		return "v\tk\n" + strings.Repeat(usual+"\t"+strings.Repeat("x", 1000)+"\n", 1500) + odd + "\tx\n"
	}
	const small = "sample_size=10"
	newBench(t).check(t, []example{
		{"a word", unseen("1", "n/a"), small, `error: 0.csv:232: column "v": "n/a" does not fit the type bigint...types => 'v text', nullstr => 'n/a'...rejects_file...`},
		{"a fraction", unseen("1", "1.5"), small, `error: 0.csv:232: ...types => 'v double'...`},
		{"perhaps a thousand", unseen("1", "1.000"), small, `error: 0.csv:232: ...`},
		{"a code", unseen("1", "007"), small, `error: 0.csv:232: ...`},
		{"too many digits", unseen("1.5", "12345678901234567890.5"), small, `error: 0.csv:232: ...`},
		{"too many places", unseen("12345678901234567890.5", "1.25"), small, `error: 0.csv:232: ...`},
		{"a time of day", unseen("2024-01-01", "2024-01-01 10:00"), small, `error: 0.csv:232: ...`},
		{"a zone", unseen("2024-01-01 10:00:00", "2024-01-01 10:00:00+02"), small, `error: 0.csv:232: ...`},
		{"an ambiguous date", unseen("2024-01-01", "01/02/2024"), small + " & types=v date", `error: 0.csv:232: ...dateformat...`},
		{"a stray byte", unseen("a", "caf\xe9"), small, `error: 0.csv:232: column "v": the byte 0xE9 is not UTF-8...encoding => 'windows-1252'...`},
		{"all rows sampled", unseen("1", "oops"), "sample_size=-1", "v text,..."},
		{"a probe widens", last("1", "1.5"), small, "v double,...; 1.5|x"},
		{"a probe finds a code", last("1", "007"), small, "v text,...; 007|x"},
		{"a probe finds a type", last("", "2024-01-01"), small, "v date,...; 2024-01-01|x"},
		{"a probe finds the order", last("01/02/2024", "13/02/2024"), small, "v date,k text; 2024-02-01|...; 2024-02-13|x"},
		{"a probe finds the encoding", last("a", "caf\xe9"), small, "v text,...; café|x"},
		{"a probe leaves a rare fault", last("1", "oops"), small, `error: 0.csv:1502: ...`},
		{"a probe leaves a rare NULL word", last("1", "NA"), small, `error: 0.csv:1502: ...`},
	})
}
