package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Plain files stand in for the kernel's, since few machines offer this controller.
func TestDeviceMemoryControllerIsEnabledDownToTheJobs(t *testing.T) {
	base := t.TempDir()
	levels := []string{"", "tessel-x", "tessel-x/node-n", "tessel-x/node-n/jobs"}
	files := map[string]string{"cgroup.controllers": "hugetlb dmem\n"}
	for _, level := range levels {
		files[filepath.Join(level, "cgroup.subtree_control")] = ""
	}
	for name, text := range files {
		path := filepath.Join(base, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	tree := &Tree{Unified: Place{base, "/tessel-x/node-n"}}
	tree.Delegate()
	if err := tree.OpenJobs(nil); err != nil {
		t.Fatal(err)
	}
	for _, level := range levels {
		if text, _ := os.ReadFile(filepath.Join(base, level, "cgroup.subtree_control")); string(text) != "+dmem" {
			t.Errorf("%q was given %q", level, text)
		}
	}
}
