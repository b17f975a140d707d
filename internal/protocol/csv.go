package protocol

// CSV is how to read CSV files: what the user said, and what was found in the files.
type CSV struct {
	Delimiter byte
}
