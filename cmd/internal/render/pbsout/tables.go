package pbsout

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Table is one of qstat's lists of jobs.
type Table struct {
	// Alternate is the form with resources, and Titled gives that the server's name and a heading of two rows.
	Alternate, Titled bool
	// Wide cuts no name. Percent shows how much of an array is done, and Estimates when jobs will start.
	Wide, Percent, Estimates bool
	// Hosts and Comments each add a line, unless OneLine puts it on the job's own.
	Hosts, Comments, OneLine bool
	Now                      time.Time
}

type column struct {
	above, title string
	width        int
	right, cut   bool
}

// word keeps the fields of a row apart, and in their places.
func word(text string) string {
	return cmp.Or(strings.Join(strings.Fields(job.Printable(text)), "_"), "--")
}

func printTable(out io.Writer, columns []column, rows [][]string, wide, above bool, after func(row int) string) error {
	for i := range columns {
		for _, row := range rows {
			if wide || !columns[i].cut {
				columns[i].width = max(columns[i].width, len([]rune(row[i])))
			}
		}
	}
	buffered := bufio.NewWriter(out)
	line := func(cell func(int, column) string, end string) {
		cells := make([]string, len(columns))
		for i, c := range columns {
			text := []rune(cell(i, c))
			if len(text) > c.width {
				text = append(text[:c.width-1], '*')
			}
			cells[i] = fmt.Sprintf("%-*s", c.width, string(text))
			if c.right {
				cells[i] = fmt.Sprintf("%*s", c.width, string(text))
			}
		}
		fmt.Fprintln(buffered, strings.TrimRight(strings.Join(cells, " "), " ")+end)
	}
	if above {
		line(func(_ int, c column) string { return c.above }, "")
	}
	line(func(_ int, c column) string { return c.title }, "")
	line(func(_ int, c column) string { return strings.Repeat("-", c.width) }, "")
	for r, row := range rows {
		line(func(i int, _ column) string { return row[i] }, after(r))
	}
	return buffered.Flush()
}

// Print prints nothing for no jobs.
func (t *Table) Print(out io.Writer, jobs []*job.View) error {
	if len(jobs) == 0 {
		return nil
	}
	columns, row := []column{
		{title: "Job id", width: 17}, {title: "Name", width: 16, cut: true}, {title: "User", width: 16, cut: true},
		{title: map[bool]string{false: "Time Use", true: "% done"}[t.Percent], width: 8, right: true}, {title: "S", width: 1}, {title: "Queue", width: 5},
	}, t.plainRow
	if t.Alternate {
		columns, row = []column{
			{title: "Job ID", width: 15}, {title: "Username", width: 8, cut: true}, {title: "Queue", width: 8, cut: true}, {title: "Jobname", width: 10, cut: true},
			{title: "SessID", width: 6, right: true}, {title: "NDS", width: 3, right: true}, {title: "TSK", width: 3, right: true},
			{"Req'd", "Memory", 6, true, false}, {above: "Req'd", title: "Time", width: 5}, {title: "S", width: 1},
			{above: map[bool]string{false: "Elap", true: "Start"}[t.Estimates], title: "Time", width: 5},
		}, t.alternateRow
	}
	if t.Titled {
		fmt.Fprintf(out, "\n%s:\n", job.Server)
	}
	rows := make([][]string, len(jobs))
	for i, j := range jobs {
		rows[i] = row(j)
	}
	return printTable(out, columns, rows, t.Wide, t.Titled, func(i int) string { return t.extras(jobs[i]) })
}

func (t *Table) plainRow(j *job.View) []string {
	used := "0"
	if ran, started := elapsed(j, t.Now); started {
		used = clock(ran)
	}
	if m := j.Members; t.Percent && m != nil {
		used = fmt.Sprint(100 - 100*(m.Waiting+m.Running)/j.Request.Array.Count())
	} else if t.Percent {
		used = "--"
	}
	return []string{ID(j), word(j.Request.Name), word(j.Owner.Name), used, State(j, t.Now), word(string(j.Request.Queue))}
}

func hoursAndMinutes(length time.Duration, known bool) string {
	if text := clock(length); known {
		return text[:len(text)-3]
	}
	return "--"
}

func (t *Table) alternateRow(j *job.View) []string {
	r, memory, last := &j.Request, "--", hoursAndMinutes(elapsed(j, t.Now))
	if r.Memory > 0 {
		memory = formatSize(r.Memory * inventory.Bytes(r.Nodes))
	}
	if t.Estimates {
		last = "--"
		if !j.ExpectedStart.IsZero() {
			last = j.ExpectedStart.Local().Format("Jan02-15:04")
		}
	}
	return []string{
		ID(j), word(j.Owner.Name), word(string(r.Queue)), word(r.Name), "--", fmt.Sprint(r.Nodes), fmt.Sprint(wholeCPUs(r.CPUs) * r.Nodes),
		memory, hoursAndMinutes(r.Time, r.Time > 0), State(j, t.Now), last,
	}
}

func (t *Table) extras(j *job.View) (text string) {
	between := map[bool]string{false: "\n   ", true: " "}[t.OneLine]
	if hosts, _ := execHosts(j); t.Hosts {
		text += between + cmp.Or(hosts, "--")
	}
	if t.Comments {
		text += between + cmp.Or(job.Printable(comment(j)), "--")
	}
	return text
}
