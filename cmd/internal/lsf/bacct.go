package lsf

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/lsfout"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func bacctCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "bacct [options] [ID...]", Short: "Sum up jobs that have ended, as in LSF",
		Long: `Sum up jobs that have ended, as in LSF. By default they are all of your own.

  -l, -b, -w  each job too     -gpu  with -l, its use of each GPU
  -d  only those that are done       -e  only those that exited
  -u USERS|all   -q QUEUES   -P PROJECTS   -m HOSTS
  -C FROM,TO  ended then; -S for submitted, -D for started. A time is
              YEAR/MONTH/DAY[/HOUR:MINUTE], MONTH/DAY, . for now or .-DAYS`,
		Example: "  bacct -gpu -l 12\n  bacct -u all -C .-7,",
	}, (*call).bacct)
}

// parseMoment gives the zero time for none. A date that ends a period includes its whole day.
func parseMoment(text string, now time.Time, isEnd bool) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if days, err := strconv.ParseUint(strings.TrimPrefix(text, ".-"), 10, 16); text == "." || err == nil && strings.HasPrefix(text, ".-") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{"2006/1/2/15:04", "2006/1/2", "1/2/15:04", "1/2"} {
		at, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		if at.Year() == 0 {
			at = at.AddDate(now.Year(), 0, 0)
		}
		if isEnd && !strings.Contains(layout, ":") {
			at = at.AddDate(0, 0, 1)
		}
		return job.WhenClockShows(at, now.Location()), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time; write it like 2027/01/31, 2027/01/31/18:00 or .-7", text)
}

func (c *call) period(option string) (period job.Period, err error) {
	from, to, twoEnds := strings.Cut(c.Last(option), ",")
	if !twoEnds {
		to = from
	}
	if period.From, err = parseMoment(from, time.Now(), false); err == nil {
		period.To, err = parseMoment(to, time.Now(), true)
	}
	return period, err
}

func (c *call) bacct(ctx context.Context) (err error) {
	periods := map[string]job.Period{}
	for _, option := range []string{"C", "S", "D"} {
		if periods[option], err = c.period(option); err != nil {
			return err
		}
	}
	within := func(option string, at time.Time) bool {
		return !at.Before(periods[option].From) && (periods[option].To.IsZero() || at.Before(periods[option].To))
	}
	var summary lsfout.Summary
	var listed []lsfout.Job
	selector := job.Selector{IDs: c.ids, Ended: true, Period: cmp.Or(periods["C"], periods["S"], periods["D"]), Detail: job.Detail{Usage: true, Files: c.Has("l")}}
	err = c.eachRecord(ctx, selector, func(j lsfout.Job) (err error) {
		done := j.Status() == lsfout.Done
		if j.Members != nil || !j.State.Ended() || c.Has("d") != c.Has("e") && c.Has("d") != done ||
			!within("C", j.EndedAt) || !within("S", j.SubmittedAt) || !within("D", j.Started()) {
			return nil
		}
		summary.Add(j)
		switch {
		case c.Has("l") && c.Has("gpu"): // Only a single job comes with the history of its utilisation.
			if j.View, err = c.Client().Job(ctx, j.ID); err != nil {
				return err
			}
			return lsfout.PrintAccount(os.Stdout, j, true)
		case c.Has("l"):
			return lsfout.PrintAccount(os.Stdout, j, false)
		case c.Has("b", "w"):
			listed = append(listed, j)
		}
		return nil
	})
	if err == nil && len(listed) > 0 {
		err = lsfout.PrintTable(os.Stdout, listed, true, c.Has("w"), false)
	}
	if err != nil {
		return err
	}
	return summary.Print(os.Stdout)
}
