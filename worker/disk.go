package worker

import "github.com/weirdb/weir/internal/spill"

// SpillDir returns the worker's spill folder, for others in the process whose files count against its limit.
func (w *Worker) SpillDir() *spill.Dir { return w.resources.Space.Disk }
