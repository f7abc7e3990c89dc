package launcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// temporaryName cannot be guessed, and is short enough to hold a socket.
func temporaryName(prefix string, start *link.Start) string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("%s.%s.%.10s", prefix, start.Attempt.Job.Word(), rand.Text()))
}

// scratchFor names a TMPDIR for the dialects whose scripts count on having their own, and may empty it.
func scratchFor(start *link.Start) string {
	if !dialect.HasScratchFolder(&start.Request) {
		return ""
	}
	return temporaryName("tessel", start)
}

func makeScratch(spec *supervisor.Spec) error {
	_ = makeFolderFor(spec.Owner, spec.MPSFolder) // CUDA needs no such folder unless the job starts MPS.
	return makeFolderFor(spec.Owner, spec.Scratch)
}

func makeFolderFor(owner job.User, path string) error {
	if path == "" {
		return nil
	}
	err := os.Mkdir(path, 0o700)
	if err == nil && os.Geteuid() == 0 {
		err = os.Lchown(path, int(owner.UID), int(owner.GID))
	}
	return err
}

func removeScratch(spec *supervisor.Spec) error {
	return errors.Join(removeFolderOf(spec.Owner, spec.Scratch), removeFolderOf(spec.Owner, spec.MPSFolder))
}

// removeFolderOf acts as the job's owner, who chose what is in the folder, unless it is empty.
func removeFolderOf(owner job.User, path string) error {
	if path == "" {
		return nil
	}
	if err := unix.Rmdir(path); err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute) // The owner could pause rm, so it needs a time limit.
	defer cancel()
	remove := exec.CommandContext(ctx, "/bin/sh", "-c", `rm -rf -- "$1" 2>/dev/null || { chmod -R u+rwX -- "$1"; rm -rf -- "$1"; }`, "sh", path)
	remove.Env, remove.Dir = []string{"PATH=/usr/bin:/bin"}, "/"
	if os.Geteuid() == 0 {
		remove.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(owner.UID), Gid: process.NoGroup}}
	}
	remove.WaitDelay = time.Second
	if stderr, err := remove.CombinedOutput(); err != nil {
		return errors.Join(err, fmt.Errorf("%.200s", stderr))
	}
	return nil
}
