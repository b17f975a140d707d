package protocol

// JSONLayout is how a file holds its rows.
type JSONLayout uint8

const (
	// JSONAuto leaves it to the start of each file.
	JSONAuto JSONLayout = iota
	// JSONLines are values that hold no line break, so that a file can be split.
	JSONLines
	// JSONArray is one array, whose elements are the rows.
	JSONArray
	// JSONSequence is values one after another, of any number of lines.
	JSONSequence
)

// JSON is how to read JSON files: what the user said, and what was found in the files.
type JSON struct {
	Layout      JSONLayout
	Compression string
	// Records says that each row is an object whose keys are the columns. Otherwise it is the only column's value.
	Records bool
	Columns []JSONField
	// Declared says that the user gave the types: keys match in any case, and strings are read as by a cast.
	Declared                        bool
	IgnoreErrors, IgnoreUnknownKeys bool
	DateFormat, TimestampFormat     string
	MaxValueBytes                   int64
	// LargestValue and DecoderBytes are the most that the sample needed.
	LargestValue, DecoderBytes int64
}

// JSONField is a column, or a part of a nested one.
type JSONField struct {
	Name, Key string
	Text      JSONText
	// Children match the type's, or are nil if the type was declared.
	Children []JSONField
}

// JSONText is what a field of type text takes.
type JSONText uint8

const (
	// JSONAnything is a string's characters, or any other value as JSON.
	JSONAnything JSONText = iota
	// JSONStrings takes only strings.
	JSONStrings
	// JSONVerbatim is any value as JSON: a string keeps its quotes.
	JSONVerbatim
)
