package protocol

import (
	"bytes"
	"encoding/gob"
)

// Marshal serialises anything that one node tells another, work orders included.
func Marshal(value any) ([]byte, error) {
	registerOps()
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(value)
	return buffer.Bytes(), err
}

// Unmarshal undoes Marshal, and keeps nothing of data.
func Unmarshal(data []byte, into any) error {
	registerOps()
	return gob.NewDecoder(bytes.NewReader(data)).Decode(into)
}
