// Package admin has the commands with which operators run a cluster.
package admin

import (
	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
)

// OperateCommands start, stop and maintain an instance.
func OperateCommands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		upCommand(a), downCommand(a), drainCommand(a), resumeCommand(a), reserveCommand(a), configCommand(a), reloadCommand(a),
		doctorCommand(a), selfTestCommand(a), backupCommand(a), storeCommand(a), controllerCommand(a), shimCommand(a), versionCommand(a),
	}
}

// MachineCommands add machines to a cluster and take them out.
func MachineCommands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		tokenCommand(a), joinCommand(a), machinesCommand(a), declareDeadCommand(a), removeCommand(a),
	}
}
