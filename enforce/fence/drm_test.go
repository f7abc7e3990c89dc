package fence

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

func TestDRMNodesAreFoundWithoutAskingTheDriver(t *testing.T) {
	root := devfs.Root(t.TempDir())
	card, node := root.Path("proc/driver/nvidia/gpus/0000:3b:00.0"), root.Path("sys/bus/pci/devices/0000:3b:00.0/drm/renderD129")
	// A pipe with no writer stands for a driver that does not answer.
	if err := errors.Join(os.MkdirAll(card, 0o755), syscall.Mkfifo(card+"/information", 0o644),
		os.MkdirAll(node, 0o755), os.WriteFile(node+"/dev", []byte("226:129\n"), 0o644)); err != nil {
		t.Fatal(err)
	}
	found := make(chan []devfs.Number, 1)
	go func() { found <- drmNumbers(root) }()
	select {
	case numbers := <-found:
		if !slices.Equal(numbers, []devfs.Number{{Major: 226, Minor: 129}}) {
			t.Error(numbers)
		}
	case <-time.After(time.Minute):
		t.Error("it waits for the driver")
	}
}
