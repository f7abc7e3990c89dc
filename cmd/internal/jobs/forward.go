package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func forwardCommand(a *cli.App) *cobra.Command {
	return a.WithAction(&cobra.Command{
		Use: "forward ID [[LOCAL:]REMOTE]", Short: "Reach a port of your job, such as a notebook's, from this machine", Args: cobra.RangeArgs(1, 2),
		Long: `Reach a port of your job, such as a notebook's, from this machine.

This command prints a localhost address that leads to the port REMOTE in the
job, or by default to the job's $TESSEL_PORT. Only your own processes can
connect. The command waits for the job to start, and runs until the job ends.
Give 0 as LOCAL to use any free local port.`,
		Example: `  tessel submit -g 1 -- sh -c 'jupyter lab --no-browser --port $TESSEL_PORT'
  tessel forward 12
  tessel forward 12 8000:6006`,
	}, cli.Interruptible(func(ctx context.Context, args []string) error {
		id, err := job.ParseID(args[0])
		if err != nil {
			return cli.UsageError{Cause: err}
		}
		f := &forwarder{App: a}
		if len(args) > 1 {
			if err := f.parsePorts(args[1]); err != nil {
				return err
			}
		}
		return f.run(ctx, id)
	}))
}

type forwarder struct {
	*cli.App
	// remote is 0 for the job's own, and local is nil unless it was named.
	remote job.Port
	local  *job.Port
}

func (f *forwarder) parsePorts(text string) error {
	local, remote, both := strings.Cut(text, ":")
	from, fromErr := strconv.ParseUint(local, 10, 16)
	to, toErr := strconv.ParseUint(map[bool]string{false: local, true: remote}[both], 10, 16)
	if fromErr != nil || toErr != nil || to == 0 {
		return cli.Usagef("%.40q is not a port or a LOCAL:REMOTE pair of ports; write it like 6006 or 8000:6006", text)
	}
	if f.remote = job.Port(to); both {
		f.local = new(job.Port(from))
	}
	return nil
}

func (f *forwarder) run(ctx context.Context, id job.ID) error {
	j, err := f.awaitStart(ctx, id)
	if err != nil {
		return err
	}
	listener, err := f.listen(cmp.Or(f.remote, j.Last().Port), j.Last().Parts[0].Node)
	if err != nil {
		return err
	}
	defer listener.Close()
	fmt.Printf("http://%s/\n", listener.Addr())
	if cli.IsTerminal(os.Stderr) {
		cli.Say("That leads to port %d of job %s, on %s. Ctrl-C ends it, and leaves the job alone.", cmp.Or(f.remote, j.Last().Port), j.ID, j.Last().Parts[0].Node)
	}
	target := attach.Target{Client: sync.OnceValue(f.Client), Attempt: job.AttemptID{Job: j.ID}}
	go f.serve(ctx, listener, target)
	ended, err := f.Client().Wait(ctx, []job.ID{j.ID})
	if err == nil {
		f.Complain(fmt.Sprintf("job %s ended: %s", j.ID, ended[0].Reason.Text))
	}
	return err
}

func (f *forwarder) awaitStart(ctx context.Context, id job.ID) (*job.View, error) {
	const every = 250 * time.Millisecond
	client, say := f.Client(), sync.OnceFunc(func() { cli.Say("Waiting for job %s to start.", id) })
	for {
		switch j, err := client.Job(ctx, id); {
		case err != nil:
			return nil, err
		case int(j.Owner.UID) != os.Getuid():
			return nil, cli.Usagef("job %s belongs to %s; only its owner may reach its ports", id, j.Owner.Name)
		case j.Members != nil:
			return nil, cli.Usagef("job %s is an array; name a member, such as %s", id, j.MemberID(0).Word())
		case j.State.Ended():
			return nil, cli.Usagef("job %s has ended: %s", id, j.Reason.Text)
		case j.State == job.Running:
			return j, nil
		case j.State.Waiting():
			say()
		}
		time.Sleep(every)
	}
}

// listen takes the remote port's own number if it can, so that the links which a server prints work as they are.
func (f *forwarder) listen(remote job.Port, node inventory.NodeName) (*net.TCPListener, error) {
	at := func(port job.Port) (*net.TCPListener, error) {
		return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	}
	if f.local != nil {
		listener, err := at(*f.local)
		if err != nil {
			return nil, fmt.Errorf("%w; name another local port, or 0 for any", err)
		}
		return listener, nil
	}
	// A server that has yet to open its port must find that free, if its node is this machine.
	if _, err := os.Stat(f.Instance.NodeFolder(node)); !errors.Is(err, fs.ErrNotExist) {
		return at(0)
	}
	if listener, err := at(remote); err == nil {
		return listener, nil
	}
	return at(0)
}

func (f *forwarder) serve(ctx context.Context, listener *net.TCPListener, target attach.Target) {
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Out of descriptors, perhaps.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			defer conn.Close()
			if !isOwnConnection(conn) {
				f.Complain("refused a connection from another user")
			} else if err := target.Forward(ctx, conn, f.remote); err != nil && ctx.Err() == nil {
				f.Complain(err.Error())
			}
		}()
	}
}

// isOwnConnection asks the kernel whose socket is at the other end. One that no process has any more is nobody's.
func isOwnConnection(conn *net.TCPConn) bool {
	from, _ := conn.RemoteAddr().(*net.TCPAddr)
	to, _ := conn.LocalAddr().(*net.TCPAddr)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	ofIPv4, _ := proc.NetTCP()  //nolint:staticcheck // Netlink is quicker, which one connection does not need. What cannot be read shows no owner.
	ofIPv6, _ := proc.NetTCP6() //nolint:staticcheck // The same.
	for _, socket := range append(ofIPv4, ofIPv6...) {
		if socket.LocalAddr.Equal(from.IP) && int(socket.LocalPort) == from.Port && socket.RemAddr.Equal(to.IP) && int(socket.RemPort) == to.Port {
			return socket.Inode != 0 && int(socket.UID) == os.Getuid()
		}
	}
	return false
}
