package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// recentEnds is how long squeue and scontrol go on listing a job that has ended. Slurm calls it MinJobAge.
const recentEnds = 5 * time.Minute

// filter is the options by which squeue, scancel and sacct pick jobs. An empty list admits all.
type filter struct {
	ids                                                 []job.ID
	users, names, partitions, accounts, qoses, licenses []string
	nodes                                               []inventory.NodeName
	// states is nil for any.
	states []slurmout.State
	// steps, if any, are the only ones to be listed.
	steps []job.StepRef
}

// newFilter reads the options that have the same names in all three.
func (c *call) newFilter(ctx context.Context, ids []string) (f *filter, err error) {
	f = &filter{names: c.List("name"), partitions: c.List("partition"), accounts: c.List("account"), qoses: c.List("qos"), licenses: c.List("licenses")}
	for _, name := range c.List("user") {
		f.users = append(f.users, cli.UserOrUID(name))
	}
	if c.Has("me") {
		f.keepToCaller()
	}
	if f.nodes, err = slurm.HostList(c.Last("nodelist")); err != nil {
		return nil, err
	}
	if c.Has("states") {
		if f.states, err = slurmout.ParseStates(c.List("states")); err != nil {
			return nil, err
		}
	}
	f.ids, err = c.parseIDs(ctx, ids)
	return f, err
}

// newStepFilter also takes the ids of steps.
func (c *call) newStepFilter(ctx context.Context, lists []string) (*filter, error) {
	steps, ids := cli.SplitSteps(slurm.SplitList(strings.Join(lists, ",")))
	for _, ref := range steps {
		ids = append(ids, ref.Job.Word())
	}
	f, err := c.newFilter(ctx, ids)
	if err == nil {
		f.steps = steps
	}
	return f, err
}

// stepsOf gives the rows of a job's script and steps.
func (f *filter) stepsOf(j *slurmout.Job) []*slurmout.Job {
	rows := j.StepRows()
	if named := slices.DeleteFunc(slices.Clone(rows), func(row *slurmout.Job) bool { return !slices.ContainsFunc(f.steps, row.IsStep) }); len(named) > 0 {
		return named
	}
	if batch := j.BatchStep(); batch != nil {
		rows = slices.Insert(rows, 0, batch)
	}
	return rows
}

func (f *filter) keepToCaller() { f.users = []string{fmt.Sprint(os.Getuid())} }

// parseIDs takes lists with commas, and ranges such as 12_[3-9].
func (c *call) parseIDs(ctx context.Context, lists []string) ([]job.ID, error) {
	words := slurm.SplitList(strings.Join(lists, ","))
	for _, word := range words {
		if _, step, dotted := strings.Cut(word, "."); dotted && step != "batch" && step != "extern" && step != job.Server {
			return nil, fmt.Errorf("%.40s names no job; give an id such as 12 or 12_3", word)
		}
	}
	ids, err := c.NamedJobs(ctx, words)
	if _, isUsage := errors.AsType[cli.UsageError](err); isUsage {
		return nil, fmt.Errorf("Invalid job id: %w", err) //nolint:staticcheck // Slurm's words.
	}
	return ids, err
}

// selector leaves to the controller what it can narrow down.
func (f *filter) selector(detail job.Detail) *job.Selector {
	detail.Brief = detail.Brief && len(f.accounts)+len(f.qoses)+len(f.licenses) == 0
	selector := &job.Selector{IDs: f.ids, Records: true, Detail: detail}
	if len(f.users) == 1 {
		selector.User = f.users[0]
	}
	return selector
}

func admits(list []string, values ...string) bool {
	return len(list) == 0 || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(list, value) })
}

func (f *filter) admitsState(state slurmout.State) bool {
	return f.states == nil || slices.Contains(f.states, state)
}

// admits applies all but the ids and the states. A job also counts as in the partition that it named, since tools look for it there.
func (f *filter) admits(j *slurmout.Job) bool {
	r := &j.Request
	return (len(f.users) == 0 || admits(f.users, fmt.Sprint(j.Owner.UID), j.Owner.Name)) && admits(f.names, r.Name) &&
		admits(f.partitions, string(r.Queue), string(r.Origin.Queue)) && admits(f.accounts, r.Account) && admits(f.qoses, cmp.Or(r.QOS, "normal")) &&
		admits(f.licenses, wire.Each(r.Licenses, func(l job.License) string { return string(l.Name) })...) &&
		(len(f.nodes) == 0 || slices.ContainsFunc(j.Nodes(), func(node inventory.NodeName) bool { return slices.Contains(f.nodes, node) }))
}

// eachRow also counts the records that came, whether or not they gave a row. A row's View is overwritten by the next.
func eachRow(ctx context.Context, client *api.Client, selector *job.Selector, listing *slurmout.Listing, wanted func(*slurmout.Job) bool, each func(*slurmout.Job)) (records int, err error) {
	seen := map[job.ID]bool{} // Ids may name a member and its array too.
	err = client.EachJob(ctx, selector, func(record *job.View) error {
		records++
		if seen[record.ID] {
			return nil
		}
		if len(selector.IDs) > 1 {
			seen[record.ID] = true
		}
		rows, err := listing.Rows(record, wanted)
		for _, row := range rows {
			each(row)
		}
		return err
	})
	return records, err
}

// recentRows gives what waits or runs, and with the states for it what has lately ended or is named by its id.
func (f *filter) recentRows(ctx context.Context, client *api.Client, listing *slurmout.Listing, detail job.Detail, each func(*slurmout.Job)) (records int, err error) {
	selector, since := f.selector(detail), listing.Now.Add(-recentEnds)
	selector.Ended, selector.Period.From = f.states == nil || slices.ContainsFunc(f.states, slurmout.State.Ended), since
	return eachRow(ctx, client, selector, listing, func(j *slurmout.Job) bool {
		longCancelled := j.Members != nil && j.State.Ended() && j.EndedAt.Before(since) && len(f.ids) == 0
		return f.admits(j) && f.admitsState(j.State) && !longCancelled
	}, each)
}

func liveStates() []slurmout.State {
	return []slurmout.State{slurmout.Pending, slurmout.Running, slurmout.Completing}
}
