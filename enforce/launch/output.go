package launch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// readerTimeout is how long output to a named pipe waits for something to read it.
const readerTimeout = 10 * time.Second

func (o *Output) redirect() error {
	if err := redirectInput(string(o.Stdin)); err != nil {
		return fmt.Errorf("cannot open the input file %s: %w", o.Stdin, err)
	}
	if err := redirect(unix.Stdout, string(o.Stdout), o.AppendStdout); err != nil {
		return err
	}
	if bytes.Equal(o.Stderr, o.Stdout) {
		return os.NewSyscallError("dup3", unix.Dup3(unix.Stdout, unix.Stderr, 0))
	}
	return redirect(unix.Stderr, string(o.Stderr), o.AppendStderr)
}

// redirectInput takes only a file, since a named pipe could hold up the launch for good.
func redirectInput(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, errors.New("it is not a plain file; redirect the input in the script"))
	}
	return unix.Dup3(int(file.Fd()), unix.Stdin, 0)
}

func redirect(stream int, path string, keep bool) error {
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND | unix.O_NOCTTY | unix.O_CLOEXEC
	if !keep {
		flags |= unix.O_TRUNC
	}
	fd, err := openOutput(path, flags)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			fd, err = openOutput(path, flags)
		}
	}
	if err == nil {
		err = unix.Dup3(fd, stream, 0)
	}
	if err != nil {
		return fmt.Errorf("cannot open the output file %s: %w", path, err)
	}
	return nil
}

func openOutput(path string, flags int) (int, error) {
	var status unix.Stat_t
	if unix.Stat(path, &status) == nil && status.Mode&unix.S_IFMT == unix.S_IFIFO {
		return openPipe(path, flags)
	}
	for {
		if fd, err := unix.Open(path, flags, 0o666); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func openPipe(path string, flags int) (int, error) {
	for deadline := time.Now().Add(readerTimeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if fd, err := unix.Open(path, flags|unix.O_NONBLOCK, 0o666); !errors.Is(err, unix.ENXIO) {
			return fd, cmp.Or(err, unix.SetNonblock(fd, false))
		}
	}
	return -1, fmt.Errorf("it is a named pipe, and nothing opened it for reading within %s; start its reader first, or name a file", readerTimeout)
}

// write leaves alone a file that has the line already, and anything that is no plain file.
func (l *LastLine) write() error {
	if info, err := os.Stat(string(l.Path)); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := os.OpenFile(string(l.Path), os.O_RDWR|os.O_APPEND|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	tail := make([]byte, min(info.Size(), int64(len(l.Text))))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil || string(tail) == l.Text {
		return err
	}
	text := l.Text
	if len(tail) > 0 && !bytes.HasSuffix(tail, []byte("\n")) {
		text = "\n" + text
	}
	_, err = file.WriteString(text)
	return err
}
