// Package simulate has the commands that need no real GPU.
package simulate

import (
	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
)

// Commands takes a way to make the whole command line, on which the demo runs some commands.
func Commands(a *cli.App, root func() *cobra.Command) []*cobra.Command {
	return []*cobra.Command{demoCommand(a, root), simCommand(a), replayCommand(a)}
}
