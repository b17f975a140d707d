//go:build !linux

package memory

func adviseHugePages([]byte, bool) bool { return false }
