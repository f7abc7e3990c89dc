package plan_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// world is a cluster that tests describe in words, and step through time.
type world struct {
	plan.Snapshot
	rules policy.Policy
	now   time.Time
	last  job.Number
	// learns means that the jobs which finish go into the history and count for fair share.
	learns bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newWorld takes nodes such as "a=8xP100" or "b=4xT4,cpus=16,mem=32G".
func newWorld(nodes ...string) *world {
	w := &world{Snapshot: plan.Snapshot{Uses: rank.Uses{}}, rules: policy.Default(), now: noon}
	for _, text := range nodes {
		fields := strings.FieldsFunc(text, func(r rune) bool { return r == '=' || r == ',' })
		count, model, _ := strings.Cut(fields[1], "x")
		node := newNode(fields[0], must(strconv.Atoi(count)), model)
		for i := 2; i < len(fields); i += 2 {
			if fields[i] == "cpus" {
				node.CPUs = must(inventory.ParseCPUs(fields[i+1]))
			} else {
				node.Memory = must(inventory.ParseBytes(fields[i+1]))
			}
		}
		w.Nodes = append(w.Nodes, node)
	}
	return w
}

func newNode(name string, gpus int, model string) plan.Node {
	node := plan.Node{Name: inventory.NodeName(name)}
	node.CPUs, node.Memory = inventory.MilliCPU(8000*max(gpus, 1)), inventory.Bytes(64*max(gpus, 1))*inventory.GiB
	for i := range gpus {
		node.GPUs = append(node.GPUs, inventory.GPU{
			UUID: inventory.UUID(fmt.Sprint(name, "/", i)), Index: i, Product: model, Model: inventory.Model(model), Memory: 16 * inventory.GiB,
		})
	}
	return node
}

// request reads submit's flags.
func request(flags string) job.Request {
	r := job.Request{Queue: job.DefaultQueue, Nodes: 1, Grace: job.DefaultGrace, Name: "job"}
	for words := strings.Fields(flags); len(words) > 0; words = words[1:] {
		if words[0] == "--now" {
			r.Now = true
			continue
		}
		switch flag, value := words[0], words[1]; flag {
		case "-g":
			must(0, r.SetGPUs(value))
		case "--license":
			r.Licenses = must(job.AppendList(nil, value, job.ParseLicense))
		case "--shards":
			r.Shards = must(strconv.Atoi(value))
		case "--mig":
			r.MIG = inventory.ProfileName(value)
		case "--gpu-mem":
			r.GPUMemory = must(inventory.ParseBytes(value))
		case "--isolation":
			r.Hard = true
		case "--grace":
			r.Grace = must(job.ParseDuration(value))
		case "-c":
			r.CPUs = must(inventory.ParseCPUs(value))
		case "--mem":
			r.Memory = must(inventory.ParseBytes(value))
		case "-t":
			r.Time = must(job.ParseDuration(value))
		case "--nodes":
			r.Nodes = must(strconv.Atoi(value))
		case "--model":
			r.Models = strings.Split(value, ",")
		case "--on":
			r.On = job.Texts[inventory.NodeName](strings.Split(value, ","))
		case "--not-on":
			r.NotOn = job.Texts[inventory.NodeName](strings.Split(value, ","))
		case "-q":
			r.Queue = job.QueueName(value)
		case "--account":
			r.Account = value
		case "-u": // OWNER, or OWNER/ANYTHING for jobs with different names.
			r.Name = value
		case "--yield":
			r.Preemptible = job.Preemptible(value)
		case "--array":
			r.Array = must(job.ParseOrderedArray(value))
		case "--begin":
			r.Begin = noon.Add(must(job.ParseDuration(value)))
		default:
			panic(flag)
		}
		words = words[1:]
	}
	return r
}

func (w *world) addLicense(name job.LicenseName, count policy.Seats, per policy.LicenseUnit) {
	w.rules.Licenses = append(w.rules.Licenses, policy.License{Name: name, Count: &count, Per: per})
}

func (w *world) add(r job.Request) job.ID {
	w.last++
	id, owner := job.ID{Number: w.last}, job.User{Name: "user"}
	if r.Name != "job" {
		name, _, _ := strings.Cut(r.Name, "/")
		owner = job.User{Name: name, UID: job.UID(r.Name[0])}
	}
	w.Jobs = append(w.Jobs, must(job.Apply(nil, &job.Event{
		Notice:     job.Notice{Kind: job.EventSubmitted, Job: id, At: w.now},
		Submission: &job.Submission{Owner: owner, Request: r},
	})))
	return id
}

func (w *world) submit(flags ...string) {
	for _, one := range flags {
		w.add(request(one))
	}
}

func (w *world) job(number job.Number) *job.Job {
	i, found := job.Find(w.Jobs, job.ID{Number: number})
	if !found {
		panic(fmt.Sprint("no job ", number))
	}
	return w.Jobs[i]
}

func (w *world) apply(number job.Number, event job.Event) { w.applyTo(job.ID{Number: number}, event) }

// applyTo gives a member its record if it has none.
func (w *world) applyTo(id job.ID, event job.Event) {
	event.Job, event.At = id, w.now
	i, found := job.Find(w.Jobs, id)
	if !found {
		w.Jobs = slices.Insert(w.Jobs, i, w.job(id.Number).Unrecorded(id))
	}
	before := w.Jobs[i]
	w.Jobs[i] = must(job.Apply(before, &event))
	if id.Member {
		array, _ := job.Find(w.Jobs, id.Array())
		w.Jobs[array] = w.Jobs[array].Count(before, w.Jobs[i])
	}
}

func event(kind job.EventKind, reason job.ReasonCode) job.Event {
	return job.Event{Notice: job.Notice{Kind: kind}, Reason: job.Reason{Code: reason}}
}

// finish ends one job or member, and an array with its last member.
func (w *world) finish(id job.ID) {
	w.applyTo(id, event(job.EventEnded, job.ReasonExit))
	if i, _ := job.Find(w.Jobs, id); w.learns && w.Jobs[i].Last() != nil {
		ended := w.Jobs[i]
		payer := rank.PayerOf(ended)
		w.Runs, _ = w.Runs.Learn(ended)
		w.Uses[payer] = w.Uses[payer].Plus(ended.Last(), w.now, w.rules.Priority.HalfLife, w.rules.ModelWeights.Weigher())
	}
	w.Jobs = slices.DeleteFunc(slices.Clone(w.Jobs), func(j *job.Job) bool {
		return j.State.Ended() || j.Members != nil && j.Members.Waiting+j.Members.Running == 0
	})
}

// teach puts some runs of a job into the history, as if they had just ended.
func (w *world) teach(runs int, length time.Duration, flags string) {
	past := newWorld()
	past.submit(flags)
	ended := *past.Jobs[0]
	ended.Attempts = []job.Attempt{{StartedAt: w.now.Add(-length), Exit: &job.Exit{At: w.now, Reason: job.Reason{Code: job.ReasonExit}}}}
	ended.SubmittedAt = w.now.Add(-length)
	for range runs {
		w.Runs, _ = w.Runs.Learn(&ended)
	}
}

// leave has victims go, and wait again.
func (w *world) leave(numbers ...job.Number) {
	for _, number := range numbers {
		w.apply(number, event(job.EventRequeued, cmp.Or(w.job(number).Reason.Code, job.ReasonPreempted)))
	}
}

func (w *world) end(numbers ...job.Number) {
	w.Jobs = slices.DeleteFunc(slices.Clone(w.Jobs), func(j *job.Job) bool { return slices.Contains(numbers, j.ID.Number) })
}

func (w *world) plan() *plan.Plan {
	snapshot := w.Snapshot
	snapshot.Jobs = slices.Clone(w.Jobs)
	return plan.Make(snapshot, w.rules, w.now)
}

func (w *world) adopt(made *plan.Plan) {
	for _, start := range made.Starts {
		w.applyTo(start.Job.ID, job.Event{Notice: job.Notice{Kind: job.EventAssigned}, Parts: start.Parts, Size: start.Size, Standing: start.Standing})
		w.applyTo(start.Job.ID, job.Event{Notice: job.Notice{Kind: job.EventStarted}})
	}
	for _, eviction := range made.Evictions {
		w.applyTo(eviction.Job.ID, event(job.EventPreempting, ""))
		for _, victim := range eviction.Victims {
			w.applyTo(victim.ID, event(job.EventStopping, job.ReasonPreempted))
		}
	}
	for _, refused := range made.Refused {
		w.end(refused.ID.Number)
	}
	for _, opening := range made.Openings {
		if opening.Due {
			w.applyTo(opening.Attempt.Job, event(job.EventStopping, job.ReasonResized))
		}
	}
	w.Reservations, w.Memory = made.Reservations, made.Memory
}

// settle plans until nothing more starts, as the controller does.
func (w *world) settle() *plan.Plan {
	for {
		made := w.plan()
		w.adopt(made)
		if len(made.Starts)+len(made.Refused)+len(made.Evictions) == 0 {
			return made
		}
	}
}

func places(parts []job.Part) string {
	var names []string
	for _, part := range parts {
		names = append(names, part.Place())
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// outcome says what has become of a job: "a:0,1", "a:0,1 in 10m", "a:0,1 open", "stopping" or "waits".
// For an array it counts the members.
func (w *world) outcome(number job.Number) string {
	switch j := w.job(number); {
	case j.Members != nil:
		return j.Members.Describe()
	case j.State == job.Stopping:
		return "stopping"
	case j.State.Placed():
		return places(j.Last().Parts)
	}
	for _, r := range w.Reservations {
		if r.Job.Number == number && r.Start.IsZero() {
			return places(r.Parts) + " open"
		} else if r.Job.Number == number {
			return places(r.Parts) + " in " + job.FormatDuration(r.Start.Sub(w.now))
		}
	}
	return "waits"
}

func (w *world) expect(t *testing.T, outcomes map[job.Number]string) {
	t.Helper()
	w.settle()
	for number, want := range outcomes {
		if got := w.outcome(number); got != want {
			t.Errorf("job %d: got %q, want %q", number, got, want)
		}
	}
}

// admit refuses what the controller would, at a site with no rules.
func (w *world) admit(request job.Request) (job.Request, error) {
	return request, errors.Join(request.Check(), plan.Check(&request, w.Nodes, &w.rules))
}

// planned describes a pass, for the log of a property that has failed.
type planned struct {
	*world
	made *plan.Plan
}

func (p planned) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "pass at %s, by %s with %d reservations:", p.now.Sub(noon), p.rules.Order, p.rules.Reservations)
	for _, node := range p.Nodes {
		fmt.Fprintf(&text, " %s=%dx%s,cpus=%s", node.Name, len(node.GPUs), node.GPUs[0].Model, node.CPUs)
	}
	for _, license := range p.rules.Licenses {
		fmt.Fprintf(&text, " %s=%d", license.Name, *license.Count)
	}
	for _, j := range p.Jobs {
		fmt.Fprintf(&text, "\n%s %s -q %s %s: %s", j.ID, j.Owner.Name, j.Request.Queue, j.Request.Flags(), j.State)
		if j.State.Placed() {
			fmt.Fprintf(&text, " on %s for %s", places(j.Last().Parts), j.Ran(p.now))
		}
	}
	for _, start := range p.made.Starts {
		fmt.Fprintf(&text, "\nstarts %s on %s", start.Job.ID, places(start.Parts))
	}
	for _, r := range p.made.Reservations {
		fmt.Fprintf(&text, "\nreserves %s for %s in %s", places(r.Parts), r.Job, max(r.Start.Sub(p.now), -1))
	}
	for _, eviction := range p.made.Evictions {
		for _, victim := range eviction.Victims {
			fmt.Fprintf(&text, "\npreempts %s for %s", victim.ID, eviction.Job.ID)
		}
	}
	return text.String()
}
