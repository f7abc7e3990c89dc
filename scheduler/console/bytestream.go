package console

import (
	"io"
	"slices"
)

// ByteStream reads and writes the data of a channel's frames. It ends at KindExit.
type ByteStream struct {
	Channel *Channel
	// Kind is that of the frames that it writes.
	Kind   Kind
	unread []byte
}

func (s *ByteStream) Read(into []byte) (int, error) {
	for len(s.unread) == 0 {
		f, ok := s.Channel.Receive()
		if !ok || f.Kind == KindExit {
			return 0, io.EOF
		}
		s.unread = f.Data
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *ByteStream) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, MaxData) {
		if !s.Channel.Send(Frame{s.Kind, slices.Clone(part)}) {
			return 0, ErrClosed
		}
	}
	return len(data), nil
}
