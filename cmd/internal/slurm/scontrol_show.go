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
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func (c *call) show(ctx context.Context, words []string) (err error) {
	if len(words) == 0 {
		return errors.New("too few arguments; say what to show, such as job, node or partition")
	}
	entity, name, _ := strings.Cut(words[0], "=")
	name = cmp.Or(name, strings.Join(words[1:], ","))
	var records []slurmout.Record
	switch kind := keyword(entity, "jobs jobid nodes nodename partitions partitionname configuration hostnames hostlist hostlistsorted reservations"); kind {
	case "jobs", "jobid":
		records, err = c.jobRecords(ctx, name)
	case "nodes", "nodename":
		records, err = c.nodeRecords(ctx, name)
	case "partitions", "partitionname":
		records, err = c.partitionRecords(ctx, name)
	case "reservations":
		records, err = c.reservationRecords(ctx, name)
	case "configuration":
		return c.showConfig(ctx)
	case "":
		return failWith("invalid entity:%.60s for keyword:show; there are job, node, partition, reservation, config, hostnames and hostlist", entity)
	default:
		return c.showHosts(kind, name)
	}
	if err != nil {
		return err
	}
	return slurmout.PrintRecords(os.Stdout, records, c.Has("oneliner"))
}

// showHosts needs no controller.
func (c *call) showHosts(kind, list string) error {
	names, err := slurm.ExpandRanges(cmp.Or(list, os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST")))
	switch {
	case err != nil:
		return err
	case len(names) == 0:
		return errors.New("host list is empty; give one, as in `scontrol show hostnames gpu[01-04]`")
	case kind == "hostnames":
		return c.PrintText(strings.Join(names, "\n"))
	case kind == "hostlistsorted":
		slices.SortFunc(names, slurm.CompareHosts)
	}
	return c.PrintText(slurm.HostRanges(names))
}

func (c *call) jobRecords(ctx context.Context, id string) (records []slurmout.Record, err error) {
	f, err := c.newFilter(ctx, []string{id})
	if err != nil {
		return nil, err
	}
	var rows []*slurmout.Job
	_, err = f.recentRows(ctx, c.Client(), slurmout.NewListing(), job.Detail{Files: true}, func(row *slurmout.Job) {
		row.View = new(*row.View)
		rows = append(rows, row)
	})
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0 && id != "":
		return nil, failWith("slurm_load_jobs error: Invalid job id specified")
	case len(rows) == 0:
		return nil, c.PrintText("No jobs in the system")
	}
	slices.SortStableFunc(rows, func(a, b *slurmout.Job) int { return cmp.Compare(a.IDKey(), b.IDKey()) })
	for _, row := range rows {
		if c.Has("details") {
			records = append(records, row.DetailedRecord())
		} else {
			records = append(records, row.Record())
		}
	}
	return records, nil
}

func (c *call) nodeRecords(ctx context.Context, list string) (records []slurmout.Record, err error) {
	names, err := slurm.HostList(list)
	if err != nil {
		return nil, err
	}
	partitions, err := c.partitions(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := c.Client().Nodes(ctx)
	if err != nil {
		return nil, err
	}
	for i := 0; list == "" && i < len(nodes); i++ {
		names = append(names, nodes[i].Name)
	}
	for _, name := range names {
		i := slices.IndexFunc(nodes, func(n link.NodeView) bool { return n.Name == name })
		if i < 0 {
			return nil, notFound("Node", string(name))
		}
		records = append(records, slurmout.Node{NodeView: &nodes[i]}.Record(partitions))
	}
	return records, nil
}

func (c *call) partitionRecords(ctx context.Context, name string) (records []slurmout.Record, err error) {
	partitions, err := c.partitions(ctx)
	for _, p := range partitions {
		if name == "" || name == string(p.Name) {
			records = append(records, p.Record())
		}
	}
	if err == nil && len(records) == 0 {
		err = notFound("Partition", name)
	}
	return records, err
}

func (c *call) reservationRecords(ctx context.Context, name string) (records []slurmout.Record, err error) {
	all, err := c.Client().SetAsides(ctx)
	for i := range all {
		if name == "" || name == fmt.Sprint(all[i].ID) {
			records = append(records, slurmout.ReservationRecord(&all[i], time.Now()))
		}
	}
	switch {
	case err != nil || len(records) > 0:
		return records, err
	case name != "":
		return nil, notFound("Reservation", name)
	}
	return nil, c.PrintText("No reservations in the system")
}

// showConfig has the settings that tools look for.
func (c *call) showConfig(ctx context.Context) error {
	if _, err := c.Client().Queues(ctx); err != nil {
		return err
	}
	lines := []string{"Configuration data as of " + slurmout.Moment(time.Now(), "")}
	for _, setting := range [][2]string{
		{"AccountingStorageTRES", "cpu,mem,energy,node,billing,gres/gpu"}, {"AccountingStorageType", "accounting_storage/slurmdbd"},
		{"AccountingStoreFlags", "job_comment"}, {"ClusterName", job.Server}, {"GresTypes", "gpu,shard,mps"}, {"JobRequeue", "1"},
		{"KillWait", fmt.Sprint(job.DefaultGrace.Seconds(), " sec")}, {"LaunchParameters", "use_interactive_step"},
		{"MaxArraySize", fmt.Sprint(job.MaxMembers)}, {"MaxTasksPerNode", fmt.Sprint(job.MaxSlots)},
		{"MinJobAge", fmt.Sprint(recentEnds.Seconds(), " sec")}, {"PreemptMode", "REQUEUE"}, {"PriorityType", "priority/multifactor"},
		{"SchedulerType", "sched/backfill"}, {"SelectType", "select/cons_tres"}, {"SLURM_VERSION", slurmout.Version},
	} {
		lines = append(lines, fmt.Sprintf("%-23s = %s", setting[0], setting[1]))
	}
	return c.PrintText(strings.Join(lines, "\n"))
}

// notFound goes to standard output, as in Slurm.
func notFound(kind, name string) error {
	fmt.Printf("%s %.60s not found\n", kind, job.Printable(name))
	return cli.QuietExit(cli.StatusFailed)
}
