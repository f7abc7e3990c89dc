package pbsout

import (
	"fmt"
	"io"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// counts are of the jobs that have not ended.
type counts struct{ total, queued, running, held, waiting, exiting, begun int }

func countOf(jobs []*job.View, queue job.QueueName, now time.Time) (c counts) {
	byState := map[string]*int{"Q": &c.queued, "S": &c.queued, "R": &c.running, "H": &c.held, "W": &c.waiting, "E": &c.exiting, "B": &c.begun}
	for _, j := range jobs {
		if count := byState[State(j, now)]; count != nil && (queue == "" || j.Request.Queue == queue) {
			c.total, *count = c.total+1, *count+1
		}
	}
	return c
}

func (c counts) addTo(o *Object) {
	number(o, "total_jobs", c.total)
	o.text("state_count", fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:%d Begun:%d", c.queued, c.held, c.waiting, c.running, c.exiting, c.begun))
}

func (c counts) cells() []string {
	return []string{fmt.Sprint(c.queued), fmt.Sprint(c.running + c.begun), fmt.Sprint(c.held), fmt.Sprint(c.waiting), "0", fmt.Sprint(c.exiting)}
}

func rightColumns(titles ...string) (columns []column) {
	for _, title := range titles {
		columns = append(columns, column{title: title, width: max(len(title), 5), right: true})
	}
	return columns
}

func nothingAfter(int) string { return "" }

// Queue gives what qstat -Q -f shows.
func Queue(q *policy.Queue, jobs []*job.View, now time.Time) *Object {
	o := &Object{name: string(q.Name)}
	o.text("queue_type", "Execution")
	number(o, "Priority", q.Priority)
	countOf(jobs, q.Name, now).addTo(o)
	if q.MaxTime > 0 {
		o.text("resources_max.walltime", clock(time.Duration(q.MaxTime)))
	}
	if q.DefaultTime > 0 {
		o.text("resources_default.walltime", clock(time.Duration(q.DefaultTime)))
	}
	o.text("enabled", "True")
	o.text("started", "True")
	return o
}

// QueueTable prints what qstat -Q does, or with limits what qstat -q does.
func QueueTable(out io.Writer, queues []policy.Queue, jobs []*job.View, limits bool, now time.Time) error {
	columns := append([]column{{title: "Queue", width: 16}}, rightColumns("Max", "Tot")...)
	columns = append(append(columns, column{title: "Ena", width: 3}, column{title: "Str", width: 3}), rightColumns("Que", "Run", "Hld", "Wat", "Trn", "Ext")...)
	columns = append(columns, column{title: "Type", width: 4})
	if limits {
		fmt.Fprintf(out, "\nserver: %s\n\n", job.Server)
		columns = append(columns[:1], rightColumns("Memory", "CPU Time", "Walltime", "Node", "Run", "Que", "Lm", "State")...)
	}
	rows := make([][]string, len(queues))
	for i, q := range queues {
		c, longest := countOf(jobs, q.Name, now), "--"
		if q.MaxTime > 0 {
			longest = clock(time.Duration(q.MaxTime))
		}
		rows[i] = append(append([]string{string(q.Name), "0", fmt.Sprint(c.total), "yes", "yes"}, c.cells()...), "Exec")
		if limits {
			rows[i] = []string{string(q.Name), "--", "--", longest, "--", fmt.Sprint(c.running + c.begun), fmt.Sprint(c.total - c.running - c.begun), "--", "E R"}
		}
	}
	return printTable(out, columns, rows, true, false, nothingAfter)
}

// Server gives what qstat -B -f shows.
func Server(jobs []*job.View, now time.Time) *Object {
	o := &Object{name: job.Server}
	o.text("server_state", "Active")
	o.text("server_host", job.Server)
	o.text("scheduling", "True")
	countOf(jobs, "", now).addTo(o)
	o.text("default_queue", string(job.DefaultQueue))
	o.text("job_history_enable", "True")
	o.text("pbs_version", Version)
	return o
}

// ServerTable prints what qstat -B does.
func ServerTable(out io.Writer, jobs []*job.View, now time.Time) error {
	c := countOf(jobs, "", now)
	columns := append(append([]column{{title: "Server", width: 16}}, rightColumns("Max", "Tot", "Que", "Run", "Hld", "Wat", "Trn", "Ext")...), column{title: "Status", width: 11})
	return printTable(out, columns, [][]string{append(append([]string{job.Server, "0", fmt.Sprint(c.total)}, c.cells()...), "Active")}, true, false, nothingAfter)
}
