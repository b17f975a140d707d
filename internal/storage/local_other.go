//go:build !linux

package storage

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func openUnnamed(namespace, string, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }
func canLink() bool                                                { return false }
func link(*os.File, *os.File, string) error                        { return errors.ErrUnsupported }
func exchange(*os.File, string, string) error                      { return errors.ErrUnsupported }
func syncFileSystem(*os.File) error                                { return errors.ErrUnsupported }
func changeTime(*syscall.Stat_t) int64                             { return 0 }
func punchHole(*os.File, int64, int64) bool                        { return false }
func startWriteback(*os.File, int64, int64)                        {}

// IsTmpfs reports whether files in dir would be held in memory, which only Linux tells.
func IsTmpfs(string) bool { return false }
