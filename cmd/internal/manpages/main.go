// Command manpages writes a man page for each command into a folder, or with --markdown prints the command reference.
// It is apart from tessel, since the generator's start-up would cost every command and every launch a third of a millisecond.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/tessel-scheduler/tessel/cmd/internal/root"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("name the folder for the pages, or give --markdown")
	}
	if os.Args[1] == "--markdown" {
		fmt.Print(markdown(root.Commands()))
		return
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	tree := root.Commands()
	tree.DisableAutoGenTag = true
	keepLayout(tree)
	if err := doc.GenManTree(tree, &doc.GenManHeader{Section: "1", Source: "Tessel", Manual: "Tessel Manual"}, folder); err != nil {
		return err
	}
	for _, name := range slices.Concat(slices.Collect(maps.Values(root.Links()))...) {
		if err := os.WriteFile(filepath.Join(folder, name+".1"), fmt.Appendf(nil, ".so man1/tessel-%s.1\n", name), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// keepLayout has the generator, which reads Markdown, take help text as it stands.
func keepLayout(command *cobra.Command) {
	if command.Long != "" {
		command.Long = "```\n" + command.Long + "\n```"
	}
	for _, child := range command.Commands() {
		keepLayout(child)
	}
}
