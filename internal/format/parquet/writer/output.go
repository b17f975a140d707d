package writer

import (
	"io"

	"github.com/weirdb/weir/memory"
)

const outputBytes = memory.PageSize

// An output joins small writes in a pool page. bufio would allocate and clear its buffer for every one-row file.
type output struct {
	to     io.Writer
	buffer []byte
	// offset counts the buffered bytes too.
	offset int64
}

func (o *output) write(data []byte) error {
	o.offset += int64(len(data))
	if len(o.buffer)+len(data) > cap(o.buffer) {
		if err := o.flush(); err != nil {
			return err
		}
	}
	if len(data) > cap(o.buffer) {
		_, err := o.to.Write(data)
		return err
	}
	o.buffer = append(o.buffer, data...)
	return nil
}

func (o *output) flush() (err error) {
	if len(o.buffer) > 0 {
		_, err = o.to.Write(o.buffer)
	}
	o.buffer = o.buffer[:0]
	return err
}
