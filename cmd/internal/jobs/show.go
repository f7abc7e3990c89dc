package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/hindsight"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/submit"
)

func showCommand(a *cli.App) *cobra.Command {
	var id job.ID
	var ofScript, ofEnv bool
	command := a.WithJSON(&cobra.Command{
		Use: "show ID", Short: "Show everything about a job", Args: cli.OneID(&id),
		Example: "  tessel show 12\n  tessel show 14_3 --json\n  tessel show 12 --script >job.sh",
	}, func(ctx context.Context, _ []string) error {
		if ofScript || ofEnv {
			return showSubmitted(ctx, a, id, ofScript)
		}
		client := a.Client()
		j, err := jobWithSteps(ctx, client, id)
		if err != nil {
			return err
		}
		findings, err := findingsOn(ctx, client, j)
		if err != nil {
			return err
		}
		if a.JSON {
			return render.JSON(os.Stdout, a.Screen().ShownJSON(j, findings))
		}
		a.Screen().Job(j, findings)
		return nil
	})
	command.Flags().BoolVar(&ofScript, "script", false, "print only its script, or its command, as it was submitted")
	command.Flags().BoolVar(&ofEnv, "env", false, "print only the environment that the job was submitted with")
	command.MarkFlagsMutuallyExclusive("script", "env")
	return command
}

func showSubmitted(ctx context.Context, a *cli.App, id job.ID, ofScript bool) error {
	s, err := a.Client().Submitted(ctx, id)
	if err != nil {
		return err
	}
	if a.JSON {
		return render.JSON(os.Stdout, render.SubmittedOf(&s.Program, ofScript))
	}
	text := render.Variables(s.Program.Env)
	if ofScript {
		text = render.ScriptOrCommand(&s.Program)
	}
	if cli.IsTerminal(os.Stdout) {
		text = render.SafeLines(text)
	}
	_, err = os.Stdout.WriteString(text)
	return err
}

func jobWithSteps(ctx context.Context, client *api.Client, id job.ID) (*job.View, error) {
	j, err := client.Job(ctx, id)
	if err != nil || !j.HasRun() || j.Members != nil {
		return j, err
	}
	j.Steps = []job.Step{}
	return j, client.EachJob(ctx, &job.Selector{IDs: []job.ID{j.ID}, Ended: true, Records: true, Detail: job.Detail{Steps: true}}, func(listed *job.View) error {
		j.Steps = append(j.Steps, listed.Steps...)
		return nil
	})
}

func findingsOn(ctx context.Context, client *api.Client, j *job.View) (f *render.Findings, err error) {
	f = &render.Findings{}
	if f.Summary, err = client.Summary(ctx, j.ID); err != nil {
		return nil, err
	}
	if j.Members != nil || j.State == job.Succeeded {
		f.Advice = hindsight.Advise(&j.Job, f.Summary)
	}
	failed := j
	if j.Members != nil && j.Members.Failed > 0 {
		if err := client.Lines(ctx, &job.Selector{IDs: []job.ID{j.ID}, Members: true, States: []job.State{job.Failed}}, f.Failures.Add); err != nil {
			return nil, err
		}
		if typical, found := f.Failures.Typical(); found {
			failed, err = client.Job(ctx, typical)
		}
	}
	// Only its owner and operators are given its folder.
	if err == nil && failed.State == job.Failed && failed.Members == nil && failed.Files.Folder != "" {
		f.Diagnosed, f.Diagnosis = failed.ID, diagnose(ctx, client, failed)
	}
	return f, err
}

// diagnose makes do with what it can learn soon, since the job's node may be away.
func diagnose(ctx context.Context, client *api.Client, j *job.View) *hindsight.Diagnosis {
	const patience, logBytes = 3 * time.Second, 32 << 10
	var log bytes.Buffer
	if j.Reason.Code == job.ReasonExit && hasOwnLog(j) {
		soon, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		query := api.OutputQuery{Job: j.ID, Stderr: true, Node: j.Last().Parts[0].Node, LastBytes: logBytes}
		if j.Request.EachNode {
			query.Node = j.Last().Blamed()
		}
		query.NotBefore = j.Last().LogStartOn(query.Node)
		if client.Output(soon, query, &log) != nil {
			return nil
		}
	}
	var sizes []inventory.Bytes
	nodes, _ := client.Nodes(ctx) // Without them, no larger GPU is named.
	for _, node := range nodes {
		for _, gpu := range node.Hardware.GPUs {
			if len(node.Hardware.GPUs) >= j.Request.Devices() {
				sizes = append(sizes, gpu.Memory)
			}
		}
	}
	d := hindsight.Diagnose(j, log.String(), sizes)
	if d != nil && len(d.Flags) > 0 {
		if err := tryChange(ctx, client, j, d.Flags); errors.Is(err, api.ErrRefused) {
			d.Text, d.Flags = fmt.Sprintf("%s It cannot have %s, since %v.", d.Text, strings.Join(d.Flags, " "), err), nil
		}
	}
	return d
}

// hasOwnLog is false for a member whose file may end with what another printed.
func hasOwnLog(j *job.View) bool {
	name := filepath.Base(filepath.Dir(string(j.Files.Stderr))) + "/" + filepath.Base(string(j.Files.Stderr))
	return !j.ID.Member || strings.Contains(name, fmt.Sprint(j.ID.Index)) || j.Alias != 0 && strings.Contains(name, fmt.Sprint(j.Alias)) ||
		len(j.Parameters) > 0 && !slices.ContainsFunc(j.Parameters, func(p job.Parameter) bool { return !strings.Contains(name, p.Value) })
}

// tryChange asks whether the site would take a job with some flags added.
func tryChange(ctx context.Context, client *api.Client, j *job.View, words []string) error {
	flags, again := submit.NewFlags(), &api.Submission{Request: j.Request}
	err := flags.Set.Parse(words)
	if err == nil {
		_, err = submit.Again(again, flags, nil)
	}
	if err == nil {
		if again.Request.Routed {
			again.Request.Queue = ""
		}
		_, err = client.DryRun(ctx, &again.Request)
	}
	return err
}
