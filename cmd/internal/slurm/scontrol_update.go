package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// setting is one KEY=VALUE of a command line.
type setting struct{ key, value string }

// settingsOf also takes the first one with a space in place of its equals sign, as in "job 12".
func settingsOf(words []string) (settings []setting, err error) {
	if len(words) > 1 && !strings.Contains(words[0], "=") && !strings.Contains(words[1], "=") {
		words = append([]string{words[0] + "=" + words[1]}, words[2:]...)
	}
	for _, word := range words {
		key, value, keyed := strings.Cut(word, "=")
		if !keyed {
			return nil, fmt.Errorf("%.60q is not KEY=VALUE", word)
		}
		settings = append(settings, setting{key, value})
	}
	return settings, nil
}

func (c *call) update(ctx context.Context, words []string) error {
	settings, err := settingsOf(words)
	if err != nil {
		return err
	}
	for i, s := range settings {
		others := slices.Delete(slices.Clone(settings), i, i+1)
		switch keyword(s.key, "jobid nodename") {
		case "jobid":
			return c.updateJobs(ctx, s.value, others)
		case "nodename":
			return c.updateNodes(ctx, s.value, others)
		}
	}
	return errors.New("give JobId= or NodeName=; partitions are changed in tessel.toml, and reservations with `tessel reserve`")
}

// flagsOfKeys are the keys of an update that mean the same as one of sbatch's flags.
const flagsOfKeys = `timelimit:time jobname:job-name name:job-name comment:comment partition:partition account:account qos:qos numnodes:nodes
	mincpusnode:cpus-per-task minmemorynode:mem gres:gres trespernode:gres dependency:dependency starttime:begin eligibletime:begin
	reqnodelist:nodelist nodelist:nodelist excnodelist:exclude numcpus: requeue: arraytaskthrottle: nice:`

// jobUpdate is what `scontrol update` is to do to one job.
type jobUpdate struct {
	flags    []string
	throttle *int
	nice     *int
}

func (u *jobUpdate) add(s setting, j *job.View) (err error) {
	names, flags := "", map[string]string{}
	for pair := range strings.FieldsSeq(flagsOfKeys) {
		name, flag, _ := strings.Cut(pair, ":")
		names, flags[name] = names+" "+name, flag
	}
	// TimeLimit+=5 is TimeLimit=+5.
	if key := strings.TrimRight(s.key, "+-"); key != s.key {
		s = setting{key, s.key[len(key):] + s.value}
	}
	var number int
	switch key := keyword(s.key, names); key {
	case "":
		return fmt.Errorf("Update of this parameter is not supported: %.60s; `scontrol --help` lists those that are", s.key) //nolint:staticcheck // Slurm's words.
	case "timelimit":
		s.value, err = newLimit(s.value, j.Request.Time)
		u.flags = append(u.flags, "--time="+s.value)
	case "numcpus":
		number, err = script.ParsePositive(s.value)
		u.flags = append(u.flags, fmt.Sprint("--cpus-per-task=", script.DivideUp(number, j.Request.Nodes)))
	case "requeue":
		u.flags = append(u.flags, map[bool]string{false: "--requeue", true: "--no-requeue"}[s.value == "0"])
	case "arraytaskthrottle":
		number, err = script.ParseCount(s.value)
		u.throttle = &number
	case "nice":
		number, err = strconv.Atoi(s.value)
		u.nice = &number
	default:
		u.flags = append(u.flags, "--"+flags[key]+"="+s.value)
	}
	if err != nil {
		return fmt.Errorf("%.60s: %w", s.key, err)
	}
	return nil
}

// newLimit works out a change such as +30 in minutes, and leaves any other text as it is.
func newLimit(text string, old time.Duration) (string, error) {
	amount := strings.TrimLeft(text, "+-")
	if amount == text || text == "-1" {
		return text, nil
	}
	change, err := slurm.ParseTime(amount)
	if text[0] == '-' {
		change = -change
	}
	if err == nil && (old == 0 || old+change <= 0) {
		err = errors.New("the job has no limit, or would be left with none; give the whole limit")
	}
	return fmt.Sprint(int64((old + change + time.Minute - 1) / time.Minute)), err
}

func (c *call) updateJobs(ctx context.Context, list string, settings []setting) error {
	ids, err := c.parseIDs(ctx, []string{list})
	if err != nil {
		return err
	}
	if len(ids) == 0 || len(settings) == 0 {
		return errors.New("No changes specified; give JobId=ID and what to change") //nolint:staticcheck // Slurm's words.
	}
	for _, id := range ids {
		if err := c.updateJob(ctx, id, settings); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) updateJob(ctx context.Context, id job.ID, settings []setting) error {
	client := c.Client()
	found, err := client.Jobs(ctx, &job.Selector{IDs: []job.ID{id}, Records: true})
	if err != nil {
		return err
	} else if len(found) == 0 {
		return failWith("Invalid job id specified for job %s", id.Word())
	}
	var update jobUpdate
	for _, s := range settings {
		if err := update.add(s, found[0]); err != nil {
			return err
		}
	}
	flags, err := slurm.ReadFlags(slurm.Sbatch, update.flags, nil, time.Now())
	if err != nil {
		return err
	}
	edit, err := flags.Edit()
	if err != nil {
		return err
	}
	if update.throttle != nil {
		edit.Fields, edit.Values.Array.Throttle = append(edit.Fields, job.FieldThrottle), *update.throttle
	}
	if len(edit.Fields) > 0 {
		err = c.tell(client.Edit(ctx, &job.Selector{IDs: []job.ID{id}}, job.EditRequest, edit))
	}
	if update.nice != nil && err == nil {
		err = setNice(ctx, client, id, *update.nice)
	}
	return err
}

func setNice(ctx context.Context, client *api.Client, id job.ID, nice int) error {
	_, err := client.Tune(ctx, &rank.Tuning{Adjust: &rank.Adjustment{Job: id, Points: job.Points(-nice)}}, false)
	return err
}

func (c *call) updateNodes(ctx context.Context, list string, settings []setting) error {
	values := map[string]string{}
	for _, s := range settings {
		key := keyword(s.key, "state reason")
		if key == "" {
			return fmt.Errorf("a node takes only State and Reason, and not %.60s; it reports the rest itself", s.key)
		}
		values[key] = s.value
	}
	state := keyword(values["state"], "drain down resume idle undrain")
	names, err := slurm.HostList(list)
	if state == "" {
		err = cmp.Or(err, errors.New("give State=DRAIN, DOWN or RESUME"))
	}
	for i := 0; i < len(names) && err == nil; i++ {
		if target := (link.Target{Node: names[i]}); state == "drain" || state == "down" {
			_, err = c.Client().Drain(ctx, target, values["reason"], state == "down")
		} else {
			err = c.Client().Resume(ctx, target)
		}
	}
	return err
}
