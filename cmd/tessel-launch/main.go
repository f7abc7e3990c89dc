// Command tessel-launch is the launch helper alone, which starts in a third of the time that tessel does.
// A shim uses it if it finds it beside tessel, and else has tessel play the part. It is also what sshd's PAM lines run.
package main

import (
	"fmt"
	"os"

	"github.com/tessel-scheduler/tessel/enforce/launch"
)

func main() {
	args := append(os.Args[1:], "", "")
	if action := launch.LoginAction(args[0]); action == launch.JoinJob || action == launch.RefuseLogin {
		if !servePAM(action, args[1]) {
			os.Exit(1)
		}
		return
	}
	if len(os.Args) != 2 || os.Args[1] != launch.Argument {
		fmt.Fprintln(os.Stderr, "tessel-launch is run by Tessel's own daemons; the command for people is `tessel`")
		os.Exit(2)
	}
	os.Exit(launch.Help())
}
