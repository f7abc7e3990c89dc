package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tessel-scheduler/tessel/testsuite/postgres"
)

// sharedServer is nil unless TESSEL_TEST_POSTGRES=1, which puts every test that calls open on PostgreSQL.
var sharedServer *postgres.Server

// The seed is fixed. For a longer search: go test -rapid.seed=N -rapid.checks=10000.
func TestMain(m *testing.M) {
	time.Local = berlin // Sums are cached by the controller's days.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		must(0, flag.Set(name, value))
	}
	if postgres.Wanted() {
		sharedServer = must(postgres.Launch())
		defer sharedServer.Close()
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A test sees a lease end only if it asks for that.
const (
	longLease = time.Hour
	noLease   = time.Duration(0)
)

// open gives an empty Store that may take over.
func open(t testing.TB) *Store {
	if sharedServer == nil {
		return openFile(t)
	}
	return lead(t, newDatabase(t))
}

func closing(t testing.TB, s *Store) *Store {
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openFile(t testing.TB) *Store {
	return closing(t, must(Open(t.Context(), filepath.Join(t.TempDir(), "tessel.db"))))
}

func newDatabase(t testing.TB) string {
	if sharedServer == nil {
		t.Skip("needs PostgreSQL; run make test-failover")
	}
	// On a busy machine, connecting may take longer than the usual limit.
	return sharedServer.NewDatabase(t) + "&connect_timeout=60"
}

func standBy(t testing.TB, url string) *Store { return closing(t, must(OpenURL(t.Context(), url))) }

func lead(t testing.TB, url string) *Store {
	t.Helper()
	s := standBy(t, url)
	if !must(s.Claim(t.Context(), longLease)) {
		t.Fatal("the lease is taken")
	}
	return s
}

func (s *Store) file() *sqliteFile {
	f, _ := s.engine.(*sqliteFile)
	return f
}

func (s *Store) server() *postgresDatabase {
	p, _ := s.engine.(*postgresDatabase)
	return p
}

func (s *Store) url() string { return s.server().reader.Config().ConnString() }

func (s *Store) reopen(t testing.TB) *Store {
	if s.file() != nil {
		return closing(t, must(Open(t.Context(), s.file().path)))
	}
	return lead(t, s.url())
}

func (s *Store) backup(to string) error {
	if s.file() != nil {
		return Backup(context.Background(), s.file().path, to)
	}
	return BackupURL(context.Background(), s.url(), to)
}

func (s *Store) version() string {
	if s.file() != nil {
		return s.text("PRAGMA user_version")
	}
	return s.text("SELECT version FROM tessel_format")
}

// skipSyncs is for tests with thousands of commits.
func (s *Store) skipSyncs() {
	if s.file() != nil {
		s.exec("PRAGMA synchronous = OFF")
	} else {
		s.exec("SET synchronous_commit = off")
	}
}

// exec goes round the fence.
func (s *Store) exec(query string, values ...any) {
	if s.file() != nil {
		must(s.file().writer.Exec(query, values...))
		return
	}
	query, values = s.server().translate(statement{query, values})
	must(s.server().writer.Exec(context.Background(), query, values...))
}

// text gives a query's values apart by spaces, and its rows by commas.
func (s *Store) text(query string, values ...any) string {
	var lines []string
	must(0, s.each(context.Background(), func(rows scanner) error {
		var words []string
		for _, value := range must(valuesOf(rows)) {
			words = append(words, wordFor(value))
		}
		lines = append(lines, strings.Join(words, " "))
		return nil
	}, query, values...))
	return strings.Join(lines, ", ")
}

func valuesOf(rows scanner) ([]any, error) {
	switch rows := rows.(type) {
	case *sql.Rows:
		values := make([]any, len(must(rows.Columns())))
		into := make([]any, len(values))
		for i := range values {
			into[i] = &values[i]
		}
		return values, rows.Scan(into...)
	case unescapingScanner:
		if rows, ok := rows.scanner.(pgx.Rows); ok {
			return rows.Values()
		}
	}
	return nil, errors.New("the rows are of no known engine")
}

func wordFor(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return map[bool]string{false: "0", true: "1"}[value]
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case string:
		return unescape(value)
	case driver.Valuer:
		return fmt.Sprint(must(value.Value()))
	default:
		return fmt.Sprint(value)
	}
}

// await polls, since PostgreSQL announces nothing of this kind.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); <-time.After(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
