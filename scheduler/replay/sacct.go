package replay

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

// SacctCommand lists a month of jobs with all that a replay uses.
const SacctCommand = "sacct -aXP -S now-30days -o JobID,User,Account,Partition,Submit,Eligible,Start,End,Timelimit,ReqTRES,AllocTRES,JobName"

// isSacct also knows sacct's other layouts, so that they are refused with the right command.
func isSacct(source textfile.Source) bool {
	return sacctHeader().MatchString(source.Text[:min(len(source.Text), 16<<10)])
}

var (
	sacctHeader = script.Regexp(`(?im)\b(alloc|req)tres\b|(^|\|) *jobid(raw)? *\||\|jobid(raw)?$|^ *jobid .*\n-+ -|\|\d{4}-\d\d-\d\dT[\d:]{8}\|`)
	// sacctDelimiter finds the one beside the first column that every file needs. It is | unless a spreadsheet has saved the file.
	sacctDelimiter = script.Regexp(`(?im)\bstart"? *([|,;\t])|([|,;\t]) *"?start"?$`)
	sacctID        = script.Regexp(`^\d+([_+]\d+|_\[.*)?(\.\S+)?$`)
)

// sacctRow maps a column's name, in lower case, to its cell.
type sacctRow map[string]string

// sacctJob is a job that Slurm ran to its end.
type sacctJob struct {
	Job
	eligible, start, end time.Time
}

func (w *Workload) readSacct(source textfile.Source) (*Schedule, error) {
	var header []string
	var jobs []sacctJob
	// A job that was requeued can have several rows, and files that were joined can overlap. The last row counts.
	positions, unfinished := map[string]int{}, map[string]bool{}
	number, row, delimiter := 0, sacctRow{}, '|'
	if found := sacctDelimiter().FindStringSubmatch(source.Text); found != nil {
		delimiter = rune((found[1] + found[2])[0])
	}
	for line := range strings.Lines(source.Text) {
		number++
		line = strings.Trim(line, " \n")
		cells := splitSacctLine(line, delimiter)
		if names := sacctColumns(cells); names != nil {
			if err := checkSacctColumns(names); err != nil {
				return nil, source.ErrorAt(number, "%w", err)
			}
			header, row = names, sacctRow{}
			continue
		}
		if header == nil || strings.TrimSpace(strings.Join(cells, "")) == "" || len(cells) == 1 && strings.ContainsAny(line[:1], "#`$") {
			continue // A title, a comment, or what surrounds text that was pasted.
		}
		next, ran, err := row.read(header, cells)
		position, repeated := positions[next.Label]
		switch {
		case err != nil:
			return nil, source.ErrorAt(number, "%w", err)
		case strings.Contains(next.Label, "."): // A step.
		case !ran:
			unfinished[next.Label] = true
		case repeated:
			jobs[position] = next
		default:
			positions[next.Label], jobs = len(jobs), append(jobs, next)
		}
	}
	if header == nil {
		return nil, fmt.Errorf("%s is from sacct, but has no header with | between its columns; make it with `%s`", source.Name, SacctCommand)
	}
	for label := range positions {
		delete(unfinished, label)
	}
	if len(unfinished) > 0 {
		w.Notes = append(w.Notes, fmt.Sprintf("%s: passed over %s that never ran or had yet to end", source.Name, job.Count(len(unfinished), "job")))
	}
	if len(jobs) > 0 && !slices.ContainsFunc(jobs, func(j sacctJob) bool { return j.Request.Devices() > 0 }) {
		w.Notes = append(w.Notes, source.Name+": no job has a GPU; Slurm records them only if AccountingStorageTRES lists gres/gpu")
	}
	return w.useSacctJobs(jobs), nil
}

// splitSacctLine reads quotes only where a spreadsheet wrote the line, since sacct leaves those in a job's name as they are.
func splitSacctLine(line string, delimiter rune) []string {
	if delimiter != '|' || strings.HasPrefix(line, `"`) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes = delimiter, true
		if cells, err := reader.Read(); err == nil {
			return cells
		}
	}
	return strings.Split(line, string(delimiter))
}

// sacctColumns gives nil for a line that is no header.
func sacctColumns(cells []string) (names []string) {
	isID := func(cell string) bool {
		return slices.Contains([]string{"jobid", "jobidraw"}, strings.ToLower(strings.TrimSpace(cell)))
	}
	if len(cells) < 2 || !slices.ContainsFunc(cells, isID) || slices.ContainsFunc(cells, sacctID().MatchString) {
		return nil
	}
	for _, cell := range cells {
		names = append(names, strings.ToLower(strings.TrimSpace(cell)))
	}
	return names
}

func checkSacctColumns(names []string) error {
	for _, either := range [][]string{{"Submit", "Eligible"}, {"Start"}, {"End", "Elapsed"}, {"AllocTRES", "ReqTRES"}} {
		if !slices.ContainsFunc(either, func(name string) bool { return slices.Contains(names, strings.ToLower(name)) }) {
			return fmt.Errorf("the column %s is missing; make the file with `%s`", either[0], SacctCommand)
		}
	}
	return nil
}

// read takes a line's cells. sacct does not escape a | in text that users choose, so spare cells
// are given to each such column in turn, until the row makes sense.
func (r sacctRow) read(header, cells []string) (next sacctJob, ran bool, err error) {
	spare := len(cells) - len(header)
	err = fmt.Errorf("the row has %d cells and the header has %d; mend the row or delete it", len(cells), len(header))
	for wide, name := range header {
		isText := slices.Contains([]string{"jobname", "comment", "constraints", "workdir", "submitline", "admincomment"}, name)
		if spare < 0 || spare > 0 && !isText {
			continue
		}
		joined := slices.Concat(cells[:wide], []string{strings.Join(cells[wide:wide+spare+1], "|")}, cells[wide+spare+1:])
		for i, column := range header {
			r[column] = strings.TrimSpace(joined[i])
		}
		if next, ran, err = r.job(); err == nil || spare == 0 {
			break
		}
	}
	return next, ran, err
}

func (r sacctRow) job() (next sacctJob, ran bool, err error) {
	next.Label, next.User = cmp.Or(r["jobid"], r["jobidraw"]), r["user"]
	if !sacctID().MatchString(next.Label) {
		return next, false, fmt.Errorf("%.40q is not a job's id; mend the row or delete it", next.Label)
	}
	if strings.Contains(next.Label, ".") {
		return next, false, nil
	}
	var submitted time.Time
	for column, target := range map[string]*time.Time{"submit": &submitted, "eligible": &next.eligible, "start": &next.start, "end": &next.end} {
		if *target, err = parseSacctMoment(r[column]); err != nil {
			return next, false, err
		}
	}
	if _, hasEnd := r["end"]; !hasEnd && !next.start.IsZero() && r["state"] != "RUNNING" {
		elapsed, err := slurm.ParseLength(r["elapsed"])
		if err != nil {
			return next, false, fmt.Errorf("in Elapsed: %w", err)
		}
		next.end = next.start.Add(elapsed)
	}
	// A job is not waiting for resources while it is held, or waits for another job.
	next.eligible = cmp.Or(next.eligible, submitted, next.start)
	held, hasColumn := r["alloctres"]
	if next.start.IsZero() || next.end.IsZero() || hasColumn && held == "" || r["nodelist"] == "None assigned" {
		return next, false, nil
	}
	if next.eligible.After(next.start) {
		next.eligible = next.start
	}
	next.Request, err = r.request()
	return next, true, err
}

// parseSacctMoment gives the zero time for one that has not come.
func parseSacctMoment(text string) (time.Time, error) {
	if text == "" || text == "Unknown" || text == "None" {
		return time.Time{}, nil
	}
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Unix(int64(seconds), 0), nil
	}
	at, err := time.ParseInLocation("2006-01-02T15:04:05", strings.Replace(text, " ", "T", 1), time.Local)
	if err != nil || at.Year() < 1970 || at.Year() > 2100 {
		return at, fmt.Errorf("%.40q is not a time such as 2027-01-31T18:00:00; run sacct without SLURM_TIME_FORMAT", text)
	}
	return at, nil
}

func (r sacctRow) request() (job.Request, error) {
	held, err := parseTRES(cmp.Or(r["alloctres"], r["reqtres"]))
	asked, askedErr := parseTRES(cmp.Or(r["reqtres"], r["alloctres"]))
	if err = cmp.Or(err, askedErr); err != nil {
		return job.Request{}, err
	}
	queue, _, _ := strings.Cut(r["partition"], ",")
	nodes := max(held.nodes, 1)
	onEach := func(total int) int { return (total + nodes - 1) / nodes }
	request := job.Request{
		Name: job.Printable(r["jobname"]), Queue: job.QueueName(queue), Account: r["account"], Nodes: nodes,
		CPUs: inventory.OneCPU * inventory.MilliCPU(onEach(held.cpus)), Memory: held.memory / inventory.Bytes(nodes),
	}
	switch {
	case held.gpus > 0:
		request.GPUs = script.GPUs(onEach(held.gpus))
	case held.shards > 0:
		request.Shards = onEach(held.shards)
	case held.percent > 0:
		request.GPUs = inventory.WholeGPU / 100 * inventory.Share(min(onEach(held.percent), 100))
	}
	if request.Devices() > 0 {
		request.Models = asked.models
	}
	if limit := r["timelimit"]; limit != "" && limit != "Partition_Limit" && limit != "INVALID" {
		if request.Time, err = slurm.ParseTime(limit); err != nil {
			return request, fmt.Errorf("in Timelimit: %w", err)
		}
	}
	return request, nil
}

// tres is Slurm's list of what a job has on all its nodes together.
type tres struct {
	nodes, cpus, gpus, shards, percent int
	memory                             inventory.Bytes
	models                             []string
}

func parseTRES(list string) (t tres, err error) {
	typed := 0
	counts := map[string]*int{"node": &t.nodes, "cpu": &t.cpus, "gres/gpu": &t.gpus, "gres/shard": &t.shards, "gres/mps": &t.percent}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, amount, isPair := strings.Cut(item, "=")
		switch model, isTyped := strings.CutPrefix(name, "gres/gpu:"); {
		case !isPair:
			err = errors.New("it has no =")
		case name == "mem":
			t.memory, err = script.SizeIn("M")(amount)
		case counts[name] != nil:
			*counts[name], err = script.ParseCount(amount)
		case isTyped:
			var count int
			count, err = script.ParseCount(amount)
			typed, t.models = typed+count, append(t.models, model)
		}
		if err != nil {
			return t, fmt.Errorf("%.40q is not a resource such as gres/gpu=2: %w", item, err)
		}
	}
	t.gpus = max(t.gpus, typed)
	return t, nil
}

// useSacctJobs counts times from the first job's, and gives the schedule that Slurm made.
func (w *Workload) useSacctJobs(jobs []sacctJob) *Schedule {
	var recorded Schedule
	slices.SortStableFunc(jobs, func(a, b sacctJob) int { return a.eligible.Compare(b.eligible) })
	w.Jobs = make([]Job, len(jobs))
	for i, j := range jobs {
		start := j.start.Sub(jobs[0].eligible)
		j.Submit, j.Runtime = j.eligible.Sub(jobs[0].eligible), max(j.end.Sub(j.start), 0)
		w.Jobs[i] = j.Job
		recorded.Runs = append(recorded.Runs, Run{Job: &w.Jobs[i], Start: start, End: start + j.Runtime})
	}
	return &recorded
}
