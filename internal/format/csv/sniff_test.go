package csv

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	text, err := e.NewEncoder().String(text)
	must(t, err)
	return text
}

func gzipped(t *testing.T, text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, err := w.Write([]byte(text))
	must(t, err)
	must(t, w.Close())
	return out.String()
}

func TestWaysToSaveOneTable(t *testing.T) {
	const (
		clean = "id,name,amount\n1,Zoë €,1.5\n2,\"Lee, \"\"Al\"\"\",-20.25\n"
		want  = `id bigint,name text,amount double; 1|Zoë €|1.5; 2|Lee, "Al"|-20.25`
	)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	delimited := func(d string) string { return with(", ", ", ", ",", d) }
	var examples []example
	for name, text := range map[string]string{
		"clean": clean, "semicolons": delimited(";"), "tabs": delimited("\t"), "bars": delimited("|"), "padded": delimited(", "),
		"CRLF": with("\n", "\r\n"), "CR": with("\n", "\r"), "mixed ends": with("5\n", "5\r\n"), "no last end": strings.TrimSpace(clean),
		"mark": "\ufeff" + clean, "sep line": "sep=;\r\n" + delimited(";"), "backslashes": with(`""Al""`, `\"Al\"`),
		"UTF-16LE":         encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), delimited("\t")),
		"UTF-16BE":         encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
		"UTF-16, no mark":  encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), clean),
		"UTF-16 in gzip":   gzipped(t, encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), clean)),
		"Windows-1252":     encoded(t, charmap.Windows1252, clean),
		"gzip, two pieces": gzipped(t, clean[:20]) + gzipped(t, clean[20:]), "zstd": string(zstd.EncodeTo(nil, []byte(clean))),
		"title": "Report\n" + clean, "title and blank": "Sales, by month\n\n" + clean, "padded title": "Sales report,,\n,,\n" + clean,
		"title with commas": "a, b, c, and d\n\n" + clean, "title above semicolons": "Sales, 2024\n" + delimited(";"),
		"details": "# Exported: today\n# By: a, b, c\n" + clean, "pairs": "From,2024-01-01\nTo,2024-02-01\nBy,me\n\n" + clean,
		"leading blanks": "\n\r\n" + clean, "many leading blanks": strings.Repeat("\n", 2000) + clean,
		"blank lines": with("5\n", "5\n\n  \n"), "cleared rows": clean + ",,\n,,\n", "cleared row from Excel": with("5\n", "5\r\n,,\r\n", "t\n", "t\r\n"),
		"padded names": with("id,name,", " id , name ,"), "last delimiter": with("\n", ",\n"), "last delimiter in data": with("5\n", "5,\n"),
		"last delimiter in header": with("t\n", "t,\n"), "all quoted": with("id", `"id"`, "1,", `"1",`, "1.5", `"1.5" `),
		"decimal comma": with(", ", ", ", ",", ";", ".", ","), "quoted decimal comma": with("1.5", `"1,5"`, "-20.25", `"-20,25"`),
	} {
		examples = append(examples, example{name: name, text: text, want: want})
	}
	newBench(t).check(t, examples)
}

func TestHeadersAndDialects(t *testing.T) {
	newBench(t).check(t, []example{
		{"no header", "1,a\n2,b\n", "", "column0 bigint,column1 text; 1|a; 2|b"},
		{"no header, and a NULL word", "NA,1\n2,3\n", "", "column0 bigint,column1 bigint; NULL|1; 2|3"},
		{"no header, decimal commas", "1,5;2,5\n3,5;4,25\n", "", "column0 double,column1 double; 1.5|2.5; 3.5|4.25"},
		{"no header, bars in values", "1,a|b,c\n2,d|e,f\n", "", "column0 bigint,column1 text,column2 text; ..."},
		{"a sparse first row is data", "1,,,\n2,a,b,3\n4,c,d,5\n", "", "column0 bigint...; 1|NULL|NULL|NULL; ..."},
		{"only text", "a,b\nc,d\n", "", "a text,b text; c|d"},
		{"only text, and a title", "My friends\nname;city\nAnn;Rome\n", "", "name text,city text; Ann|Rome"},
		{"a header with a hash", "#a,b,c\nx,y,z\nu,v,w\n", "", "#a text,b text,c text; x|y|z; u|v|w"},
		{"padded, but for quotes", "a, b\nx,\"y,z\"\nu, v\n", "", "a text,b text; x|y,z; u|v"},
		{"one padded value", "a,b\nx, y\n", "", "a text,b text; x| y"},
		{"totals", "id,n\n1,2\nTotal,2\n", "", "error: 0.csv:3: the last row looks like totals...types => 'id text'..."},
		{"totals left out", "id,n\n1,2\nTotal,2\n", "ignore_errors=true", "id bigint,n bigint; 1|2"},
		{"files joined end to end", "id,n\n1,a\nid,n\n2,b\n", "", "error: 0.csv:3: the row repeats the header...all_varchar..."},
		{"a repeated header left out", "id,n\n1,a\nid,n\n2,b\n", "ignore_errors=true", "id bigint,n text; 1|a; 2|b"},
		{"a title above one column", "Sales in May\n\nn\n1\n2\n", "", "n bigint; 1; 2"},
		{"nanoseconds", "t\n2024-12-31 23:59:59.9999999\n", "", "t timestamp; 2024-12-31 23:59:59.999999"},
		{"only a header", "a,b\n", "", "a text,b text"},
		{"years as names", "land,2019,2020\nPeru,1,2\n", "", "land text,2019 bigint,2020 bigint; Peru|1|2"},
		{"years as data", "Ann,2019,2020\nBo,2001,2007\n", "", "column0 text...; Ann|2019|2020; ..."},
		{"empty and repeated names", ",a,a,,b\n1,2,3,4,5\n", "", "column0 bigint,a bigint,a_1 bigint,column3 bigint,b bigint; 1|2|3|4|5"},
		{"groups above names", "Who,,What,\nid,name,n,m\n1,a,2,3\n", "", "id bigint,name text,n bigint,m bigint; 1|a|2|3"},
		{"one column", "tags\na;b\nc;d\n\n", "", "tags text; a;b; c;d; NULL"},
		{"one column with commas", "name\nLee, Al\nDoe, Jo\n", "", "error: 0.csv:1: the header has 1 field, but most rows have 2; pass skip..."},
		{"NULL and the empty text", "a,b\n,\"\"\n,\nx,\" \"\n", "", "a text,b text; NULL|; NULL|NULL; x| "},
		{"asked to skip empty rows", "a,b\n,\n1,2\n", "skip_empty_rows=true", "a bigint,b bigint; 1|2"},
		{"a quote in a field", "a,b\n5\" nail,x\ny,6\"\n", "", `a text,b text; 5" nail|x; y|6"`},
		{"a backslash before a closing quote", "a,b\n\"c:\\\",x\n\"d:\\\",y\n", "", `a text,b text; c:\|x; d:\|y`},
		{"single quotes", "a,b\n'x,y',1\n'z',2\n", "", "a text,b bigint; x,y|1; z|2"},
		{"tabs without quoting", "a\tb\n\"Weird\" Al\t1\nBo\t2\n", "", `a text,b bigint; "Weird" Al|1; Bo|2`},
		{"skip and comment", "\"junk\nx\r\na b\n#\"no\n1 2\n", "skip=2 & comment=# & delim= ", "a bigint,b bigint; 1|2"},
		{"header denied", "a,b\n1,2\n", "header=false", "column0 text,column1 text; a|b; 1|2"},
		{"no detection", "a;b,1\n", "auto_detect=false", "column0 text,column1 text; a;b|1"},
		{"names", "1,2\n", "names=x", "x bigint,column1 bigint; 1|2"},
		{"normal names", "Größe (m),2nd\n1,2\n", "normalize_names=true", "große_m bigint,_2nd bigint; 1|2"},
		{"padding", "a,b,c\n1\n2,\"\"\n", "null_padding=true & nullstr=-", "a bigint,b text,c text; 1|NULL|NULL; 2||NULL"},
		{"columns, by name", "B,a\n007,x\n", "columns=a text, b int", "a text,b integer; x|7"},
		{"columns, by position", "p,q\nx,1\n", "columns=a text + b int", "a text,b integer; x|1"},
		{"columns of text have no header", "p,q\nx,y\n", "columns=a text, b text", "a text,b text; p|q; x|y"},
		{"a bad first row is no header", "oops,1\n2,3\n", "columns=a int, b int", `error: 0.csv:1: column "a": "oops"...`},
		{"columns, and a last delimiter", "1|x|\n2|y|\n", "columns=a int, b text", "a integer,b text; 1|x; 2|y"},
		{"too few columns", "a,b\n1,2\n", "columns=a int", "error: 0.csv:1: the file has 2 columns, but 1 were given..."},
		{"columns of nothing", "", "columns=a int", "a integer"},
		{"nothing", "\n", "", "error: 0.csv: the file is empty..."},
		{"Cyrillic", encoded(t, charmap.Windows1251, "a,b\n1,Москва\n"), "", "error: 0.csv: the text is neither UTF-8...encoding => ..."},
		{"Polish", encoded(t, charmap.Windows1250, "a,b\nMichał,Białystok\n"), "", "error: 0.csv: the text is neither UTF-8...'windows-1250'..."},
		{"Mac", encoded(t, charmap.Macintosh, "a,b\nMüller,Orléans\n"), "", "error: 0.csv: the text is neither UTF-8...'macintosh'..."},
		{"Western signs", encoded(t, charmap.Windows1252, "a,b\n¿qué?,5 m³ l’an\n"), "", "a text,b text; ¿qué?|5 m³ l’an"},
		{"NULLs among tabs", "a\tb\n\t\n1\t2\n", "", "a bigint,b bigint; NULL|NULL; 1|2"},
		{"quoted NULLs", "a,b\n\"\",\"x\"\n", `allow_quoted_nulls=true & new_line=\n`, "a text,b text; NULL|x"},
		{"Shift JIS", encoded(t, japanese.ShiftJIS, "a,b\n1,表示\n"), "encoding=shift_jis", "a bigint,b text; 1|表示"},
		{"a workbook", "PK\x03\x04rest", "", "error: 0.csv: it is a zip archive or an Excel workbook..."},
		{"cut gzip", gzipped(t, "a,b\n1,2\n")[:20], "", "error: 0.csv: its gzip data is damaged or cut short..."},
		{"unknown option", "a\n", "delimitr=,", "error: read_csv has no option delimitr..."},
		{"long delimiter", "a\n", "sep=||", "error: option sep takes one ASCII character..."},
		{"unknown column", "amount\n1\n", "types=amont text", `error: 0.csv: option types names a column "amont"...did you mean "amount"?`},
	})
}

func TestManyFiles(t *testing.T) {
	newBench(t).check(t, []example{
		{"each in its own way", "a,b\n1,é\n" + nextFile + "My title\r\n\r\nB;A\r\n\xe8;2,5\r\n" + nextFile, "", "a double,b text; 1|é; 2.5|è"},
		{"NULLs agree with any type", "a,b\n1,\n" + nextFile + "b,a\n2024-01-31,2\n", "", "a bigint,b date; 1|NULL; 2|2024-01-31"},
		{"codes in one", "a\n1\n" + nextFile + "a\n02\n", "", "a text; 1; 02"},
		{"one settles the order", "d\n01/02/2024\n" + nextFile + "d\n13/02/2024\n", "", "d date; 2024-02-01; 2024-02-13"},
		{"other columns", "a,b\n1,2\n" + nextFile + "a,c\n3,4\n", "", `error: the files' schemas differ: 1.csv has a column "c"...union_by_name...`},
		{"by name", "a,b\n1,2\n" + nextFile + "a,c\n3,x\n", "union_by_name=true", "a bigint,b bigint,c text; 1|2|NULL; 3|NULL|x"},
	})
}
