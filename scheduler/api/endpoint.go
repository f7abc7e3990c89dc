// Package api is the client of a Tessel controller. The schema is under proto/.
package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

var (
	// ErrUnreachable means that no controller answered, or that it went away in mid-call.
	ErrUnreachable = errors.New("the controller is not reachable")
	// ErrRefused means that the controller understood the request and would not do it.
	ErrRefused = errors.New("refused")
	// ErrNotFound is a refusal of an id or a name that nothing has.
	ErrNotFound = fmt.Errorf("%w: not found", ErrRefused)
	// ErrNoLink means that no controller could be reached over the network, so nothing was sent.
	ErrNoLink = errors.Join(ErrUnreachable, errNotListening)

	errNotListening = errors.New("nothing listens on the socket")
)

// Endpoint is where a controller listens.
type Endpoint struct {
	Socket string
	// Trusted are the users who may be running it, beside root and the caller. Nothing is sent to another.
	Trusted []job.UID
	// Uplink, if set, is used in place of the socket.
	Uplink *Uplink
}

// UnsentHeader marks a gateway's error as one that came before any of the request reached a controller.
const UnsentHeader = "Tessel-Unsent"

// NodeAwayHeader marks an error as that of a job's node, while the controller is well.
const NodeAwayHeader = "Tessel-Node-Away"

// ErrNodeAway comes with ErrUnreachable, since a client waits for a node as it does for the controller.
var ErrNodeAway = errors.New("the job's node is not connected")

// baseURL is only for form: the transport always dials the socket.
const baseURL = "http://tessel"

// On a socket or a local network, compression would only cost time.
func clientOptions() connect.ClientOption { return connect.WithAcceptCompression("gzip", nil, nil) }

// Dialer opens a connection, whatever network and address it is given.
type Dialer = func(context.Context, string, string) (net.Conn, error)

func newHTTPClient(duplex bool, dial Dialer) *http.Client {
	return &http.Client{Transport: NewTransport(duplex, dial)}
}

// NewTransport speaks HTTP/2 if streams must go both ways. HTTP/1.1 is quicker for one call.
func NewTransport(duplex bool, dial Dialer) *http.Transport {
	transport := &http.Transport{DialContext: dial, DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!duplex)
	transport.Protocols.SetUnencryptedHTTP2(duplex)
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 4 * time.Second, PingTimeout: 6 * time.Second}
	return transport
}

func (e Endpoint) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if e.Uplink != nil {
		return e.Uplink.Dial(ctx)
	}
	conn, err := socket.Dial(e.Socket)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fault{fmt.Sprintf("you may not open %s; the instance is another user's, or is under a private folder", e.Socket), ErrRefused}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotListening, err)
	}
	peer, err := socket.PeerOf(conn)
	if err == nil && peer.UID != 0 && int(peer.UID) != os.Geteuid() && !slices.Contains(e.Trusted, peer.UID) {
		err = fault{fmt.Sprintf("%s is served by uid %d, who is neither you nor root, so nothing was sent; "+
			"run as that user, or use another --dir", e.Socket, peer.UID), ErrRefused}
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// fault is an error with a plain text and a kind.
type fault struct {
	text string
	kind error
}

func (f fault) Error() string { return f.text }
func (f fault) Unwrap() error { return f.kind }

// plain turns a transport's error into one for users.
func plain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if local, ok := errors.AsType[fault](err); ok {
		return local
	}
	remote, ok := errors.AsType[*connect.Error](err)
	switch {
	case errors.Is(err, errNotListening):
		return fault{ErrUnreachable.Error(), errors.Join(ErrUnreachable, errNotListening)}
	case !ok:
		return err
	case !connect.IsWireError(err) && strings.Contains(remote.Message(), "invalid UTF-8"):
		return fault{"one of the values is not text in UTF-8; type it again, or convert it with iconv", ErrRefused}
	case remote.Meta().Get(UnsentHeader) != "":
		return fault{"this machine cannot reach the controller: " + remote.Message() + "; `tessel doctor` tries the link", ErrNoLink}
	case remote.Meta().Get(NodeAwayHeader) != "":
		return fault{remote.Message() + "; `tessel nodes` shows its state", errors.Join(ErrUnreachable, ErrNodeAway)}
	case !connect.IsWireError(err) && remote.Code() != connect.CodeResourceExhausted || remote.Code() == connect.CodeUnavailable:
		return fault{"the connection to the controller was lost: " + remote.Message(), ErrUnreachable}
	case remote.Code() == connect.CodeNotFound:
		return fault{remote.Message(), ErrNotFound}
	case remote.Code() == connect.CodeInvalidArgument || remote.Code() == connect.CodePermissionDenied:
		return fault{remote.Message(), ErrRefused}
	default:
		return errors.New(remote.Message())
	}
}
