package supervisor

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// stepKeeper lets an attempt's steps start as there is room for them, and writes down each start and end. A step's client
// starts its tasks, on whichever nodes they are.
type stepKeeper struct {
	record Record
	spec   *Spec

	mutex sync.Mutex
	table *step.Table
	// count is how many have started.
	count   int
	waiting []*keptStep
	running map[job.StepID]*keptStep
}

type keptStep struct {
	job.Step
	request *step.Request
	// recorded is false past job.MaxSteps, where a step that overlaps still runs, such as one of a loop that watches the job.
	recorded bool
	// messages go to its client, and are dropped if that has fallen far behind.
	messages chan step.Message
}

func newStepKeeper(record Record, spec *Spec) *stepKeeper {
	k := &stepKeeper{record: record, spec: spec, table: step.NewTable(&spec.Request, spec.Parts), running: map[job.StepID]*keptStep{}}
	earlier, _ := record.StepsFrom(0) // There are some if an earlier task server died.
	for _, one := range earlier {
		if one.EndedAt.IsZero() {
			k.count++
		}
	}
	return k
}

// nextID keeps apart the steps of a job that runs on each of its nodes, where each node keeps its own.
func (k *stepKeeper) nextID() job.StepID {
	if k.spec.Request.EachNode {
		return job.StepID(k.count*len(k.spec.Parts) + k.spec.Rank)
	}
	return job.StepID(k.count)
}

func (s *keptStep) tell(message step.Message) {
	select {
	case s.messages <- message:
	default:
	}
}

// run lasts from a step's request until its end.
func (k *stepKeeper) run(c *client, jobEnded <-chan struct{}) {
	defer c.untilLeft(jobEnded)()
	stream := &console.ByteStream{Channel: c.Channel, Kind: console.KindStep}
	kept, sent := &keptStep{request: c.Setup.Step, messages: make(chan step.Message, 16)}, make(chan struct{})
	go func() {
		defer close(sent)
		for message := range kept.messages {
			_ = json.NewEncoder(stream).Encode(message) // If the client has gone, the read below ends too.
		}
	}()
	k.add(kept)
	var last step.Message
	_ = json.NewDecoder(io.LimitReader(stream, console.MaxData)).Decode(&last) // With no result, the client has gone.
	if last.Result == nil {
		last.Result = &job.StepResult{Stopped: job.ReasonCancelled}
		k.awaitAbandonedTasks(kept, jobEnded)
	}
	k.end(kept, *last.Result)
	<-sent
	c.Send(console.Frame{Kind: console.KindExit})
	c.AwaitTaken()
}

// awaitAbandonedTasks keeps a step's resources while the tasks of a client that has gone are being ended. Those on other
// nodes cannot be seen from here, so it waits as long as a task that does not save its work may take.
func (k *stepKeeper) awaitAbandonedTasks(kept *keptStep, jobEnded <-chan struct{}) {
	k.mutex.Lock()
	k.waiting = slices.DeleteFunc(k.waiting, func(other *keptStep) bool { return other == kept })
	holds := !kept.StartedAt.IsZero() && !kept.request.Overlap
	k.mutex.Unlock()
	if !holds {
		return
	}
	marker := fmt.Sprint("TESSEL_STEP_ID=", kept.ID)
	remote := len(kept.Nodes) > 1 || kept.Nodes[0] != k.spec.Part().Node
	for began := time.Now(); !closed(jobEnded) && time.Since(began) < k.spec.Request.Grace+hangUpGrace+stopTimeout; time.Sleep(5 * pollEvery) {
		local := slices.ContainsFunc(k.spec.Members(), func(pid inventory.PID) bool { return process.HasVariable(pid, marker) })
		if !local && (!remote || time.Since(began) > hangUpGrace+stopTimeout) {
			return
		}
	}
}

func (k *stepKeeper) add(kept *keptStep) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if err := k.table.Check(kept.request); err != nil {
		kept.tell(step.Message{Refusal: err.Error()})
	} else if !k.start(kept) {
		k.waiting = append(k.waiting, kept)
		kept.tell(step.Message{Waiting: true})
	}
}

// start reports false for a step that must wait. It is called under the mutex.
func (k *stepKeeper) start(kept *keptStep) bool {
	if k.count >= job.MaxSteps && !kept.request.Overlap {
		kept.tell(step.Message{Refusal: fmt.Sprintf("the job has had %d steps, which is the most; use an array, or do more in each step", job.MaxSteps)})
		return true
	}
	grant := k.table.Take(k.nextID(), kept.request)
	if grant == nil {
		return false
	}
	if k.record.isStopping() {
		k.table.Release(grant.ID)
		kept.tell(step.Message{Refusal: "the job is stopping, so no step can start in it"})
		return true
	}
	name := job.Printable(kept.request.Name)
	kept.Step = job.Step{Attempt: k.spec.Attempt.Number, ID: grant.ID, Name: strings.ToValidUTF8(name[:min(len(name), job.MaxStepNameBytes)], ""), StartedAt: time.Now()}
	for i, share := range grant.Shares {
		kept.Nodes = append(kept.Nodes, share.Node)
		kept.Tasks, kept.CPUs, kept.GPUs = kept.Tasks+kept.request.Needs[i].Tasks, kept.CPUs+len(share.CPUs), kept.GPUs+len(share.GPUs)
	}
	kept.recorded = k.count < job.MaxSteps
	k.count, k.running[grant.ID] = k.count+1, kept
	k.writeDown(kept)
	grant.Grace = k.spec.Request.Grace
	kept.tell(step.Message{Grant: grant})
	return true
}

// end starts any waiting step that now fits, in the order in which they came. A large one does not hold up those
// behind it, since a step that runs may be waiting for one of them.
func (k *stepKeeper) end(kept *keptStep, result job.StepResult) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	close(kept.messages)
	k.waiting = slices.DeleteFunc(k.waiting, func(other *keptStep) bool { return other == kept })
	if kept.StartedAt.IsZero() {
		return
	}
	if result.Stopped != "" && result.Stopped != job.ReasonTimeout {
		result.Stopped = job.ReasonCancelled
	}
	kept.EndedAt, kept.StepResult = time.Now(), result
	k.writeDown(kept)
	k.table.Release(kept.ID)
	delete(k.running, kept.ID)
	k.waiting = slices.DeleteFunc(k.waiting, k.start)
}

// control passes an order on to a step's client.
func (k *stepKeeper) control(c *client) {
	order, answer := c.Setup.Control, step.Message{}
	k.mutex.Lock()
	for id, kept := range k.running {
		if order.Step == id || order.Step == step.All {
			kept.tell(step.Message{Control: order})
		}
	}
	if order.Step != step.All && k.running[order.Step] == nil {
		answer.Refusal = "no such step is running"
	}
	k.mutex.Unlock()
	_ = json.NewEncoder(&console.ByteStream{Channel: c.Channel, Kind: console.KindStep}).Encode(answer) // The client may have gone.
	c.End()
}

// writeDown may fail, as on a full disk. The step then runs unrecorded.
func (k *stepKeeper) writeDown(kept *keptStep) {
	if !kept.recorded {
		return
	}
	if file, err := os.OpenFile(k.record.file("steps"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_ = json.NewEncoder(file).Encode(&kept.Step)
		_ = file.Close()
	}
}

// StepsFrom gives each start and end of a step that is written after an offset, and the offset after them.
func (r Record) StepsFrom(offset int64) (steps []job.Step, next int64) {
	file, err := os.Open(r.file("steps"))
	if err != nil { // Most jobs have none.
		return nil, offset
	}
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, offset, math.MaxInt64-offset)) // What could not be read is tried again.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	for line := range bytes.Lines(text) {
		var one job.Step
		if json.Unmarshal(line, &one) == nil {
			steps = append(steps, one)
		}
	}
	return steps, offset + int64(len(text))
}
