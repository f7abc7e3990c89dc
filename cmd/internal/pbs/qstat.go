package pbs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/pbsout"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

type qstat struct {
	*cli.App
	options
	client *api.Client
	now    time.Time
	// status is that of the last operand that could not be shown.
	status int
}

func qstatCommand(a *cli.App) *cobra.Command {
	return likePBS(a, &cobra.Command{
		Use: "qstat [options] [ID... | QUEUE...]", Short: "Show jobs, queues or the server, as in PBS",
		Long: `Show jobs, queues or the server, as in PBS.

  -f           every attribute        -F json|dsv  in that format
  -x           add finished jobs      -H           only finished jobs
  -t           add arrays' members    -J           only arrays; -p how much is done
  -u USERS     only theirs            -r, -i       only running, or only waiting
  -a           with resources         -n, -s, -T   and hosts, comments, expected starts
  -w           cut no name            -1           all on one line
  -Q, -q       queues                 -B           the server`,
		Example: "  qstat -u $USER\n  qstat -x -f -F json 12 13\n  qstat -t '14[]'",
	}, func(ctx context.Context, args []string) error {
		given, operands, err := parseOptions(a, args)
		if err != nil {
			return err
		}
		q := &qstat{App: a, options: given, client: a.Client(), now: time.Now()}
		if format := q.format(); format != "" && format != pbsout.JSON && format != pbsout.DSV {
			return cli.Usagef("-F takes json or dsv")
		}
		if q.has("BQq") {
			err = q.showQueues(ctx, operands)
		} else {
			err = q.showJobs(ctx, operands)
		}
		return cmp.Or(err, error(cli.QuietExit(q.status)))
	})
}

func (o options) format() pbsout.Format { return pbsout.Format(strings.ToLower(o['F'])) }

func (q *qstat) fail(status int, message string) {
	q.Complain(message)
	q.status = status
}

func (q *qstat) showQueues(ctx context.Context, operands []string) error {
	jobs, err := q.client.Jobs(ctx, &job.Selector{})
	switch {
	case err != nil:
		return err
	case q.has("B") && q.has("fF"):
		return pbsout.Servers.Print(os.Stdout, []*pbsout.Object{pbsout.Server(jobs, q.now)}, q.format(), q.now)
	case q.has("B"):
		return pbsout.ServerTable(os.Stdout, jobs, q.now)
	}
	queues, err := q.client.Queues(ctx)
	if err != nil {
		return err
	}
	if names, all := q.queuesNamed(operands, queues); !all {
		queues = slices.DeleteFunc(queues, func(one policy.Queue) bool { return !slices.Contains(names, one.Name) })
	}
	if !q.has("fF") {
		return pbsout.QueueTable(os.Stdout, queues, jobs, q.has("q"), q.now)
	}
	objects := make([]*pbsout.Object, len(queues))
	for i := range queues {
		objects[i] = pbsout.Queue(&queues[i], jobs, q.now)
	}
	return pbsout.Queues.Print(os.Stdout, objects, q.format(), q.now)
}

// queuesNamed reads QUEUE, QUEUE@SERVER and @SERVER. With no queues configured, any name means the default one.
func (q *qstat) queuesNamed(operands []string, queues []policy.Queue) (names []job.QueueName, all bool) {
	all = len(operands) == 0
	for _, operand := range operands {
		name, _, _ := strings.Cut(operand, "@")
		switch {
		case name == "" || len(queues) == 1:
			all = true
		case slices.ContainsFunc(queues, func(one policy.Queue) bool { return string(one.Name) == name }):
			names = append(names, job.QueueName(name))
		default:
			q.fail(pbsUnknownQueue, "Unknown queue "+name)
		}
	}
	return names, all
}

func (q *qstat) showJobs(ctx context.Context, operands []string) error {
	var named, destinations []string
	for _, operand := range operands {
		// A queue's name may begin with a digit too, as 8gpu does.
		if rest := strings.TrimLeft(operand, "0123456789"); rest != operand && (rest == "" || strings.ContainsAny(rest[:1], ".[_@")) {
			named = append(named, operand)
		} else {
			destinations = append(destinations, operand)
		}
	}
	jobs, err := q.byID(ctx, named)
	if err == nil && (len(destinations) > 0 || len(operands) == 0) {
		var more []*job.View
		more, err = q.inQueues(ctx, destinations)
		jobs = append(jobs, more...)
	}
	jobs = slices.DeleteFunc(jobs, func(j *job.View) bool { return !q.admitsOwner(j) })
	if err == nil && q.has("t") {
		jobs, err = withMembers(jobs, func(array *job.View) ([]*job.View, error) { return q.allMembers(ctx, array) })
	} else if err == nil && q.has("f") && !q.has("FJ") && len(named) == 0 {
		jobs, err = withMembers(jobs, func(array *job.View) ([]*job.View, error) { return q.begunMembers(ctx, array) })
	}
	if err != nil {
		return err
	}
	seen := map[job.ID]bool{}
	jobs = slices.DeleteFunc(jobs, func(j *job.View) bool {
		again := seen[j.ID]
		seen[j.ID] = true
		return again || !q.admits(j)
	})
	if q.has("E") {
		slices.SortFunc(jobs, func(a, b *job.View) int { return a.ID.Compare(b.ID) })
	}
	if !q.has("fF") {
		// PSI/J reads the list of -u alone, and drops exactly two lines of it.
		titled := q.has("airnsTHGM")
		table := pbsout.Table{
			Alternate: titled || q.has("u"), Titled: titled, Wide: q.has("w"), Percent: q.has("p"), Estimates: q.has("T"),
			Hosts: q.has("n"), Comments: q.has("s"), OneLine: q.has("1"), Now: q.now,
		}
		return table.Print(os.Stdout, jobs)
	}
	objects := make([]*pbsout.Object, len(jobs))
	for i, j := range jobs {
		objects[i] = pbsout.Job(j, q.now)
	}
	return pbsout.Jobs.Print(os.Stdout, objects, q.format(), q.now)
}

func (q *qstat) admitsOwner(j *job.View) bool {
	isOwner := func(user string) bool {
		name, _, _ := strings.Cut(user, "@")
		return (&job.Selector{User: name}).Admits(&j.Job, 0)
	}
	return !q.has("u") || slices.ContainsFunc(strings.Split(q.options['u'], ","), isOwner)
}

func (q *qstat) admits(j *job.View) bool {
	return (!q.has("H") || j.State.Ended()) && (!q.has("r") || j.State.Placed()) && (!q.has("i") || j.State.Waiting()) &&
		(!q.has("J") || q.has("t") && j.ID.Member || !q.has("t") && j.Members != nil)
}

func (q *qstat) byID(ctx context.Context, operands []string) (jobs []*job.View, err error) {
	ids, err := parseIDs(operands)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		j, err := q.client.Job(ctx, id)
		// A member stays in view for as long as its array does.
		over := j
		if err == nil && id.Member && j.State.Ended() && !q.has("xH") {
			over, err = q.client.Job(ctx, id.Array())
		}
		switch {
		case errors.Is(err, api.ErrNotFound):
			q.fail(pbsUnknownJob, "Unknown Job Id "+id.PBS(false))
		case err != nil:
			return nil, err
		case over.State.Ended() && !q.has("xH"):
			q.fail(pbsFinished, pbsout.ID(j)+" Job has finished, use -x or -H to obtain historical job information")
		default:
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}

// inQueues also gives the jobs that were submitted to a queue and are now in another, since Nextflow looks nowhere else.
func (q *qstat) inQueues(ctx context.Context, destinations []string) ([]*job.View, error) {
	jobs, err := q.client.Jobs(ctx, &job.Selector{Ended: q.has("xH")})
	slices.SortFunc(jobs, func(a, b *job.View) int { return a.ID.Compare(b.ID) })
	if err != nil || len(destinations) == 0 {
		return jobs, err
	}
	queues, err := q.client.Queues(ctx)
	if err != nil {
		return nil, err
	}
	names, all := q.queuesNamed(destinations, queues)
	return slices.DeleteFunc(jobs, func(j *job.View) bool {
		return !all && !slices.Contains(names, j.Request.Queue) && !slices.Contains(names, j.Request.Origin.Queue)
	}), nil
}

func withMembers(jobs []*job.View, membersOf func(array *job.View) ([]*job.View, error)) (all []*job.View, err error) {
	for _, j := range jobs {
		all = append(all, j)
		if j.Members == nil {
			continue
		}
		members, err := membersOf(j)
		if err != nil {
			return nil, err
		}
		all = append(all, members...)
	}
	return all, nil
}

func (q *qstat) members(ctx context.Context, array *job.View, states ...job.State) ([]*job.View, error) {
	return q.client.Jobs(ctx, &job.Selector{IDs: []job.ID{array.ID}, Members: true, States: states})
}

// allMembers makes do with those that have run, for an array that is too large to list. Its status says so,
// since a script takes a missing job for one that has ended.
func (q *qstat) allMembers(ctx context.Context, array *job.View) ([]*job.View, error) {
	if q.has("r") {
		return q.members(ctx, array, job.Starting, job.Running, job.Stopping)
	}
	members, err := q.members(ctx, array)
	if !errors.Is(err, api.ErrRefused) {
		return members, err
	}
	q.fail(cli.StatusRefused, pbsout.ID(array)+" has too many subjobs to list, so those that wait or were deleted are left out; name some, as in "+
		array.MemberID(0).PBS(false))
	return q.members(ctx, array, job.Starting, job.Running, job.Stopping, job.Succeeded, job.Failed)
}

// begunMembers gives those of the caller's that have started and not ended. Nextflow never passes -t, and
// fails such a member if it is not listed.
func (q *qstat) begunMembers(ctx context.Context, array *job.View) ([]*job.View, error) {
	if int(array.Owner.UID) != os.Geteuid() || array.Members.StartedAt.IsZero() || array.State.Ended() {
		return nil, nil
	}
	members, err := q.members(ctx, array, job.Held, job.Queued, job.Starting, job.Running, job.Stopping)
	if errors.Is(err, api.ErrRefused) {
		members, err = q.members(ctx, array, job.Starting, job.Running, job.Stopping)
	}
	return slices.DeleteFunc(members, func(m *job.View) bool { return m.Last() == nil }), err
}
