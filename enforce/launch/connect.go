package launch

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// RelayName is the name of a process that the job's signals are to pass over.
const RelayName = "tessel-tasks"

// connect returns when the server has closed the connection. It runs as the job's owner, so the server sees who is calling.
func connect(port int) error {
	_ = os.WriteFile("/proc/self/comm", []byte(RelayName), 0) // At worst it gets a signal that is meant for the server.
	fd, err := dial(unix.AF_INET, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
	if err != nil {
		var otherErr error
		if fd, otherErr = dial(unix.AF_INET6, &unix.SockaddrInet6{Port: port, Addr: [16]byte{15: 1}}); otherErr != nil {
			return fmt.Errorf("nothing answers at port %d on the job's node: %w; have the server listen on 127.0.0.1", port, err)
		}
	}
	server := os.NewFile(uintptr(fd), "socket")
	go func() {
		_, _ = io.Copy(server, os.Stdin) // However it ends, no more will come.
		_ = unix.Shutdown(fd, unix.SHUT_WR)
	}()
	_, _ = io.Copy(os.Stdout, server) // A reset is one of the ways in which a connection ends.
	return nil
}

func dial(family int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // It is only for speed.
		err = unix.Connect(fd, address)
	}
	return fd, err
}
