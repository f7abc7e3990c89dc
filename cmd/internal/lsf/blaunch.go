package lsf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func blaunchCommand(a *cli.App) *cobra.Command {
	return likeLSF(a, &cobra.Command{
		Use: "blaunch [-n] [-z HOSTS | -u FILE | HOST] COMMAND [ARG...]", Short: "Run tasks on a job's hosts, as in LSF",
		Long: `Run tasks on a job's hosts, as in LSF: one for each host that is named, or else
one for each slot. A shell reads the command. The exit status is the highest.

  -z "HOSTS"   -u FILE      the hosts      -n  read no input
  -no-shell    -use-login-shell

Each task has its number, from 1, in LSF_PM_TASKID.`,
		Example: "  blaunch hostname\n  blaunch -z \"$LSB_HOSTS\" ./worker",
	}, func(ctx context.Context, args []string) error {
		given, words, err := OptionsOf("blaunch").Parse(args)
		if err := cmp.Or(err, cli.CheckInsideJob()); err != nil {
			return err
		}
		hosts, words, err := hostsToLaunchOn(given, words)
		if err != nil {
			return err
		}
		if len(words) == 0 {
			return errors.New("there is nothing to run; give a command")
		}
		tasks := make([]attach.Task, len(hosts))
		for i, host := range hosts {
			node, err := cli.EnclosingNode(host)
			if err != nil {
				return err
			}
			tasks[i] = cli.CallersTask(node, throughShell(given, words))
			tasks[i].Set, tasks[i].TakesInput = job.Environment{job.Raw(fmt.Sprint("LSF_PM_TASKID=", i+1))}, !given.Has("n")
		}
		program, _, _ := strings.Cut(words[0], " ")
		code, err := a.RunTasks(ctx, filepath.Base(program), tasks)
		return cmp.Or[error](cli.OwnFailure(err), cli.QuietExit(code))
	})
}

// hostsToLaunchOn also gives the words that are left. The first is a host only if the job has one of that name.
func hostsToLaunchOn(given getopt.Given, words []string) (hosts, rest []string, err error) {
	if given.Has("z") {
		hosts = strings.Fields(given.Last("z"))
	} else if _, notHost := cli.EnclosingNode(append(words, "")[0]); notHost == nil && !given.Has("u") {
		hosts, words = words[:1], words[1:]
	} else if hosts, err = cli.ReadHostFile(cmp.Or(given.Last("u"), os.Getenv("LSB_DJOB_HOSTFILE"))); err != nil {
		return nil, nil, err
	}
	if len(hosts) == 0 {
		return nil, nil, errors.New("the list of hosts is empty; name one, or leave the list out")
	}
	return hosts, words, nil
}

func throughShell(given getopt.Given, words []string) []string {
	switch line := strings.Join(words, " "); {
	case given.Has("no-shell"):
		return words
	case given.Has("use-login-shell"):
		return []string{cli.UsersShell(), "-lc", line}
	default:
		return []string{"/bin/sh", "-c", line}
	}
}
