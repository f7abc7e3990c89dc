package root

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// source gives words to complete, each with a description after a tab.
type source func(ctx context.Context, client *api.Client) ([]string, error)

const completionTimeout = 2 * time.Second

// completing offers nothing if the controller is away or slow, and completes the last item of a list.
func completing(a *cli.App, words source) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
		defer cancel()
		in, err := instance.Find(a.Folder)
		var all []string
		if err == nil {
			all, _ = words(ctx, api.NewClient(in.Endpoint()))
		}
		before := typed[:strings.LastIndex(typed, ",")+1]
		for _, word := range all {
			word = before + word
			if strings.HasPrefix(word, typed) && !slices.Contains(offers, word) {
				offers = append(offers, word)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// jobsIn gives the newest of the caller's jobs, or for root of everyone's. With no states, those that have ended come last.
func jobsIn(states ...job.State) source {
	const most = 200
	return func(ctx context.Context, client *api.Client) (words []string, err error) {
		selector := &job.Selector{Mine: os.Getuid() != 0, States: states}
		selector.Members = len(states) > 0 && !slices.ContainsFunc(states, func(s job.State) bool { return !s.Placed() })
		if len(states) == 0 {
			selector.Ended = true
		}
		jobs, err := client.Jobs(ctx, selector)
		if err != nil && selector.Ended { // A long history takes too long.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), completionTimeout)
			defer cancel()
			selector.Ended = false
			jobs, err = client.Jobs(ctx, selector)
		}
		for _, j := range slices.Backward(jobs[max(len(jobs)-most, 0):]) {
			words = append(words, fmt.Sprintf("%s\t%s, %s", j.ID.Word(), job.Printable(j.Request.Name), j.State))
		}
		return words, err
	}
}

func ofNodes(words func(*link.NodeView) []string) source {
	return func(ctx context.Context, client *api.Client) (all []string, err error) {
		nodes, err := client.Nodes(ctx)
		for i := range nodes {
			all = append(all, words(&nodes[i])...)
		}
		return all, err
	}
}

func nodeNames(n *link.NodeView) []string { return []string{string(n.Name)} }

func modelNames(n *link.NodeView) (words []string) {
	for _, gpu := range n.Hardware.GPUs {
		words = append(words, job.Printable(gpu.Model), strings.ToLower(job.Printable(gpu.Model)))
	}
	return words
}

func profileNames(n *link.NodeView) (words []string) {
	for _, gpu := range n.Hardware.GPUs {
		if gpu.MIG == nil {
			continue
		}
		for _, instance := range gpu.MIG.Instances {
			words = append(words, string(instance.Profile))
		}
		for i := 0; i < len(gpu.MIG.Profiles) && gpu.MIG.Dynamic; i++ {
			words = append(words, string(gpu.MIG.Profiles[i].Name))
		}
	}
	return words
}

func queueNames(ctx context.Context, client *api.Client) (words []string, err error) {
	queues, err := client.Queues(ctx)
	for _, q := range queues {
		words = append(words, string(q.Name))
	}
	return words, err
}

func policyKeys(ctx context.Context, client *api.Client) (words []string, err error) {
	settings, err := client.Settings(ctx)
	for _, setting := range settings {
		words = append(words, job.Printable(setting.Key)+"\tnow "+job.Printable(setting.Value))
	}
	return words, err
}

func fixed[T ~string](words ...T) source {
	return func(context.Context, *api.Client) ([]string, error) { return job.Texts[string](words), nil }
}

func firstThen(first, rest cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return first(command, args, typed)
		}
		return rest(command, args, typed)
	}
}

// addCompletions goes by names, so that a flag completes alike wherever it stands.
func addCompletions(a *cli.App, command *cobra.Command) {
	live, waiting := jobsIn(job.Held, job.Queued, job.Starting, job.Running, job.Stopping), jobsIn(job.Held, job.Queued)
	path := strings.Join(strings.Fields(command.CommandPath())[1:], "/")
	for names, words := range map[string]source{
		"show status logs events requeue qrerun qstat": jobsIn(), "queue wait cancel edit priority why qdel qalter": live,
		"hold move qhold": waiting, "release qrls": jobsIn(job.Held), "signal exec qsig": jobsIn(job.Running),
		"nodes drain resume pbsnodes": ofNodes(nodeNames), "policy/set policy/unset": policyKeys,
	} {
		if slices.Contains(strings.Fields(names), path) {
			command.ValidArgsFunction = completing(a, words)
		}
	}
	switch path {
	case "exec":
		command.ValidArgsFunction = firstThen(command.ValidArgsFunction, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	case "qmove":
		command.ValidArgsFunction = firstThen(completing(a, queueNames), completing(a, waiting))
	}
	for names, words := range map[string]source{
		"model": ofNodes(modelNames), "on not-on node": ofNodes(nodeNames), "mig": ofNodes(profileNames), "queue partition set-queue": queueNames,
		"after after-any after-failure after-each before": live, "state": fixed(job.States()...), "isolation": fixed("hard", "any"),
	} {
		for name := range strings.FieldsSeq(names) {
			if command.Flags().Lookup(name) != nil {
				_ = command.RegisterFlagCompletionFunc(name, completing(a, words)) // The flag is there, and has none yet.
			}
		}
	}
	for _, child := range command.Commands() {
		addCompletions(a, child)
	}
}
