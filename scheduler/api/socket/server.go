package socket

import (
	"context"
	"log"
	"net"
	"net/http"
	"time"
)

// HeaderTimeout is how long a client may take over a handshake, or over a request's headers.
const HeaderTimeout = 10 * time.Second

// NewServer speaks HTTP/1.1 and HTTP/2 on connections that are local, or already encrypted.
func NewServer(handler http.Handler, identify func(context.Context, net.Conn) context.Context, errorLog *log.Logger) *http.Server {
	server := &http.Server{
		Handler: handler, ConnContext: identify, Protocols: new(http.Protocols), ErrorLog: errorLog,
		ReadHeaderTimeout: HeaderTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: 1 << 16,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}
