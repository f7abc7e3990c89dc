package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

// cluster is an instance in a temporary folder, as one user sees it.
type cluster struct {
	t               testing.TB
	root, dir, work string
	env             []string
	// flags are up's, and wrapper is a command line that the commands which start daemons are run under.
	flags, wrapper []string
	user           *syscall.Credential
	// lifetime is how long a command may run, if not the usual.
	lifetime time.Duration
}

var (
	nobody = &syscall.Credential{Uid: 65534, Gid: 65534}
	// stranger is in no directory.
	stranger = &syscall.Credential{Uid: 54321, Gid: 54321}
)

// prepare starts nothing. At the test's end the instance must go down and leave nothing behind.
func prepare(t testing.TB, nodes ...string) *cluster {
	t.Helper()
	if test, isTest := t.(*testing.T); isTest {
		test.Parallel()
	}
	root := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "tessel-test"))))
	c := &cluster{t: t, root: root, dir: filepath.Join(root, "t"), work: filepath.Join(root, "work")}
	check(t, os.Mkdir(c.work, 0o755))
	for _, shared := range []string{root, c.work} {
		check(t, os.Chmod(shared, fs.ModeSticky|0o777))
	}
	c.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC", "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	for _, node := range nodes {
		c.flags = append(c.flags, "--simulate", node)
	}
	t.Cleanup(func() { check(t, os.RemoveAll(root)) })
	return c
}

func start(t testing.TB, nodes ...string) *cluster {
	t.Helper()
	c := prepare(t, nodes...)
	c.start()
	return c
}

func (c *cluster) start() string {
	c.t.Helper()
	c.t.Cleanup(func() {
		c.ok("down", "--cancel")
		c.checkNothingLeft()
	})
	return c.up()
}

func (c *cluster) up() string {
	c.t.Helper()
	result := c.run(append([]string{"up"}, c.flags...)...)
	if result.status != 0 {
		c.t.Fatalf("up: %+v", result)
	}
	return result.said()
}

// rootless makes the instance an ordinary user's, whoever runs the tests.
func (c *cluster) rootless() *cluster {
	if os.Geteuid() == 0 {
		c.user = nobody
	}
	return c
}

func (c *cluster) as(user *syscall.Credential) *cluster {
	other := *c
	other.user = user
	return &other
}

func (c *cluster) configure(text string) {
	path := filepath.Join(c.root, "tessel.toml")
	check(c.t, os.WriteFile(path, []byte(text), 0o644))
	c.flags = append(c.flags, "--config", path)
}

func (c *cluster) checkNothingLeft() {
	c.t.Helper()
	for _, path := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(c.dir)) {
			c.t.Errorf("a process is left: %q", line)
		}
	}
	if groups := c.cgroups(); len(groups) > 0 {
		c.t.Errorf("cgroups are left: %v", groups)
	}
}

func (c *cluster) cgroups() (found []string) {
	name := fmt.Sprintf("tessel-%.5x", sha256.Sum256([]byte(c.dir)))
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			found = append(found, path)
		}
		return nil
	})
	return found
}

type result struct {
	stdout, stderr string
	status         int
}

// said undoes the wrapping of messages.
func (r result) said() string { return strings.Join(strings.Fields(r.stderr), " ") }

func (c *cluster) command(args ...string) *exec.Cmd {
	line := append([]string{filepath.Join(bin, "tessel")}, args...)
	if slices.Contains([]string{"up", "down", "demo", "join"}, args[0]) {
		line = slices.Concat(c.wrapper, line)
	}
	return c.program(line...)
}

func (c *cluster) program(line ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.lifetime, 2*patience))
	c.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Dir, command.Env = c.work, append(slices.Clip(c.env), "TESSEL_DIR="+c.dir)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: c.user}
	return command
}

// background runs shell text outside any job, until the test's end, and gives its pid.
func (c *cluster) background(shell string) int {
	command := c.program("sh", "-c", shell)
	check(c.t, command.Start())
	c.t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	return command.Process.Pid
}

func finish(command *exec.Cmd) result {
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		panic(err)
	}
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func (c *cluster) run(args ...string) result { return finish(c.command(args...)) }

func (c *cluster) ok(args ...string) string {
	c.t.Helper()
	result := c.run(args...)
	if result.status != 0 {
		c.t.Fatalf("%.200q: %+v", args, result)
	}
	return result.stdout
}

// succeeds runs any program, and gives what it printed.
func (c *cluster) succeeds(line ...string) string {
	c.t.Helper()
	result := finish(c.program(line...))
	if result.status != 0 {
		c.t.Fatalf("%.500q: %+v", line, result)
	}
	return result.stdout
}

func (c *cluster) shell(text string) string {
	c.t.Helper()
	return c.succeeds("bash", "-ec", text)
}

// withCommandsOf puts another scheduler's commands first in PATH, ahead of any real ones.
func (c *cluster) withCommandsOf(flag string) *cluster {
	links := filepath.Join(c.root, "links")
	c.ok("links", flag, links)
	c.env[0] = strings.Replace(c.env[0], "PATH=", "PATH="+links+":", 1)
	return c
}

// fails checks a command's status, and that its message has some parts.
func (c *cluster) fails(status int, args []string, parts ...string) {
	c.t.Helper()
	result := c.run(args...)
	if result.status != status {
		c.t.Errorf("%.200q: want status %d, got %+v", args, status, result)
	}
	contains(c.t, result.said(), parts...)
}

var words = strings.Fields

func (c *cluster) submit(flags, shell string) string {
	c.t.Helper()
	return strings.TrimSpace(c.ok(slices.Concat([]string{"submit"}, words(flags), []string{"--", "sh", "-c", shell})...))
}

// output runs a job to its end, and gives what it printed.
func (c *cluster) output(flags, shell string) string {
	c.t.Helper()
	id := c.submit(flags, shell)
	c.ok("wait", id)
	return c.ok("logs", id)
}

// ownLines takes Tessel's lines out of a job's output.
func ownLines(output string) string {
	return regexp.MustCompile(`(?m)^tessel: .*\n`).ReplaceAllString(output, "")
}

// gate is shell text that waits for open, or for the test's end.
func gate(name string) string {
	return fmt.Sprintf(`while [ ! -e %s ] && [ -d "$PWD" ]; do sleep 0.02; done`, name)
}

func (c *cluster) open(name string) { c.write(name, "") }

func (c *cluster) write(name, text string) {
	check(c.t, os.WriteFile(filepath.Join(c.work, name), []byte(text), 0o644))
}

func (c *cluster) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(c.work, name))
	return string(text)
}

// await gives a file's text once it holds a whole line.
func (c *cluster) await(name string) string {
	c.t.Helper()
	until(c.t, name+" is written", func() bool { return strings.HasSuffix(c.read(name), "\n") })
	return strings.TrimSpace(c.read(name))
}

func (c *cluster) pid(daemon string) int {
	return must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(c.dir, "run", daemon+".pid")))))))
}

// journal gives what a daemon has logged, in all of its runs.
func (c *cluster) journal(daemon string) string {
	return string(must(os.ReadFile(filepath.Join(c.dir, "logs", daemon+".log"))))
}

func alive(pid int) bool { return process.Alive(inventory.PID(pid)) }

func (c *cluster) kill(pid int) {
	c.t.Helper()
	check(c.t, syscall.Kill(pid, syscall.SIGKILL))
	until(c.t, "the process is gone", func() bool { return !alive(pid) })
}

func (c *cluster) crash(daemons ...string) {
	c.t.Helper()
	for _, daemon := range daemons {
		c.kill(c.pid(daemon))
	}
}

// mount puts a small filesystem on a new folder, until the test's end.
func (c *cluster) mount(folder string, flags uintptr, options string) {
	check(c.t, os.Mkdir(folder, 0o755))
	check(c.t, syscall.Mount("tmpfs", folder, "tmpfs", flags, "mode=755,"+options))
	c.t.Cleanup(func() { check(c.t, syscall.Unmount(folder, syscall.MNT_DETACH)) })
}

// withMounts runs the daemons in a mount namespace of their own, changed by some shell text.
func (c *cluster) withMounts(shell string) {
	c.wrapper = []string{"unshare", "--mount", "sh", "-ec", shell + `; exec "$@"`, "sh"}
}
