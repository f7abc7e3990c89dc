package main

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/launch"
)

// pam_exec runs a program as root with variables that the user may have chosen, such as LD_PRELOAD. This one is static, so none of
// them can load code into it, and tessel gets none.

// loginTimeout keeps a hung disk or directory from holding up a login.
const loginTimeout = 10 * time.Second

// pamItem takes the last variable of a name, since pam_exec puts its own after the user's.
func pamItem(name string) (value string) {
	environment, _ := os.ReadFile("/proc/self/environ") // Without it, no login is touched.
	for variable := range strings.SplitSeq(string(environment), "\x00") {
		if text, found := strings.CutPrefix(variable, name+"="); found {
			value = text
		}
	}
	return value
}

// servePAM reports whether tessel did as it was asked. An instance other than the system's is named by its folder.
func servePAM(action launch.LoginAction, folder string) bool {
	phase := map[launch.LoginAction]string{launch.JoinJob: "open_session", launch.RefuseLogin: "account"}[action]
	if pamItem("PAM_SERVICE") != "sshd" || pamItem("PAM_TYPE") != phase {
		return action == launch.JoinJob
	}
	self, err := os.Executable()
	if err != nil {
		return false
	}
	// With a pipe of its own, a child that cannot be killed does not hold PAM's open.
	said, says, err := os.Pipe()
	if err != nil {
		return false
	}
	args := []string{"tessel", launch.LoginArgument, string(action), pamItem("PAM_USER"), strconv.Itoa(os.Getppid()), folder}
	child, err := os.StartProcess(filepath.Join(filepath.Dir(self), "tessel"), args, &os.ProcAttr{Dir: "/", Env: []string{}, Files: []*os.File{os.Stdin, says, says}})
	if err != nil || says.Close() != nil {
		return false
	}
	time.AfterFunc(loginTimeout, func() {
		_ = child.Kill() // It may have just ended.
		os.Exit(1)
	})
	_, _ = io.Copy(os.Stdout, said) // It is only a message.
	state, err := child.Wait()
	return err == nil && state.Success()
}
