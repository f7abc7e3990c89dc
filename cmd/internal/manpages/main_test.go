package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/root"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
)

func TestEveryCommandHasAnExampleAndAPage(t *testing.T) {
	folder := t.TempDir()
	if err := write(folder); err != nil {
		t.Fatal(err)
	}
	page := func(name string) string {
		text, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Error(err)
		}
		return string(text)
	}
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if command.Hidden {
			return
		}
		// One that only groups others has their examples.
		if text := page(strings.ReplaceAll(command.CommandPath(), " ", "-") + ".1"); !command.HasSubCommands() &&
			(!strings.Contains(command.Example, command.Name()) || !strings.Contains(text, ".SH EXAMPLE")) {
			t.Errorf("%s has no example", command.CommandPath())
		}
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(root.Commands())
	for _, name := range pbs.Dialect.Commands {
		if target := strings.TrimSpace(strings.TrimPrefix(page(name+".1"), ".so man1/")); !strings.Contains(page(target), name) {
			t.Errorf("the page of %s leads to %s", name, target)
		}
	}
}

func TestCommandReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/commands.md")
	if err != nil || string(page) != markdown(root.Commands()) {
		t.Error("docs/reference/commands.md is out of date; run `make reference`.", err)
	}
}
