//go:build !linux

package machine

// Resident returns this process's RSS in bytes, which only Linux tells.
func Resident() int64 { return 0 }
