// Package ports finds ports for the servers that tests start.
package ports

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

// These lie below the ports that the kernel hands out and those that jobs claim, so one stays free until its server binds it.
const first, count = 2000, 8000

var given atomic.Int64

// Free gives a port that nothing listens on, and that this process has not been given before.
func Free() int {
	const mostForOneProcess = 100
	for range count {
		port := first + (os.Getpid()*mostForOneProcess+int(given.Add(1)))%count
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && listener.Close() == nil {
			return port
		}
	}
	panic("no port is free on loopback")
}
