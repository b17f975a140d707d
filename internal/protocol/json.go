package protocol

// JSON is how to read JSON files: what the user said, and what was found in the files.
type JSON struct {
	// Layout is "newline_delimited", "array" or "unstructured".
	Layout string
}
