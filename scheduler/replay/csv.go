package replay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

// newNode has what a simulated node has by default: 8 CPUs and 64G for each GPU.
func newNode(name string, gpuModels []string) plan.Node {
	node, gpus := plan.Node{Name: inventory.NodeName(name)}, len(gpuModels)
	node.CPUs = 8 * inventory.OneCPU * inventory.MilliCPU(max(gpus, 1))
	node.Memory = 64 * inventory.GiB * inventory.Bytes(max(gpus, 1))
	for i, model := range gpuModels {
		model = cmp.Or(model, "GPU")
		node.GPUs = append(node.GPUs, inventory.GPU{UUID: inventory.UUID(fmt.Sprint(name, ":", i)), Index: i, Product: model, Model: inventory.Model(model)})
	}
	return node
}

// readNodes reads nodes.csv.
func (w *Workload) readNodes(source textfile.Source) error {
	t, err := readTable(source, []string{"name", "gpus", "model", "cpus", "mem"}, []string{"gpus", "cpus"})
	if err != nil {
		return err
	}
	defer func() { w.Notes = append(w.Notes, t.notes()...) }()
	seen := map[string]int{}
	err = t.each(func(r *row) {
		name := cmp.Or(r.text("name"), fmt.Sprint("node", len(w.Nodes)+1))
		r.unique("name", name, seen)
		if r.text("gpus")+r.text("cpus") == "" && (len(r.cells) < r.width || strings.Contains(name, " ")) {
			r.fail("gpus", fmt.Errorf("%q has neither GPUs nor CPUs; if it is no node, delete the row", name))
		}
		node := newNode(name, slices.Repeat([]string{r.text("model")}, cell(r, "gpus", 0, countUpTo(0, inventory.MaxGPUsPerNode))))
		node.CPUs, node.Memory = cell(r, "cpus", node.CPUs, inventory.ParseCPUs), cell(r, "mem", node.Memory, inventory.ParseBytes)
		if node.CPUs == 0 || node.Memory == 0 {
			r.fail("cpus and mem", errors.New("a node needs some of each; leave a cell empty for the default"))
		}
		w.Nodes = append(w.Nodes, node)
	})
	if err == nil && len(w.Nodes) == 0 {
		err = fmt.Errorf("%s lists no nodes", source.Name)
	}
	return err
}

// unique also refuses a spreadsheet's row of sums, which would otherwise pass for a huge node or job.
func (r *row) unique(column, label string, seen map[string]int) {
	if first, repeated := seen[label]; repeated {
		r.fail(column, fmt.Errorf("%q is also on line %d; give each row its own", label, first))
	}
	if word := strings.ToLower(strings.TrimSuffix(label, ":")); word == "total" || word == "sum" || word == "grand total" {
		r.fail(column, fmt.Errorf("%q looks like a row of sums; delete the row", label))
	}
	seen[label] = r.line
}

// readJobs reads jobs.csv.
func (w *Workload) readJobs(source textfile.Source) error {
	t, err := readTable(source,
		[]string{"id", "submit", "runtime", "time", "nodes", "gpus", "model", "cpus", "mem", "user", "now", "name", "queue", "licenses", "checkpoint"}, []string{"runtime", "time"})
	if err != nil {
		return err
	}
	defer func() { w.Notes = append(w.Notes, t.notes()...) }()
	seen := map[string]int{}
	return t.each(func(r *row) {
		next := Job{Label: cmp.Or(r.text("id"), strconv.Itoa(len(w.Jobs)+1)), User: r.text("user"), Submit: cell(r, "submit", 0, parseSeconds)}
		r.unique("id", next.Label, seen)
		next.Request = job.Request{
			Nodes: cell(r, "nodes", 1, countUpTo(1, 1e9)), Queue: job.QueueName(job.Printable(r.text("queue"))), Licenses: cell(r, "licenses", nil, parseLicenses),
			CPUs: cell(r, "cpus", 0, inventory.ParseCPUs), Memory: cell(r, "mem", 0, inventory.ParseBytes),
			Time: cell(r, "time", 0, parseSeconds), Now: cell(r, "now", false, parseTruth), Name: job.Printable(r.text("name")),
		}
		if sizes := r.text("gpus"); !strings.Contains(sizes, "|") { // A comma may be a decimal one.
			next.Request.GPUs = cell(r, "gpus", 0, inventory.ParseGPUs)
		} else if err := next.Request.SetGPUs(strings.ReplaceAll(sizes, "|", ",")); err != nil {
			r.fail("gpus", errors.New(strings.ReplaceAll(err.Error(), "8,4,2", "8|4|2")))
		}
		next.Checkpoint = cell(r, "checkpoint", 0, parseSeconds)
		next.Runtime = cell(r, "runtime", next.Request.Time, parseSeconds)
		if r.text("runtime")+r.text("time") == "" {
			r.fail("runtime", errors.New("it is empty, and there is no time limit to take it from"))
		}
		for model := range strings.SplitSeq(r.text("model"), "|") {
			model = strings.TrimSpace(model)
			if model != "" && next.Request.GPUs > 0 {
				next.Request.Models = append(next.Request.Models, model)
			}
		}
		w.Jobs = append(w.Jobs, next)
	})
}

func parseLicenses(text string) ([]job.License, error) {
	return job.AppendList(nil, strings.ReplaceAll(text, "|", ","), job.ParseLicense)
}
