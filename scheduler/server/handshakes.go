package server

import (
	"net"
	"slices"
	"sync"
)

const maxHandshakesPerHost, maxHandshakes = 256, 4096

// pendingHandshakes are the connections that have yet to finish a handshake, oldest first. When there are too many the
// oldest goes, so idle ones cannot keep a real machine out.
type pendingHandshakes struct {
	mutex sync.Mutex
	all   []*handshake
}

type handshake struct {
	host string
	conn net.Conn
}

// add gives what to call once the handshake is over.
func (s *pendingHandshakes) add(host string, conn net.Conn) (over func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	oldest, fromHost := 0, 0
	for i, one := range slices.Backward(s.all) {
		if one.host == host {
			fromHost++
			if fromHost == maxHandshakesPerHost {
				oldest = i
			}
		}
	}
	if fromHost >= maxHandshakesPerHost || len(s.all) >= maxHandshakes {
		_ = s.all[oldest].conn.Close()
		s.all = slices.Delete(s.all, oldest, oldest+1)
	}
	added := &handshake{host, conn}
	s.all = append(s.all, added)
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.all = slices.DeleteFunc(s.all, func(one *handshake) bool { return one == added })
	}
}
