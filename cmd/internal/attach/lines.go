package attach

import (
	"bytes"
	"io"
	"sync"
)

// maxLineBytes bounds what is held back. A longer line is cut in two.
const maxLineBytes = 1 << 20

// LineWriter passes on only whole lines, so that those of several writers to one file never mix.
type LineWriter struct {
	To io.Writer
	// Label begins each line.
	Label string
	// Writing is shared by all writers to the file, since a pipe splits long writes.
	Writing *sync.Mutex

	buffered []byte
}

func (w *LineWriter) Write(data []byte) (int, error) {
	w.buffered = append(w.buffered, data...)
	if bytes.IndexByte(data, '\n') < 0 {
		if len(w.buffered) < maxLineBytes {
			return len(data), nil
		}
		w.buffered = append(w.buffered, '\n')
	}
	end := bytes.LastIndexByte(w.buffered, '\n') + 1
	var out []byte
	for line := range bytes.Lines(w.buffered[:end]) {
		out = append(append(out, w.Label...), line...)
	}
	w.buffered = append(w.buffered[:0], w.buffered[end:]...)
	w.Writing.Lock()
	defer w.Writing.Unlock()
	_, err := w.To.Write(out)
	return len(data), err
}

// Flush ends a last line that has no end.
func (w *LineWriter) Flush() (err error) {
	if len(w.buffered) > 0 {
		_, err = w.Write([]byte{'\n'})
	}
	return err
}
