package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Enter joins the cgroups, and proves the fence by an open that must be denied. The caller must be locked to its thread.
func (f *Fence) Enter() error {
	if err := f.join(); err != nil {
		return fmt.Errorf("cannot join the job's cgroup: %w", err)
	}
	if f.Canary == "" {
		return nil
	}
	if _, err := unix.Open(f.Canary, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); !errors.Is(err, unix.EPERM) {
		return fmt.Errorf("the fence cannot be proved: opening %s inside it should be denied, but gave: %v", f.Canary, err) //nolint:errorlint // It may be nil.
	}
	return nil
}

// join moves only this thread on v1, which avoids a lock that can take the kernel many milliseconds.
func (f *Fence) join() error {
	lists := f.Threads
	if f.Processes != "" {
		members, _ := os.ReadFile(f.Processes) // The write says what is wrong.
		if !slices.Contains(strings.Fields(string(members)), strconv.Itoa(os.Getpid())) {
			lists = append([]string{f.Processes}, lists...)
		}
	}
	for _, path := range lists {
		list, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = list.WriteString("0")
		if err := errors.Join(err, list.Close()); err != nil {
			return err
		}
	}
	return nil
}
