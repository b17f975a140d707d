//go:build !linux

package stream

// writers cannot tell here which files are open for writing.
type writers struct{}

func (*writers) have(string) bool { return false }
