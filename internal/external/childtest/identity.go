package childtest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// IdentityArg is the first argument that asks a test binary to be a child that returns its Arrow input.
// It appends the number of bytes that it read to the file that its second argument names, if it has one.
const IdentityArg = "identity-child"

// ServeIfAsked does not return if the process was started with IdentityArg.
func ServeIfAsked() {
	if len(os.Args) < 2 || os.Args[1] != IdentityArg {
		return
	}
	in := &io.LimitedReader{R: os.Stdin, N: 1 << 62}
	err := echo(bufio.NewReaderSize(in, 4<<10), bufio.NewWriterSize(os.Stdout, 4<<10))
	if err == nil && len(os.Args) > 2 {
		var counts *os.File
		if counts, err = os.OpenFile(os.Args[2], os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
			_, err = fmt.Fprintln(counts, 1<<62-in.N)
		}
	}
	if err != nil {
		panic(err)
	}
	os.Exit(0)
}

func echo(in *bufio.Reader, out *bufio.Writer) error {
	body := &reused{}
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return nil
		}
		if id, ends := bytes.CutPrefix(line, []byte(`["end",`)); ends {
			_, err = fmt.Fprintf(out, `["ack",%s`, id)
		} else if bytes.HasPrefix(line, []byte(`["begin",`)) {
			for messages := ipc.NewMessageReader(io.TeeReader(in, out), ipc.WithAllocator(body)); err == nil; {
				_, err = messages.Message()
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
}

// reused is an allocator for one message at a time.
type reused []byte

func (r *reused) Allocate(size int) []byte {
	if size > len(*r) {
		*r = make([]byte, size)
	}
	return (*r)[:size:size]
}

func (r *reused) Reallocate(size int, _ []byte) []byte { return r.Allocate(size) }
func (*reused) Free([]byte)                            {}
