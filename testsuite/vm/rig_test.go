package vm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	modeOption = "rig.mode="
	patience   = 4 * time.Minute

	// node has less memory than the guest, as a real one keeps some from its jobs.
	node       = "n=4xT4,mem=512M"
	controller = "tessel-controller"
	shim       = "tessel-shim@n"
	jobsUnit   = "tessel-jobs"
	devices    = "/var/lib/tessel/sim/n/dev/"

	// probe says for each card whether a fence denies it, in the order of their minors.
	probe = `for n in 0 1 2 3; do case $( (: <` + devices + `nvidia$n) 2>&1) in *permitted*) printf D;; *address*) printf A;; *) printf '?';; esac; done; echo`
)

// guestMode is empty anywhere but in the guest.
func guestMode() string {
	line, _ := os.ReadFile("/proc/cmdline")
	for option := range strings.FieldsSeq(string(line)) {
		if mode, is := strings.CutPrefix(option, modeOption); is {
			return mode
		}
	}
	return ""
}

// shell runs commands as one user, from their home.
type shell struct {
	*testing.T
	user string
}

func (s shell) as(name string) shell { return shell{s.T, name} }

// try gives both streams, with each run of white space as one space.
func (s shell) try(script string, args ...string) (string, error) {
	account, err := user.Lookup(s.user)
	if err != nil {
		return "", err
	}
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", append([]string{"-ec", "cd; " + script, "sh"}, args...)...)
	command.Env, command.WaitDelay = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=" + account.HomeDir}, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	out, err := command.CombinedOutput()
	return strings.Join(strings.Fields(string(out)), " "), err
}

func (s shell) run(script string, args ...string) string {
	s.Helper()
	out, err := s.try(script, args...)
	if err != nil {
		s.Fatalf("%s: %v: %s", script, err, out)
	}
	return out
}

func (s shell) has(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%q is not in: %s", part, text)
		}
	}
}

func (s shell) says(script string, parts ...string) {
	s.Helper()
	s.has(s.run(script), parts...)
}

func (s shell) fails(script string, parts ...string) {
	s.Helper()
	out, err := s.try(script)
	if !errors.As(err, new(*exec.ExitError)) {
		s.Fatalf("%s did not fail: %v: %s", script, err, out)
	}
	s.has(out, parts...)
}

func (s shell) equal(got, want string) {
	s.Helper()
	if got != want {
		s.Fatalf("got %q, want %q", got, want)
	}
}

func (s shell) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			s.Fatalf("not within %s: %s", patience, what)
		}
	}
}

func (s shell) eventually(script, want string) {
	s.Helper()
	s.until(fmt.Sprintf("%s gives %q", script, want), func() bool {
		out, _ := s.try(script)
		return strings.Contains(out, want)
	})
}

func (s shell) submit(flags, script string) string {
	s.Helper()
	return s.run("tessel submit "+flags+` -- sh -c "$1"`, script)
}

// output runs a job to its end.
func (s shell) output(flags, script string) string {
	s.Helper()
	return s.run("id=$(tessel submit "+flags+` -- sh -c "$1"); tessel wait $id >/dev/null 2>&1 || tessel show $id; tessel logs $id`, script)
}

type jobView struct {
	State  string
	Reason struct{ Code string }
}

func (s shell) show(id string) (job jobView) {
	s.Helper()
	if err := json.Unmarshal([]byte(s.run("tessel show --json "+id)), &job); err != nil {
		s.Fatal(err)
	}
	return job
}

func (s shell) pid(unit string) string { return s.run("systemctl show --value -p MainPID " + unit) }

func (s shell) configure(text string) { s.run(`echo "$1" >/etc/tessel/tessel.toml`, text) }

// overSSH runs a script in a real login of the first user.
func (s shell) overSSH(script string) string {
	s.Helper()
	return s.run(`systemctl start ssh; ssh -q -i /root/login-key -o StrictHostKeyChecking=no first@127.0.0.1 "$1"`, script)
}

// probeJob is a job with one GPU that runs each line that it is sent, to show that it lives and what it can do.
type probeJob struct{ id, owner, pipe string }

func (s shell) startProbeJob(name string) probeJob {
	s.Helper()
	w := probeJob{owner: s.user, pipe: name}
	s.run("mkfifo " + name + ".in " + name + ".out")
	w.id = s.submit("-g 1 --mem 200M", fmt.Sprintf(`while line=$(cat %s.in); do eval "$line" >%[1]s.out 2>&1; done`, name))
	s.checkFenced(w)
	return w
}

func (s shell) ask(w probeJob, script string) string {
	s.Helper()
	return s.as(w.owner).run(fmt.Sprintf(`printf %%s "$1" >%s.in; cat %[1]s.out`, w.pipe), script)
}

func (s shell) checkFenced(w probeJob) {
	s.Helper()
	if got := s.ask(w, probe); strings.Count(got, "A") != 1 || strings.Count(got, "D") != 3 {
		s.Fatalf("job %s should open one card of four: %s", w.id, got)
	}
}

// finish has the job exit, and checks that the shim and the controller of the moment learn of it.
func (s shell) finish(w probeJob) {
	s.Helper()
	s.ask(w, "exit 0")
	s.run("tessel wait " + w.id)
}
