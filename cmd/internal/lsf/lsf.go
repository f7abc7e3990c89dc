// Package lsf has bsub, bjobs and LSF's other commands. Each translates its command line to the API, and prints the answer.
package lsf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/lsfout"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// statusFailed is that of every failure of LSF's commands.
const statusFailed = 255

// Commands gives them all.
func Commands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{bsubCommand(a), bjobsCommand(a), bkillCommand(a), bacctCommand(a), blaunchCommand(a)}
}

// OptionsOf is nil for bsub, whose options are directives too and are read as such.
func OptionsOf(command string) (table *getopt.Table) {
	const filters, remedy = "u= q= m= P= ", "`%s --help` lists the options that are"
	switch remedy := fmt.Sprintf(remedy, command); command {
	case "bjobs":
		table = getopt.NewTable(filters+"J= a d p|p0|p1|p2|p3 r s w|X l|UF gpu o= json noheader").Refusing("A sum W WF WL WP ss g= G= app= sla= Lp= Jd= N=", remedy)
	case "bkill":
		table = getopt.NewTable(filters+"J= s= b d r C= stat=").Refusing("l g= app= sla=", remedy)
	case "bacct":
		table = getopt.NewTable(filters+"l|UF b w gpu d e C= S= D=").Refusing("f= x E U= N= app= sla= Lp= M=", remedy)
	case "blaunch":
		table = getopt.NewTable("n u= z= no-shell use-login-shell")
		table.EndsAtOperand = true
	default:
		return nil
	}
	table.OneDash = true
	return table
}

func likeLSF(a *cli.App, command *cobra.Command, act cli.Action) *cobra.Command {
	return a.Foreign(command, func(ctx context.Context, args []string) error {
		if len(args) > 0 && slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
			return command.Help()
		} else if len(args) > 0 && args[0] == "-V" {
			fmt.Fprintln(os.Stderr, "Tessel, with the commands of LSF 10.1.0.0")
			return nil
		}
		err := act(ctx, args)
		if err == nil || errors.As(err, new(cli.QuietExit)) {
			return err
		}
		if errors.Is(err, api.ErrUnreachable) || errors.Is(err, api.ErrNoLink) || errors.Is(err, api.ErrSilent) {
			fmt.Fprintln(os.Stderr, "LSF is down. Cannot connect to the batch system.")
		}
		return cli.StatusError{Cause: err, Status: statusFailed}
	})
}

// call is one use of a command that picks jobs.
type call struct {
	*cli.App
	getopt.Given
	ids []job.ID
	// allMatching is bkill's id 0.
	allMatching bool
}

func withOptions(a *cli.App, command *cobra.Command, act func(*call, context.Context) error) *cobra.Command {
	return likeLSF(a, command, func(ctx context.Context, args []string) error {
		given, operands, err := OptionsOf(command.Name()).Parse(args)
		if err != nil {
			return err
		}
		c := &call{App: a, Given: given, allMatching: slices.Contains(operands, "0")}
		if c.ids, err = a.NamedJobs(ctx, slices.DeleteFunc(operands, func(word string) bool { return word == "0" })); err != nil {
			return err
		}
		return act(c, ctx)
	})
}

func (c *call) hasAmong(option string, values ...string) bool {
	listed := strings.Fields(c.Last(option))
	return len(listed) == 0 || slices.Contains(listed, "all") || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(listed, value) })
}

func (c *call) admits(j lsfout.Job) bool {
	var hosts []string
	for _, part := range j.Parts() {
		hosts = append(hosts, string(part.Node))
	}
	r := &j.Request
	return c.hasAmong("u", j.Owner.Name) && c.hasAmong("q", string(r.Queue), string(r.Origin.Queue)) && c.hasAmong("P", j.Project()) && c.hasAmong("m", hosts...) &&
		(!c.Has("J") || c.Last("J") == j.Name() || job.MatchName(c.Last("J"), r.Name))
}

// eachRecord passes on the jobs, arrays and members that the options pick. With no id and no -u, those are the caller's own.
func (c *call) eachRecord(ctx context.Context, selector job.Selector, each func(lsfout.Job) error) error {
	selector.Records, selector.Mine = true, len(selector.IDs) == 0 && !c.Has("u")
	if users := strings.Fields(c.Last("u")); len(users) == 1 && users[0] != "all" {
		selector.User = cli.UserOrUID(users[0])
	}
	now := time.Now()
	return c.Client().EachJob(ctx, &selector, func(view *job.View) error {
		if j := (lsfout.Job{View: new(*view), Now: now}); c.admits(j) {
			return each(j)
		}
		return nil
	})
}
