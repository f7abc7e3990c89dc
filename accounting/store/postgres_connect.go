package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// sessionSettings outrank those of the server, the role and the URL.
var sessionSettings = map[string]string{
	"synchronous_commit":            "on",
	"default_transaction_isolation": "read committed",
	"client_encoding":               "UTF8",
	"standard_conforming_strings":   "on",
	"statement_timeout":             "0",
	"lock_timeout":                  "0",
	// This frees the lock of a controller that froze while it was migrating.
	"idle_in_transaction_session_timeout": "3s",
	// Every statement has an index to use. Otherwise a sequential scan that was planned while a table was small would be reused.
	"enable_seqscan": "off",
	"jit":            "off",
}

// errBadURL quotes nothing, since any part of a malformed URL may be the password.
var errBadURL = errors.New("the database's URL is not valid; write it like postgres://USER:PASSWORD@HOST:PORT/NAME?sslmode=verify-full, " +
	"with %40, %2F, %3F, %23 and %25 for any @, /, ?, # and % within a part")

func parseURL(url string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	// Part of a password with an unescaped @, /, ? or # would be parsed as a host or a database, and so appear in errors.
	at := strings.LastIndexByte(rest, '@')
	if scheme != "postgres" && scheme != "postgresql" || strings.ContainsAny(rest[:max(at, 0)], "@/?#") {
		return nil, errBadURL
	}
	config, err := pgxpool.ParseConfig(url)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the database's URL names a file that cannot be read: %w", unread)
	} else if err != nil {
		return nil, errBadURL
	}
	settings := config.ConnConfig
	maps.Copy(settings.RuntimeParams, sessionSettings)
	settings.RuntimeParams["application_name"] = cmp.Or(settings.RuntimeParams["application_name"], "tessel")
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, 2*time.Second)
	settings.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	// A pool opens only what it needs, but a connection that has timed out keeps its place for a while.
	config.MaxConns, config.PingTimeout = 6, time.Second
	return config, nil
}

// newPostgresDatabase does not connect yet.
func newPostgresDatabase(ctx context.Context, url string) (*postgresDatabase, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	settings := config.ConnConfig
	p := &postgresDatabase{
		name:   fmt.Sprintf("the database %s at %s", cmp.Or(settings.Database, settings.User), net.JoinHostPort(settings.Host, strconv.Itoa(int(settings.Port)))),
		holder: holderID(rand.Text()),
	}
	for _, pool := range []**pgxpool.Pool{&p.reader, &p.writer, &p.lease} {
		if *pool, err = pgxpool.NewWithConfig(ctx, config.Copy()); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// oneLineError shortens a failure to connect, which has a line for each address, with and without TLS.
type oneLineError struct{ error }

func (e oneLineError) Unwrap() error { return e.error }

func (e oneLineError) Error() string {
	text := e.error.Error()
	if failure, ok := errors.AsType[*pgconn.ConnectError](e.error); ok {
		text = failure.Unwrap().Error()
	}
	return strings.Join(slices.Compact(strings.Split(text, "\n")), "; ")
}
