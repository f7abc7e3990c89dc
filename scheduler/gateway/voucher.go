package gateway

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net"
	"os/user"
	"strconv"
	"sync"

	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
)

// Header carries a Voucher. The controller believes it only from an enrolled machine.
const Header = "Tessel-Caller"

// Voucher is the identity of a caller, as asserted by the machine that the caller is on.
type Voucher struct {
	socket.Peer
	// Name is empty for a uid that the machine's directory does not know.
	Name string
}

func (v Voucher) String() string {
	text, _ := json.Marshal(v) // It is all numbers and text.
	return base64.RawURLEncoding.EncodeToString(text)
}

// ParseVoucher reads the header.
func ParseVoucher(header string) (voucher Voucher, err error) {
	text, err := base64.RawURLEncoding.DecodeString(header)
	if err != nil {
		return voucher, err
	}
	err = json.Unmarshal(text, &voucher)
	return voucher, err
}

type voucherKey struct{}

// withVoucher looks the user up once for a connection, and not in the loop that accepts them.
func withVoucher(ctx context.Context, conn net.Conn) context.Context {
	known, _ := conn.(*socket.Conn)
	return context.WithValue(ctx, voucherKey{}, sync.OnceValue(func() Voucher {
		voucher := Voucher{Peer: known.Peer}
		if account, err := user.LookupId(strconv.FormatUint(uint64(voucher.UID), 10)); err == nil {
			voucher.Name = account.Username
		}
		return voucher
	}))
}

func voucherOf(ctx context.Context) Voucher {
	lookUp, _ := ctx.Value(voucherKey{}).(func() Voucher)
	return lookUp()
}
