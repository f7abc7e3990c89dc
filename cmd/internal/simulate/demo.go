package simulate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/admin"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/jobs"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func demoCommand(a *cli.App, commands func() *cobra.Command) *cobra.Command {
	return a.WithAction(&cobra.Command{Use: "demo", Short: "Watch sample jobs on a throwaway simulated cluster",
		Example: "  tessel demo", Args: cobra.NoArgs},
		cli.Interruptible(func(ctx context.Context, _ []string) (err error) {
			// A reader that goes away, such as head, must not end this before it has cleaned up.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			folder, err := os.MkdirTemp("", "tessel-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(folder)
			if a.Instance, err = instance.Find(folder); err != nil {
				return err
			}
			defer func() {
				down := daemon.Down{Instance: a.Instance, Cancel: true, Confirm: func(int) bool { return true }, Waiting: func([]job.ID) {}}
				err = errors.Join(err, down.Run(context.WithoutCancel(ctx)))
			}()
			if err := startDemo(ctx, a); err != nil {
				return err
			}
			if jobs.CanTakeOverTerminal() {
				return showDemo(ctx, a)
			}
			return printDemo(ctx, a, commands)
		}))
}

func startDemo(ctx context.Context, a *cli.App) error {
	nodes, err := admin.ParseNodes(demoNodes, false)
	if err != nil {
		return err
	}
	if a.Instance, err = a.Instance.Prepare(); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(a.Instance.Path("tessel.toml"), []byte(demoConfig), 0o644), storeHistory(ctx, a.Instance, nodes, time.Now())); err != nil {
		return err
	}
	up := daemon.Up{Instance: a.Instance, Setup: daemon.Setup{Nodes: nodes}, Tethered: true, Owners: demoOwners()}
	_, err = up.Run(ctx)
	if cannot, ok := errors.AsType[daemon.FenceError](err); ok {
		up.Advisory, up.Started = strings.TrimPrefix(cannot.Text, fence.ErrCannotFence.Error()+": "), nil
		_, err = up.Run(ctx)
	}
	return err
}

// submitSample returns once the job is as the demo means to show it, so that each run shows the same.
func submitSample(ctx context.Context, a *cli.App, s sample, rounds int, round time.Duration) (job.ID, error) {
	program, err := os.Executable()
	if err != nil {
		return job.ID{}, err
	}
	client := api.NewClient(a.Instance.Endpoint())
	id, err := client.Submit(ctx, &api.Submission{
		Request: s.request, Files: job.Files{Folder: job.Raw(a.Instance.Folder)},
		Program: job.Program{
			Command: cli.CallersCommand(s.args(rounds, round)), Script: []byte(demoScript),
			Env: job.Texts[job.Raw]([]string{instance.Variable + "=" + a.Instance.Folder, "PATH=" + os.Getenv("PATH"), "PROGRAM=" + program}),
		},
	})
	for settled := false; !settled && err == nil; time.Sleep(2 * time.Millisecond) {
		var j *job.View
		j, err = client.Job(ctx, id)
		settled = slices.Index(job.States(), j.State) >= slices.Index(job.States(), s.state) && (j.State != job.Queued || !j.ExpectedStart.IsZero())
	}
	return id, err
}

func submitSamples(ctx context.Context, a *cli.App, rounds int, round time.Duration) (ids []job.ID, err error) {
	for _, s := range samples() {
		id, err := submitSample(ctx, a, s, rounds, round)
		ids = append(ids, id)
		if err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// showDemo has the frames come again and again, so that there is always a preemption to see.
func showDemo(ctx context.Context, a *cli.App) error {
	const round, between = 6 * time.Second, 25 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := submitSamples(ctx, a, 10_000, round); err != nil {
		return err
	}
	options := jobs.TopOptions(a, false)
	maintenance := &job.SetAsideRequest{Nodes: []string{"small"}, From: time.Now().Add(45 * time.Minute), For: 30 * time.Minute, Reason: "new driver"}
	if _, _, err := options.Client.SetAside(ctx, maintenance); err != nil {
		return err
	}
	go func() {
		for pause := 2 * time.Second; ctx.Err() == nil; pause = between {
			time.Sleep(pause)
			if id, err := submitSample(ctx, a, frames(), 1, round); err == nil {
				_, _ = options.Client.Wait(ctx, []job.ID{id}) // It fails only as the demo ends.
			}
		}
	}()
	options.Greeting = "Simulated GPUs, a made-up past. Try 1 to 7, and t on the job named pretrain."
	return jobs.RunTop(ctx, options)
}

func printDemo(ctx context.Context, a *cli.App, commands func() *cobra.Command) error {
	ids, err := submitSamples(ctx, a, 10_000, 2*time.Second)
	if err != nil {
		return err
	}
	array, err := submitSample(ctx, a, frames(), 1, 200*time.Millisecond)
	if err != nil {
		return err
	}
	fmt.Printf("%d simulated nodes are up with a made-up day of history, and have been given %d real jobs.\n", len(demoNodes), len(ids)+1)
	idOf := func(name string) string {
		return ids[slices.IndexFunc(samples(), func(s sample) bool { return s.request.Name == name })].String()
	}
	if err := showCommands(ctx, a, commands, "nodes", "queue", "why "+idOf("sweep"), "logs "+idOf("too-big")); err != nil {
		return err
	}
	if _, err := a.Client().Wait(ctx, []job.ID{array}); err != nil {
		return err
	}
	if err := showCommands(ctx, a, commands, "queue --since 30s", "report --by model"); err != nil {
		return err
	}
	fmt.Println("\nThat was a throwaway cluster. For one that stays: tessel up --simulate n=4xT4")
	return nil
}

// showCommands runs the real commands, as a user would type them.
func showCommands(ctx context.Context, a *cli.App, commands func() *cobra.Command, lines ...string) error {
	for _, line := range lines {
		fmt.Printf("\n$ tessel %s\n", line)
		command := commands()
		command.SetArgs(append(strings.Fields(line), "--dir", a.Instance.Folder))
		if err := command.ExecuteContext(ctx); err != nil {
			return err
		}
	}
	return nil
}
