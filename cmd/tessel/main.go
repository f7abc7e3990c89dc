// Command tessel is a GPU scheduler: its CLI, its daemons and their helpers.
package main

import (
	"fmt"
	"os"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/root"
)

func main() {
	helper, err := daemon.RunHelper(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if !helper {
		os.Exit(root.Main(os.Args[0], os.Args[1:]))
	}
}
