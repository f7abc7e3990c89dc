package lsf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/lsfout"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// recentEnds is how long -a goes on listing a job that has ended. LSF calls it CLEAN_PERIOD.
	recentEnds = time.Hour
	// maxRows bounds the rows for members that have never run, which cost nothing to submit.
	maxRows = 1_000_000
)

func bjobsCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "bjobs [options] [ID...]", Short: "List jobs, as in LSF",
		Long: `List jobs, as in LSF. By default they are your own that have not ended.

  -a  also those of the last hour    -d  only those    -p  pending   -r  running
  -u USER|all   -q QUEUE   -J NAME   -P PROJECT        -m HOST
  -w  cut nothing          -l  in full, and with -gpu their GPUs
  -o 'FIELD[:WIDTH]...'    with -json or -noheader. The fields are jobid, jobindex,
      stat, user, queue, job_name, job_description, proj_name, exec_host,
      first_host, nexec_host, slots, gpu_num, submit_time, start_time,
      estimated_start_time, finish_time, run_time, pend_time, runtimelimit,
      exit_code, pend_reason, cpu_used, max_mem, command, exec_cwd, output_file
      and error_file`,
		Example: "  bjobs -a\n  bjobs -noheader -o 'jobid stat' 12",
	}, (*call).bjobs)
}

func (c *call) statuses() (statuses []string) {
	for option, picked := range map[string][]string{"p": {lsfout.Pending, lsfout.Held}, "r": {lsfout.Running}, "s": {lsfout.Held}, "d": {lsfout.Done, lsfout.Exited}} {
		if c.Has(option) {
			statuses = append(statuses, picked...)
		}
	}
	switch live := []string{lsfout.Pending, lsfout.Held, lsfout.Running}; {
	case c.Has("a") || statuses == nil && len(c.ids) > 0:
		return append(live, lsfout.Done, lsfout.Exited)
	case statuses == nil:
		return live
	}
	return statuses
}

// listJobs gives a row for each member of an array, and the ids that no job has.
func (c *call) listJobs(ctx context.Context, detail job.Detail) (jobs []lsfout.Job, unknown []job.ID, err error) {
	statuses, since := c.statuses(), time.Now().Add(-recentEnds)
	add := func(j lsfout.Job) {
		if slices.Contains(statuses, j.Status()) && (len(c.ids) > 0 || !j.State.Ended() || j.EndedAt.After(since)) {
			jobs = append(jobs, j)
		}
	}
	found := map[job.ID]bool{}
	selector := job.Selector{IDs: c.ids, Ended: slices.Contains(statuses, lsfout.Done), Period: job.Period{From: since}, Detail: detail}
	err = c.eachRecord(ctx, selector, func(j lsfout.Job) error {
		found[j.ID], found[job.ID{Number: j.Alias}] = true, true
		if j.Members == nil {
			add(j)
			return nil
		}
		unrecorded := j.Members.Unstarted
		if selector.Ended {
			unrecorded = unrecorded.Plus(j.Members.Dropped)
		}
		if len(jobs)+unrecorded.Count() > maxRows {
			return fmt.Errorf("job %s has too many members for a row each; `tessel queue` sums them up", j.ID)
		}
		for ordinal := range unrecorded.All() {
			add(lsfout.Job{View: j.MemberView(ordinal), Now: j.Now})
		}
		return nil
	})
	return jobs, slices.DeleteFunc(slices.Clone(c.ids), func(id job.ID) bool { return found[id] }), err
}

func (c *call) bjobs(ctx context.Context) (err error) {
	if !c.Has("l", "w") {
		c.Default("o", os.Getenv("LSB_BJOBS_FORMAT"))
	}
	var layout fields.Layout[lsfout.Job]
	detail := job.Detail{Files: c.Has("l"), Usage: c.Has("l")}
	if c.Has("o") {
		if layout, err = lsfout.ParseFormat(c.Last("o")); err != nil {
			return err
		}
		detail = layout.Needs(nil)
	} else if c.Has("json") {
		return errors.New("-json needs -o, as in -o 'jobid stat' -json")
	}
	jobs, unknown, err := c.listJobs(ctx, detail)
	if err != nil {
		return err
	}
	order := []string{lsfout.Running, lsfout.Pending, lsfout.Held, lsfout.Done, lsfout.Exited}
	slices.SortStableFunc(jobs, func(a, b lsfout.Job) int {
		return cmp.Compare(slices.Index(order, a.Status()), slices.Index(order, b.Status()))
	})
	if c.Has("json") {
		return lsfout.PrintJSON(os.Stdout, layout, jobs, unknown)
	}
	if err := c.printJobs(jobs, layout); err != nil {
		return err
	}
	return tellOfUnknown(unknown)
}

func (c *call) printJobs(jobs []lsfout.Job, layout fields.Layout[lsfout.Job]) error {
	switch {
	case len(jobs) == 0 && len(c.ids) > 0:
	case len(jobs) == 0 && c.Has("a", "d"):
		fmt.Fprintln(os.Stderr, "No job found")
	case len(jobs) == 0:
		fmt.Fprintln(os.Stderr, "No unfinished job found")
	case c.Has("o"):
		return lsfout.PrintFormat(os.Stdout, layout, jobs, !c.Has("noheader"))
	case c.Has("l"):
		for i, j := range jobs {
			if i > 0 {
				fmt.Println(lsfout.Rule)
			}
			if err := lsfout.PrintLong(os.Stdout, j, c.Has("gpu")); err != nil {
				return err
			}
		}
	default:
		return lsfout.PrintTable(os.Stdout, jobs, !c.Has("noheader"), c.Has("w"), c.Has("p"))
	}
	return nil
}

func tellOfUnknown(ids []job.ID) error {
	for _, id := range ids {
		fmt.Fprintln(os.Stderr, lsfout.NotFound(id))
	}
	if len(ids) > 0 {
		return cli.QuietExit(statusFailed)
	}
	return nil
}
