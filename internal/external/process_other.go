//go:build !linux

package external

import (
	"os"
	"syscall"
)

// Elsewhere a child learns of weir's death only by the end of its standard input, and its memory is not known.

func ownGroup() *syscall.SysProcAttr           { return &syscall.SysProcAttr{Setpgid: true} }
func tie([]*os.File, int) error                { return nil }
func (p *process) awaitExit(child *os.Process) { p.state, _ = child.Wait() }
func widen(...*os.File)                        {}
func inheritedDescriptors() int                { return 0 }
func residentBytes(int) (now, peak int64)      { return 0, 0 }
