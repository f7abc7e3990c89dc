package launcher

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

func TestPickCores(t *testing.T) {
	// Two sockets of four cores, where CPU n and n+8 are threads of one core. Only the second has GPUs.
	siblings := func(core inventory.Core) inventory.Cores { return inventory.Cores{core % 8, core%8 + 8} }
	second, _ := inventory.ParseCores("4-7,12-15")
	for _, c := range []struct {
		count int
		free  string
		near  inventory.Cores
		want  string
	}{
		{4, "0-15", second, "4-5,12-13"}, {2, "0-15", nil, "0,8"}, {3, "0-3,7,15", second, "0,7,15"}, {3, "0-1", second, ""},
	} {
		free, _ := inventory.ParseCores(c.free)
		if got := pickCores(c.count, free, c.near, second, siblings).String(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTail(t *testing.T) {
	long := strings.Repeat("x", 1<<16-1) + "\n"
	for _, text := range []string{"", "\n", "a", "a\nb\nc", "a\n\nc\n", "\n\n\n", long + long + "end\n", "a\n" + long + long} {
		path := filepath.Join(t.TempDir(), "out")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		lines := slices.Collect(strings.Lines(text))
		for count := range 5 {
			file, _ := os.Open(path)
			err := seekTail(file, int64(len(text)), count)
			got, _ := io.ReadAll(file)
			_ = file.Close()
			if err != nil || string(got) != strings.Join(lines[max(len(lines)-count, 0):], "") {
				t.Errorf("the last %d lines of %.20q: got %d bytes, %v", count, text, len(got), err)
			}
		}
	}
}

func TestOneNodeAtATimeClaimsACard(t *testing.T) {
	root := devfs.Root(t.TempDir())
	first, second := New(Options{Root: root, Folder: "/first"}), New(Options{Root: root, Folder: "/other"})
	claim, err := first.claim("GPU-1")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := second.claim("GPU-1"); err == nil || !strings.Contains(err.Error(), "/first") {
		t.Errorf("a second claim gave %v", err)
	}
	_ = claim.Close()
	if _, err := second.claim("GPU-1"); err != nil {
		t.Error(err)
	}
}
