package launcher

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// ReadOutput copies a job's output through a helper that runs as the job's owner. The path is the
// user's own, so root never opens it.
func (l *Launcher) ReadOutput(ctx context.Context, order *link.ReadOutput, to io.Writer, finish <-chan struct{}) error {
	var stderr bytes.Buffer
	helper := process.Self(process.ReadOutput)
	helper.Stdout, helper.Stderr = to, &stderr
	in, err := helper.StdinPipe()
	if err != nil {
		return err
	}
	if err := helper.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = json.NewEncoder(in).Encode(order) // If the helper has died, Wait says so.
		select {
		case <-finish:
			_ = in.Close()
		case <-ctx.Done():
		}
		<-ctx.Done()
		_ = helper.Process.Kill()
	}()
	if err := helper.Wait(); err == nil || stderr.Len() == 0 {
		return err
	}
	return errors.New(strings.TrimSpace(stderr.String()))
}

const followEvery = 100 * time.Millisecond

// CopyOutput is the helper that ReadOutput starts. When following, it returns once in is closed and the file is copied to its end.
func CopyOutput(in io.Reader, out io.Writer) error {
	var order link.ReadOutput
	if err := json.NewDecoder(in).Decode(&order); err != nil {
		return err
	}
	if err := process.Become(order.Owner); err != nil {
		return err
	}
	// Not blocking, in case it is a pipe.
	file, err := os.OpenFile(string(order.Path), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return fmt.Errorf("cannot read the job's output: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return errors.Join(err, fmt.Errorf("the job's output went to %s, which is not a file that keeps it", order.Path))
	}
	if !hasBefore(file, order.Offset, order.Preceding) {
		order.Offset = 0
	}
	if order.Offset < 0 {
		order.Offset = max(info.Size()+order.Offset, 0)
	} else if order.Tail >= 0 {
		err = seekTail(file, info.Size(), order.Tail)
	}
	offset, seekErr := file.Seek(order.Offset, io.SeekCurrent)
	if err := errors.Join(err, seekErr, binary.Write(out, binary.BigEndian, offset)); err != nil {
		return err
	}
	finish := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, in)
		close(finish)
	}()
	for last := !order.Follow; ; {
		if _, err := io.Copy(out, file); err != nil || last {
			return err
		}
		select {
		case <-finish:
			last = true
		case <-time.After(followEvery):
		}
	}
}

func hasBefore(file *os.File, offset int64, preceding []byte) bool {
	found := make([]byte, len(preceding))
	_, err := file.ReadAt(found, offset-int64(len(found)))
	return len(preceding) == 0 || err == nil && bytes.Equal(found, preceding)
}

// seekTail reads backwards, so it is as quick on a huge file as on a small one.
func seekTail(file *os.File, size int64, lines int) error {
	block := make([]byte, 1<<16)
	// The last byte ends the last line, whether or not it is a newline.
	start := size
	for end := size - 1; lines > 0; {
		start = max(end-int64(len(block)), 0)
		part := block[:max(end-start, 0)]
		if _, err := file.ReadAt(part, start); err != nil {
			return err
		}
		for i := len(part); lines > 0; lines-- {
			i = bytes.LastIndexByte(part[:i], '\n')
			if i < 0 {
				break
			}
			if lines == 1 {
				start += int64(i) + 1
			}
		}
		end = start
		if start == 0 {
			break
		}
	}
	_, err := file.Seek(start, io.SeekStart)
	return err
}
