package replay

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

// The Standard Workload Format has 18 fields, where -1 means unknown. These are the ones used.
const (
	swfID            = 0
	swfSubmit        = 1
	swfRuntime       = 3
	swfGivenProcs    = 4
	swfAskedProcs    = 7
	swfAskedTime     = 8
	swfUser          = 11
	swfFields        = 18
	maxSWFProcessors = 1 << 20
)

// isSWF tells the Standard Workload Format from CSV, by the first line that is no comment.
func isSWF(s textfile.Source) bool {
	for line := range strings.Lines(s.Text) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0][0] != ';' {
			_, err := strconv.Atoi(fields[0])
			return err == nil && len(fields) > swfUser || strings.HasSuffix(strings.TrimSuffix(s.Name, ".gz"), ".swf")
		}
	}
	return false
}

// readSWF reads a log in which each processor stands for a GPU. With no nodes yet, it makes one
// for each processor of the log's machine. Otherwise a job takes as few of the largest as it can.
func (w *Workload) readSWF(source textfile.Source) error {
	perNode := 1
	for _, node := range w.Nodes {
		perNode = max(perNode, len(node.GPUs))
	}
	number, declared, widest, skipped := 0, 0, 0, 0
	for line := range strings.Lines(source.Text) {
		number++
		line, comment, _ := strings.Cut(line, ";")
		if count, found := strings.CutPrefix(strings.TrimSpace(comment), "MaxProcs:"); found {
			declared, _ = strconv.Atoi(strings.TrimSpace(count))
		}
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		values, err := swfValues(fields)
		if err != nil {
			return source.ErrorAt(number, "%w", err)
		}
		processors := int(cmp.Or(max(values[swfAskedProcs], 0), values[swfGivenProcs]))
		if processors <= 0 || values[swfRuntime] <= 0 || values[swfSubmit] < 0 {
			skipped++
			continue
		}
		seconds := func(field int) time.Duration { return time.Duration(max(values[field], 0)*1000) * time.Millisecond }
		nodes := (processors + perNode - 1) / perNode
		widest = max(widest, processors)
		w.Jobs = append(w.Jobs, Job{
			Label: fields[swfID], User: "u" + fields[swfUser], Submit: seconds(swfSubmit), Runtime: seconds(swfRuntime),
			Request: job.Request{
				Nodes: nodes, Time: seconds(swfAskedTime),
				GPUNeed: job.GPUNeed{GPUs: inventory.GPUs((processors + nodes - 1) / nodes)},
			},
		})
	}
	if skipped > 0 {
		w.Notes = append(w.Notes, fmt.Sprintf("%s: passed over %s with no run time, size or submit time", source.Name, job.Count(skipped, "job")))
	}
	if size := cmp.Or(max(declared, 0), widest); len(w.Nodes) == 0 {
		if size > maxSWFProcessors {
			return fmt.Errorf("%s is of a machine with %d processors, too many to make a node of each; give --nodes", source.Name, size)
		}
		for i := range size {
			w.Nodes = append(w.Nodes, newNode(fmt.Sprint("p", i), []string{"GPU"}))
		}
	}
	return nil
}

func swfValues(fields []string) ([]float64, error) {
	if len(fields) != swfFields {
		return nil, fmt.Errorf("a job in the Standard Workload Format has %d fields, and this has %d", swfFields, len(fields))
	}
	values := make([]float64, swfAskedTime+1)
	for i := range values {
		var err error
		values[i], err = strconv.ParseFloat(fields[i], 64)
		if err != nil || !(values[i] >= -1 && values[i] <= latestSecond) {
			return nil, fmt.Errorf("field %d, %q, is not a number from -1 to %.0f", i+1, fields[i], latestSecond)
		}
	}
	return values, nil
}
