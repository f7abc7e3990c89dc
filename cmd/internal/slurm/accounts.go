package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// directory is what the caller may know of the site's accounts and users.
type directory struct {
	policy.Outline
	shares rank.Shares
	caller string
}

func (c *call) readDirectory(ctx context.Context) (d *directory, err error) {
	d, client := &directory{caller: fmt.Sprint(os.Getuid())}, c.Client()
	if own, err := user.Current(); err == nil {
		d.caller = own.Username
	}
	if d.Outline, err = client.Outline(ctx); err == nil {
		d.shares, err = client.Shares(ctx)
	}
	return d, err
}

func (d *directory) usersOf(account policy.AccountOutline) []string {
	users := slices.DeleteFunc(slices.Clone(account.Users), func(name string) bool { return strings.HasPrefix(name, "@") })
	if account.Usable {
		users = append(users, d.caller)
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// associations gives each account, and then its users. A site with no accounts has none, so tools check no account there.
func (d *directory) associations() (rows []*slurmout.Association) {
	for _, account := range d.Accounts {
		standing := rank.Find(d.shares.Accounts, account.Name)
		standing.Weight = account.Share
		rows = append(rows, &slurmout.Association{Account: account.Name, Standing: standing})
		for _, name := range d.usersOf(account) {
			rows = append(rows, &slurmout.Association{Account: account.Name, User: name, Indent: " ", Standing: rank.Find(d.shares.Users, name)})
		}
	}
	return rows
}

// users gives the caller, and those who have lately had a job.
func (d *directory) users() (rows []*slurmout.Association) {
	names := []string{d.caller}
	for _, standing := range d.shares.Users {
		names = append(names, standing.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		rows = append(rows, &slurmout.Association{User: name, Standing: rank.Find(d.shares.Users, name)})
	}
	return rows
}

func keepAssociations(rows []*slurmout.Association, accounts, users []string, onlyUsers bool) []*slurmout.Association {
	return slices.DeleteFunc(rows, func(row *slurmout.Association) bool {
		return !admits(accounts, row.Account) || row.User == "" && onlyUsers || row.User != "" && !admits(users, row.User)
	})
}

func sacctmgrOptions() *getopt.Table {
	return newOptions("help|usage|h associations|s immediate|i noheader|n parsable|p parsable2|P quiet|Q readonly|r")
}

func sacctmgrCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "sacctmgr [-n] [-P] [-s] show ENTITY [CONDITION...]", Short: "List accounts and users, as in Slurm",
		Long: `List accounts and users, as in Slurm. It changes nothing: accounts are in tessel.toml.

  ENTITY      user, account, association, qos or cluster
  CONDITION   a name, user=LIST, account=LIST, withassoc, format=FIELDS`,
		Example: "  sacctmgr -nP show user $USER withassoc format=account",
	}, (*call).sacctmgr)
}

// conditionsOf files each KEY=LIST under the first of some keys that it begins, and each bare word under a key of its own.
func conditionsOf(words []string, keys, bare string) (getopt.Given, error) {
	conditions := getopt.Given{}
	for _, word := range words {
		name, value, keyed := strings.Cut(word, "=")
		key := keyword(name, keys)
		switch {
		case strings.EqualFold(word, "where"):
		case !keyed && strings.HasPrefix(strings.ToLower(word), "withass"):
			conditions["withassoc"] = []string{""}
		case !keyed && bare != "":
			conditions[bare] = append(conditions[bare], word)
		case key == "":
			return nil, fmt.Errorf("Unknown condition: %.60s; there are %s", word, strings.Join(strings.Fields(keys), "=, ")+"=") //nolint:staticcheck // Slurm's words.
		default:
			conditions[key] = append(conditions[key], value)
		}
	}
	return conditions, nil
}

func (c *call) sacctmgr(ctx context.Context) error {
	if len(c.operands) < 2 || keyword(c.operands[0], "show list") == "" {
		return errors.New("it only shows users, accounts and associations here; to change those, edit tessel.toml and run `tessel reload`")
	}
	entity := keyword(c.operands[1], "users accounts associations qos clusters")
	if entity == "" {
		return fmt.Errorf("there is nothing named %.40q to show; there are user, account, association, qos and cluster", c.operands[1])
	}
	where, err := conditionsOf(c.operands[2:], "users accounts clusters names format", "names")
	if err != nil {
		return err
	}
	where[entity] = append(where[entity], where["names"]...)
	d, err := c.readDirectory(ctx)
	if err != nil {
		return err
	}
	rows, format := d.associations(), "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMin"
	switch joined := c.Has("associations") || where.Has("withassoc"); {
	case entity == "qos":
		rows, format = []*slurmout.Association{{}}, "Name,Priority,MaxWall"
	case entity == "clusters":
		rows, format = []*slurmout.Association{{}}, "Cluster,Share,QOS"
	case entity == "users" && joined:
		format = "User,DefaultAccount,AdminLevel,Cluster,Account,Partition,Share,QOS"
	case entity == "users":
		rows, format = d.users(), "User,DefaultAccount,AdminLevel"
	case entity == "accounts" && !joined:
		rows, format = slices.DeleteFunc(rows, func(row *slurmout.Association) bool { return row.User != "" }), "Account,Description,Organization"
	}
	layout, err := slurmout.AssociationFields().ParseGrid(cmp.Or(strings.Join(where.List("format"), ","), format))
	if err != nil {
		return err
	}
	users := where.List("users")
	return layout.PrintRows(os.Stdout, c.grid(), keepAssociations(rows, where.List("accounts"), users, entity == "users" || len(users) > 0))
}

func sshareOptions() *getopt.Table {
	return newOptions("accounts|A= all|a format|o= helpformat|e long|l noheader|n|h parsable|p parsable2|P partition|m users|u= Users|U")
}

func sshareCommand(a *cli.App) *cobra.Command {
	return withOptions(a, &cobra.Command{
		Use: "sshare [options]", Short: "Show fair share, as in Slurm",
		Long: `Show fair share, as in Slurm. Usage is in GPU-seconds.

  -a  everyone   -u USERS   -A ACCOUNTS   -U  only users' rows
  -o FIELDS      -l  more columns         -n  no heading   -P  cells between bars`,
		Example: "  sshare -a",
	}, (*call).sshare)
}

func (c *call) sshare(ctx context.Context) error {
	table, format := slurmout.ShareFields(), "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"
	if c.Has("helpformat") {
		return c.PrintText(table.Help())
	} else if c.Has("long") {
		format = "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS,GrpTRESMins,TRESRunMins"
	}
	layout, err := table.ParseGrid(cmp.Or(c.Last("format"), format))
	if err := cmp.Or(c.noOperands(), err); err != nil {
		return err
	}
	d, err := c.readDirectory(ctx)
	if err != nil {
		return err
	}
	rows, users := d.associations(), c.List("users")
	for _, row := range d.users() {
		if !slices.ContainsFunc(rows, func(other *slurmout.Association) bool { return other.User == row.User }) {
			rows = append(rows, row)
		}
	}
	if len(users) == 0 && !c.Has("all") {
		users = []string{d.caller}
	}
	var cells [][]string
	for _, row := range keepAssociations(rows, c.List("accounts"), users, c.Has("Users")) {
		if c.Has("Users") {
			row.Indent = ""
		}
		// Tools would take an empty row for an account with no name.
		if own := layout.Cells(row); strings.Join(own, "") != "" {
			cells = append(cells, own)
		}
	}
	return layout.PrintGrid(os.Stdout, c.grid(), cells)
}
