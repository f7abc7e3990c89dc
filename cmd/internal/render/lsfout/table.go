package lsfout

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// ParseFormat reads that of bjobs -o, such as "jobid:8 stat name:-20 delimiter=','". A minus aligns a field to the right.
func ParseFormat(format string) (layout fields.Layout[Job], err error) {
	table, delimiter := Fields(), " "
	if match := regexp.MustCompile(`delimiter=(?:'([^']*)'|"([^"]*)")`).FindStringSubmatch(format); match != nil {
		format, delimiter = strings.Replace(format, match[0], "", 1), match[1]+match[2]
	}
	for item := range strings.FieldsSeq(format) {
		name, size, _ := strings.Cut(item, ":")
		size, _, _ = strings.Cut(size, ":")
		column := fields.Column[Job]{Suffix: delimiter}
		size, column.Right = strings.CutPrefix(size, "-")
		if column.Field, err = table.Named(name); err != nil {
			return layout, fmt.Errorf("<%.40s> in the format string is not a valid field name; `bjobs --help` lists them", name)
		}
		if column.Width, err = fields.ParseWidth(size); err != nil {
			return layout, err
		}
		layout.Columns = append(layout.Columns, column)
	}
	if len(layout.Columns) == 0 {
		return layout, errors.New("-o names no field; give some, as in -o 'jobid stat'")
	}
	layout.Columns[len(layout.Columns)-1].Suffix = ""
	return layout, nil
}

// PrintFormat writes a dash for what is empty, so that every line has the same number of words.
func PrintFormat(to io.Writer, layout fields.Layout[Job], jobs []Job, heading bool) error {
	out := bufio.NewWriter(to)
	if heading {
		_, _ = out.Write(layout.AppendLine(nil, layout.Titles(), "")) // Flush gives any error.
	}
	for _, j := range jobs {
		cells := layout.Cells(j)
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		_, _ = out.Write(layout.AppendLine(out.AvailableBuffer(), cells, ""))
	}
	return out.Flush()
}

// PrintJSON also has a record for each id that no job has.
func PrintJSON(to io.Writer, layout fields.Layout[Job], jobs []Job, unknown []job.ID) error {
	records := []map[string]string{}
	for _, j := range jobs {
		record := map[string]string{}
		for i, cell := range layout.Cells(j) {
			record[layout.Columns[i].Title] = cell
		}
		records = append(records, record)
	}
	for _, id := range unknown {
		records = append(records, map[string]string{"JOBID": id.String(), "ERROR": NotFound(id)})
	}
	return render.JSON(to, struct {
		Command string              `json:"COMMAND"`
		Jobs    int                 `json:"JOBS"`
		Records []map[string]string `json:"RECORDS"`
	}{"bjobs", len(records), records})
}

// NotFound is what tools look for.
func NotFound(id job.ID) string { return fmt.Sprintf("Job <%s> is not found", id) }

// PrintTable writes bjobs' usual columns. Unless it is wide, it cuts names as LSF does, which keeps the end of a job's.
func PrintTable(to io.Writer, jobs []Job, heading, wide, withReasons bool) error {
	const format, nameWidth = "%-7s %-7s %-5s %-10s %-11s %-11s %-10s %s\n", 10
	out := bufio.NewWriter(to)
	if heading {
		fmt.Fprintf(out, format, "JOBID", "USER", "STAT", "QUEUE", "FROM_HOST", "EXEC_HOST", "JOB_NAME", "SUBMIT_TIME")
	}
	for _, j := range jobs {
		user, queue, hosts, name := j.Owner.Name, string(j.Request.Queue), j.hosts(), []rune(j.Name())
		if wide {
			hosts = cmp.Or(hosts, "   -")
		} else {
			user, queue, hosts = fmt.Sprintf("%.7s", user), fmt.Sprintf("%.10s", queue), fmt.Sprintf("%.11s", hosts)
		}
		if !wide && len(name) > nameWidth {
			name = append([]rune{'*'}, name[len(name)-nameWidth+1:]...)
		}
		fmt.Fprintf(out, format, j.ID.Array(), job.Printable(user), j.Status(), queue, job.Server, hosts, job.Printable(string(name)), moment(j.SubmittedAt))
		if withReasons && j.PendingReason() != "" {
			fmt.Fprintf(out, " %s;\n", job.Printable(j.PendingReason()))
		}
	}
	return out.Flush()
}
