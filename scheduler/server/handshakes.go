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

// add registers a connection. The caller must call over once the handshake has ended.
func (p *pendingHandshakes) add(host string, conn net.Conn) (over func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	oldest, fromHost := 0, 0
	for i, one := range slices.Backward(p.all) {
		if one.host == host {
			fromHost++
			if fromHost == maxHandshakesPerHost {
				oldest = i
			}
		}
	}
	if fromHost >= maxHandshakesPerHost || len(p.all) >= maxHandshakes {
		_ = p.all[oldest].conn.Close()
		p.all = slices.Delete(p.all, oldest, oldest+1)
	}
	added := &handshake{host, conn}
	p.all = append(p.all, added)
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.all = slices.DeleteFunc(p.all, func(one *handshake) bool { return one == added })
	}
}
