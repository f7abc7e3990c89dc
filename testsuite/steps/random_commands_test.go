package steps

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

var seeds = flag.Uint64("seeds", 6, "how many random histories to try")

const mostWaiting = 30

var randomSite = fmt.Sprintf(`
limits = { waiting_per_user = %d }
queue = [{ name = "rush", preempts = ["default"], gpus_per_user = 2 }, { name = "spare", preemptible = true }]
`, mostWaiting)

// commandFuzzer throws commands at a farm.
type commandFuzzer struct {
	*farm
	dice *rand.Rand
	last job.Number
	// planned is adopted some steps later, as when planning runs beside them.
	planned *plan.Plan
}

func TestRandomCommandsKeepTheBooksStraight(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			c := &commandFuzzer{farm: newFarm(t, randomSite, 2, 2), dice: rand.New(rand.NewPCG(seed, 0))}
			for range 200 {
				c.batch()
				c.checkBooks()
			}
			c.calmDown()
			c.checkBooks()
			for _, caller := range []controller.Caller{user, other} {
				if _, err := c.offer(caller, array(fmt.Sprint("1-", mostWaiting)), false); err != nil {
					t.Errorf("jobs that have ended still count as waiting: %v", err)
				}
			}
		})
	}
}

func pick[T any](c *commandFuzzer, choices ...T) T { return choices[c.dice.IntN(len(choices))] }

func (c *commandFuzzer) oneIn(n int) bool { return c.dice.IntN(n) == 0 }

// batch is some steps that share a commit.
func (c *commandFuzzer) batch() {
	c.now = c.now.Add(pick(c, 0, time.Second, time.Second, time.Minute))
	if c.oneIn(40) {
		c.planned = nil
		c.restart()
	}
	if c.planned == nil {
		c.planned = c.plan()
	}
	if c.oneIn(2) {
		c.core.Adopt(c.now, c.planned)
		c.planned = nil
	}
	for range 1 + c.dice.IntN(4) {
		pick(c, c.submitSome, c.control, c.control, c.control, c.control, c.reorder, c.endSome, c.endSome, c.report, c.report)()
	}
	c.store.failing = c.oneIn(12)
	c.commit()
	c.store.failing = false
}

// someID is mostly a recent job's, and sometimes nobody's.
func (c *commandFuzzer) someID() job.ID {
	id := job.ID{Number: max(c.last+1-job.Number(c.dice.IntN(7)), 1)}
	if live := c.core.Snapshot().Jobs; len(live) > 0 && c.oneIn(2) {
		id = pick(c, live...).ID.Array()
	}
	if c.oneIn(3) {
		return member(id, job.Index(1+c.dice.IntN(4)))
	}
	return id
}

func (c *commandFuzzer) someRequest() job.Request {
	request := gpus(pick[inventory.Share](c, 1, 1, 1, 2))
	if !c.oneIn(3) {
		request.Array = must(job.ParseArray(pick(c, "1-4", "1-4", "1-4%1", "1-7:2")))
	}
	request.Nodes, request.EachNode = pick(c, 1, 1, 1, 2), c.oneIn(2)
	request.Queue = pick[job.QueueName](c, "", "", "rush", "spare")
	request.Preemptible = pick(c, "", "", "", job.PreemptNow, job.PreemptBetween)
	request.Retries, request.Time = pick(c, 0, 0, 1, 2), pick(c, 0, time.Hour)
	if c.oneIn(8) {
		request.Begin = c.now.Add(pick(c, -time.Hour, time.Minute))
	}
	for range pick(c, 0, 1, 1, 1, 2) {
		d := job.Dependency{Job: c.someID(), On: pick(c, job.OnSuccess, job.OnAny, job.OnAny, job.OnFailure)}
		if target := c.job(d.Job.Array()); target != nil && target.Members != nil && c.oneIn(2) {
			d, request.Array = job.Dependency{Job: target.ID, On: job.OnEach}, target.Request.Array
		}
		request.After = append(request.After, d)
	}
	return request
}

func (c *commandFuzzer) submitSome() {
	id, err := c.offer(pick(c, user, user, other), c.someRequest(), c.oneIn(10))
	c.mayRefuse(err)
	c.last = max(c.last, id.Number)
}

func (c *commandFuzzer) mayRefuse(err error) {
	if err != nil && !errors.Is(err, controller.ErrInvalid) && !errors.Is(err, controller.ErrForbidden) && !errors.Is(err, controller.ErrNotFound) {
		c.t.Fatal(err)
	}
}

func (c *commandFuzzer) control() {
	act := controller.Act{
		Caller: pick(c, user, user, other, operator), Selector: &job.Selector{IDs: []job.ID{c.someID()}}, Edit: &job.Edit{Values: c.someRequest()},
		Action: pick(c, job.Cancel, job.Hold, job.Release, job.Release, job.EditRequest, job.EditRequest, job.Requeue, job.Requeue, job.RequeueFailed),
	}
	switch c.dice.IntN(12) {
	case 0:
		act.Selector = &job.Selector{States: []job.State{pick(c, job.Queued, job.Held, job.Running)}}
	case 1, 2:
		act.Selector.IDs = append(act.Selector.IDs, c.someID(), c.someID())
	}
	for range c.dice.IntN(3) {
		act.Edit.Fields = append(act.Edit.Fields, pick[job.Field](c, "after", "after", "gpus", "queue", "retries", "time", "begin", "throttle", "preemptible"))
	}
	defer c.checkRights(act.Caller, c.core.Snapshot().Jobs)
	_, err := c.core.Control(c.t.Context(), c.now, act)
	c.mayRefuse(err)
}

func (c *commandFuzzer) reorder() {
	move := rank.Move{Job: c.someID(), Side: pick(c, rank.Top, rank.Bottom, rank.Before, rank.After)}
	if move.Side == rank.Before || move.Side == rank.After {
		move.Other = c.someID()
	}
	tuning := pick(c, rank.Tuning{Move: &move}, rank.Tuning{Move: &move}, rank.Tuning{Undo: new(rank.ChangeID(c.dice.IntN(3)))},
		rank.Tuning{Adjust: &rank.Adjustment{Job: c.someID(), Points: pick[job.Points](c, -500, 0, 500)}})
	caller := pick(c, user, user, other, operator)
	defer c.checkRights(caller, c.core.Snapshot().Jobs)
	_, err := c.core.Tune(c.t.Context(), c.now, caller, &tuning)
	c.mayRefuse(err)
}

// endSome also ends attempts that have yet to hear of their stop, and fails more on one node than on the other.
func (c *commandFuzzer) endSome() {
	node := c.dice.IntN(len(c.nodes))
	for _, status := range c.statuses(node) {
		if status.Exit != nil || c.oneIn(3) {
			continue
		}
		if c.oneIn(6) {
			status.Stopping = job.Reason{Code: pick(c, "", "", job.ReasonTimeout, job.ReasonProlog, job.ReasonDeclined, job.ReasonGPUFault)}
		}
		c.exit(status, pick(c, 0, job.ExitCode(node), job.ExitCode(node), 1))
	}
}

// checkRights runs before the commit, in which dependencies may reach the jobs of others. Before it, a job can only
// be made to wait for one that is to run again.
func (c *commandFuzzer) checkRights(caller controller.Caller, before []*job.Job) {
	after := c.core.Snapshot().Jobs
	for _, j := range before {
		if caller.Operator || j.Owner.UID == caller.UID {
			continue
		}
		i, found := job.Find(after, j.ID)
		if !found {
			c.t.Fatalf("%s ended job %s of %s", caller.Name, j.ID, j.Owner.Name)
		}
		blocked := *j
		blocked.Awaits, blocked.Claims = after[i].Awaits, after[i].Claims
		if after[i] != j && (len(blocked.Awaits) == 0 || !reflect.DeepEqual(&blocked, after[i])) {
			c.t.Fatalf("%s changed job %s of %s", caller.Name, j.ID, j.Owner.Name)
		}
	}
}

func (c *commandFuzzer) checkBooks() {
	var stored []*job.Job
	for number := range c.last {
		j := c.job(job.ID{Number: number + 1})
		if j == nil { // Its commit failed.
			continue
		}
		stored = append(stored, j)
		if j.Members != nil {
			members := must(c.store.Members(c.t.Context(), member(j.ID, 0), member(j.ID, 100)))
			c.checkArray(j, members)
			stored = append(stored, members...)
		}
	}
	stored = slices.DeleteFunc(stored, func(j *job.Job) bool { return j.State.Ended() })
	live := c.core.Snapshot().Jobs
	if len(stored)+len(live) > 0 && !slices.Equal(must(json.Marshal(stored)), must(json.Marshal(live))) {
		c.t.Fatalf("-stored +live:\n%s", cmp.Diff(stored, live))
	}
	holders := map[inventory.UUID]job.ID{}
	for _, j := range live {
		c.checkAwaits(j)
		if !j.State.Placed() {
			continue
		}
		for _, part := range j.Last().Holding() {
			for _, device := range part.Devices {
				if holder, held := holders[device.GPU]; held {
					c.t.Fatalf("jobs %s and %s both hold %s", holder, j.ID, device.GPU)
				}
				holders[device.GPU] = j.ID
			}
		}
	}
}

// checkAwaits holds a job that waits to be blocked exactly while a parent of its has yet to end.
func (c *commandFuzzer) checkAwaits(j *job.Job) {
	if j.Members != nil {
		for ordinal := range j.Members.Unstarted.All() {
			c.checkAwaits(j.Member(ordinal))
		}
		return
	}
	unmet := slices.ContainsFunc(j.Request.After, func(d job.Dependency) bool { return !c.job(d.Job).State.Ended() })
	if j.State.Waiting() && j.Blocked() != unmet {
		c.t.Fatalf("job %s depends on %v, and awaits %v", j.ID, j.Request.After, j.Awaits)
	}
}

func (c *commandFuzzer) checkArray(array *job.Job, recorded []*job.Job) {
	want := job.Tally{Waiting: array.Members.Unstarted.Count(), Cancelled: array.Members.Dropped.Count()}
	for _, m := range recorded {
		*map[job.State]*int{
			job.Held: &want.Waiting, job.Queued: &want.Waiting, job.Starting: &want.Running, job.Running: &want.Running, job.Stopping: &want.Running,
			job.Succeeded: &want.Succeeded, job.Failed: &want.Failed, job.Cancelled: &want.Cancelled,
		}[m.State]++
		if array.Unrecorded(m.ID) != nil {
			c.t.Fatalf("job %s has a record, and its array says that it has none", m.ID)
		}
	}
	count := array.Request.Array.Count()
	if want != array.Members.Tally || want.Waiting+want.Running+want.Succeeded+want.Failed+want.Cancelled != count {
		c.t.Fatalf("job %s counts %+v of %d, and its members are %+v", array.ID, array.Members.Tally, count, want)
	}
	if array.State.Ended() != (want.Waiting+want.Running == 0) || (array.State == job.Succeeded) != (want.Succeeded == count) {
		c.t.Fatalf("job %s is %s with %+v", array.ID, array.State, want)
	}
}

// calmDown releases all jobs and lets them succeed. One that is left would hang `wait`.
func (c *commandFuzzer) calmDown() {
	for range 500 {
		live := c.core.Snapshot().Jobs
		if len(live) == 0 {
			return
		}
		for _, j := range live {
			if j.State == job.Held {
				c.act(operator, job.Release, j.ID, nil)
			}
		}
		c.now = c.now.Add(time.Minute)
		for node := range c.nodes {
			for _, status := range c.statuses(node) {
				c.exit(status, 0)
			}
		}
		c.turn()
	}
	for _, j := range c.core.Snapshot().Jobs {
		c.t.Errorf("job %s never ends: %s", j.ID, must(json.Marshal(j)))
	}
}
