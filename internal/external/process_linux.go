package external

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// tie has the kernel kill a process group when this process ends, however that happens. Both ends of the lifeline
// stay here, and each asks that SIGKILL be sent to the group at any event. Whichever is closed first is the other's event.
func tie(lifeline []*os.File, group int) (err error) {
	for _, end := range lifeline {
		err = errors.Join(err, control(end, func(fd uintptr) error {
			_, ownerErr := unix.FcntlInt(fd, unix.F_SETOWN, -group)
			_, signalErr := unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL))
			_, flagsErr := unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC|unix.O_NONBLOCK)
			if errors.Is(ownerErr, unix.ESRCH) {
				return nil // the child has already left its group
			}
			return errors.Join(ownerErr, signalErr, flagsErr)
		}))
	}
	return err
}

// awaitExit leaves the child unreaped, so that its group's number cannot go to another before the group is killed.
func (p *process) awaitExit(*os.Process) {
	for errors.Is(unix.Waitid(unix.P_PID, p.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
}

func widen(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = control(pipe, func(fd uintptr) error { // past the user's quota a pipe keeps its usual size
			_, err := unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeBytes)
			return err
		})
	}
}

// inheritedDescriptors returns how far past standard error there are descriptors that would survive an exec.
func inheritedDescriptors() (n int) {
	open, _ := os.ReadDir("/proc/self/fd") // without /proc only those that weir was started with can leak
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd-2 > n {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				n = fd - 2
			}
		}
	}
	return n
}

// residentBytes adds up a process and its descendants. What has ended counts for nothing.
// The peak that wait reports is of no use: it includes weir's own, from before the exec.
func residentBytes(pid int) (now, peak int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	field := func(name string) (kib int64) {
		_, value, _ := strings.Cut(string(status), name)
		_, _ = fmt.Sscan(value, &kib)
		return kib << 10
	}
	now, peak = field("VmRSS:"), field("VmHWM:")
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if pid, err := strconv.Atoi(child); err == nil {
				childNow, childPeak := residentBytes(pid)
				now, peak = now+childNow, peak+childPeak
			}
		}
	}
	return now, peak
}
