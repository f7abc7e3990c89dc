package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// firstOrdinaryUID is where distributions begin to number people.
const firstOrdinaryUID = 1000

// login is a user's ssh connection to this machine. All that is known of it comes from files, so no daemon need run.
type login struct {
	account *user.User
	uid     job.UID
	in      instance.Instance
	setup   Setup
	// operators is the name of their group, as this machine's own file has it.
	operators string
}

// actOnLogin gives an exit status, which is 0 if the login was refused or needs no more doing, as the action has it.
func actOnLogin(action launch.LoginAction, name, sshd, folder string) int {
	l, err := lookUpLogin(name, folder)
	done := false
	if err == nil && action == launch.RefuseLogin {
		done, err = l.refuse()
	} else if err == nil {
		done, err = true, l.joinJob(sshd)
	}
	if err != nil {
		fmt.Println("tessel: this login is in no job:", job.Printable(err.Error()))
	}
	if done && err == nil {
		return 0
	}
	return 1
}

func lookUpLogin(name, folder string) (l *login, err error) {
	l = &login{}
	if l.account, err = user.Lookup(name); err != nil {
		return nil, err
	}
	uid, err := strconv.ParseUint(l.account.Uid, 10, 32)
	if l.uid = job.UID(uid); err != nil || uid == 0 {
		return l, err
	}
	if l.in, err = instance.Find(folder); err != nil {
		return nil, err
	}
	if err := instance.CheckTrust(l.in.Folder); err != nil {
		return nil, err
	}
	if l.setup, err = LoadSetup(l.in); err != nil {
		return nil, err
	}
	config, err := LoadConfig(l.in, l.setup.Config)
	if err != nil { // What is wrong with it is not for every user to read.
		return nil, errors.New("the configuration cannot be read; an operator can see why with `tessel config check`")
	}
	l.operators = config.Operators
	return l, nil
}

// isIn passes over a group that this machine lacks.
func (l *login) isIn(names ...string) (bool, error) {
	own, err := l.account.GroupIds()
	return slices.ContainsFunc(names, func(name string) bool {
		group, err := user.LookupGroup(name)
		return err == nil && slices.Contains(own, group.Gid)
	}), err
}

// job gives nil if the user has none here.
func (l *login) job() *supervisor.Spec {
	var folders []launcher.Folder
	for _, node := range l.setup.Nodes {
		folders = append(folders, launcher.Folder(l.in.NodeFolder(node.Name)))
	}
	return launcher.JobForLogin(folders, l.uid)
}

// joinJob leaves root and operators outside, where a job that ends or runs out of memory cannot cut off a repair.
func (l *login) joinJob(sshd string) error {
	if operates, err := l.isIn(l.operators); l.uid == 0 || operates || err != nil {
		return err
	}
	spec := l.job()
	if spec == nil {
		return nil
	}
	pid, err := strconv.Atoi(sshd)
	if err == nil {
		err = spec.Group.Adopt(inventory.PID(pid))
	}
	if err == nil {
		fmt.Printf("tessel: this login is in job %s, and ends with it\n", spec.Attempt.Job)
	}
	return err
}

// refuse reports true only where it is sure. A machine that has joined knows its operators only from its own file.
func (l *login) refuse() (bool, error) {
	if l.uid < firstOrdinaryUID || len(l.setup.Nodes) == 0 {
		return false, nil
	}
	if _, err := user.LookupGroup(l.operators); err != nil && (l.operators != "" || l.in.Joined()) {
		return false, nil
	}
	if spared, err := l.isIn(l.operators, "sudo", "wheel", "admin"); spared || err != nil || l.job() != nil {
		return false, err
	}
	host, _ := os.Hostname()
	fmt.Printf("tessel: you have no job on %s; start one there, such as with `tessel run --on %s -g 1`, and log in again\n", host, l.setup.Nodes[0].Name)
	return true, nil
}
