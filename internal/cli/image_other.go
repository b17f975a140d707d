//go:build !linux

package cli

// imageBytes returns 0, since the size of what the process has mapped is not known.
func imageBytes() int64 { return 0 }
