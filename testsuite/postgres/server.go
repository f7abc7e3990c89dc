// Package postgres runs a throwaway PostgreSQL server for tests, in a temporary folder and on loopback.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tessel-scheduler/tessel/testsuite/ports"
)

// nobody runs the server for root, which PostgreSQL refuses.
const nobody = 65534

// Server is one cluster of databases. It keeps its port and its data from one start to the next.
type Server struct {
	folder, programs, password string
	port                       int
	databases                  atomic.Int64
	process                    *os.Process
	exited                     chan struct{}
	frozen                     []int
}

// Wanted reports whether tests are to use PostgreSQL.
func Wanted() bool { return os.Getenv("TESSEL_TEST_POSTGRES") == "1" }

// New starts a server that lasts as long as the test. It skips the test unless PostgreSQL is wanted.
func New(t testing.TB) *Server {
	t.Helper()
	if !Wanted() {
		t.Skip("needs PostgreSQL; run make test-failover")
	}
	s, err := Launch()
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// Launch starts a server that many tests share, and that the caller closes.
func Launch() (s *Server, err error) {
	s = &Server{password: rand.Text()}
	if s.programs, err = findPrograms(); err != nil {
		return nil, err
	}
	// Another user could not enter the folder of a test.
	if s.folder, err = os.MkdirTemp("", "tessel-postgres-"); err != nil {
		return nil, err
	}
	if err := s.initialise(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for range 3 { // Another process may take the port first.
		s.port = ports.Free()
		if err = s.start(); err == nil {
			return s, nil
		}
	}
	return nil, errors.Join(err, s.Close())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func findPrograms() (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		return "", fmt.Errorf("%w; install PostgreSQL's server (Debian: postgresql)", err)
	}
	return filepath.Dir(path), nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.programs, program), append([]string{"-D", "data"}, args...)...)
	command.Dir, command.Env = s.folder, []string{"LC_ALL=C"}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return command
}

// initialise sorts text as a language does, so that a test notices what depends on the order of bytes.
func (s *Server) initialise() error {
	passwordFile := filepath.Join(s.folder, "password")
	err := os.WriteFile(passwordFile, []byte(s.password), 0o600)
	if err == nil && os.Geteuid() == 0 {
		err = errors.Join(os.Chown(passwordFile, nobody, nobody), os.Chown(s.folder, nobody, nobody))
	}
	if err != nil {
		return err
	}
	output, err := s.command("initdb", "--no-sync", "--username=postgres", "--auth=scram-sha-256", "--pwfile=password",
		"--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en-US").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

// start makes commits asynchronous by default, so that Stop loses those of a client that does not ask for more.
func (s *Server) start() error {
	log, err := os.Create(filepath.Join(s.folder, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := s.command("postgres", "-h", "127.0.0.1", "-p", fmt.Sprint(s.port), "-k", "",
		"-c", "synchronous_commit=off", "-c", "dynamic_shared_memory_type=mmap")
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait() // The log says why.
		close(exited)
	}()
	for deadline := time.After(patience); s.run("SELECT") != nil; {
		select {
		case <-time.After(pollEvery):
			continue
		case <-exited:
		case <-deadline:
		}
		s.Stop()
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start:\n%s", text)
	}
	return nil
}

// Stop ends the server as a crash would, without a checkpoint.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Signal(syscall.SIGQUIT) // It may have ended by itself.
		s.Thaw()
		<-s.exited
		s.process = nil
	}
}

// Start follows Stop, and returns once the server answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	check(t, s.start())
}

// Close stops the server and deletes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.folder)
}

func (s *Server) url(user, database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable", user, s.password, s.port, database)
}

func (s *Server) run(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url("postgres", "postgres")+"&synchronous_commit=on")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// NewDatabase gives the URL of an empty database. It has the password of its owner, who is no superuser.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("tessel", s.databases.Add(1))
	check(t, s.run(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, s.password)))
	check(t, s.run(fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", name)))
	return s.url(name, name)
}
