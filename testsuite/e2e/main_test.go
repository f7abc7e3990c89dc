package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// bin is a folder that every user can read, with the binary and the fake drivers.
var bin string

var skipped struct {
	sync.Mutex
	tests []string
}

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == askerArgument {
		ask(os.Args[2], os.Args[3])
		return
	}
	os.Exit(run(m))
}

func run(m *testing.M) int {
	syscall.Umask(0o022)
	// Commands would inherit an ignored signal, as under nohup, but not a caught one.
	for _, which := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(which) {
			signal.Notify(make(chan os.Signal, 1), which)
		}
	}
	var err error
	if bin, err = os.MkdirTemp("", "tessel-bin"); err == nil {
		defer os.RemoveAll(bin)
		err = build()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	status := m.Run()
	if len(skipped.tests) > 0 {
		fmt.Printf("SKIPPED %d tests:\n  %s\n", len(skipped.tests), strings.Join(skipped.tests, "\n  "))
	}
	return status
}

// TESSEL_TEST_BUILD=-race puts the daemons under the race detector, which is too slow for every run.
func build() error {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml").Output()
	if err != nil {
		return err
	}
	lines := [][]string{append(append([]string{"go", "build", "-o", bin}, strings.Fields(os.Getenv("TESSEL_TEST_BUILD"))...), "../../cmd/tessel", "../../cmd/tessel-launch")}
	lines = append(lines, []string{filepath.Join(bin, "tessel"), "links", bin})
	libcuda := filepath.Join(bin, "libcuda.so.1")
	lines = append(lines, []string{"cc", "-shared", "-fPIC", "-O2", "-I", "../../inventory/cuda", "-o", libcuda, "testdata/fake_cuda.c", "-ldl"})
	for _, driver := range []string{"OLD", "NEW", "WORKING", "NOT_LOADED", "MISMATCH", "BROKEN"} {
		lines = append(lines, []string{"mkdir", filepath.Join(bin, driver)}, []string{
			"cc", "-shared", "-fPIC", "-w", "-D" + driver, "-I", filepath.Join(strings.TrimSpace(string(module)), "pkg/nvml"),
			"-o", filepath.Join(bin, driver, "libnvidia-ml.so.1"), "testdata/fake_nvml.c", "-ldl",
		}, []string{"cp", libcuda, filepath.Join(bin, driver)})
	}
	for _, line := range lines {
		if out, err := exec.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", line, err, out)
		}
	}
	return os.Chmod(bin, 0o755)
}

func skip(t testing.TB, why string) {
	t.Helper()
	skipped.Lock()
	skipped.tests = append(skipped.tests, t.Name()+": "+why)
	skipped.Unlock()
	t.Skip(why)
}

func needRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() == 0 {
		return
	}
	if os.Getenv("TESSEL_TEST_REQUIRE_ROOT") != "" {
		t.Fatal("needs root, and skipping is not allowed here")
	}
	skip(t, "needs root")
}

const patience = 60 * time.Second

func until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within %s: %s", patience, what)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}
