// Package controller is the one writer of cluster state.
//
// Core is the logic, as steps that take the time as an argument and do no I/O but through the Store
// and the Transport. Steps change state in memory and gather a batch. Commit makes the batch durable,
// and only then sends its orders; if it cannot, it undoes the steps. Controller runs a Core for real.
package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Transport carries orders to nodes. Send must not block, and may lose what it is given.
type Transport interface {
	Send(to Connection, order link.Order)
}

// Allowance caps what one user can store.
type Allowance struct {
	LiveJobs int
	Programs inventory.Bytes
}

// DefaultAllowance is far above any honest use.
func DefaultAllowance() Allowance { return Allowance{LiveJobs: 250_000, Programs: 2 * inventory.GiB} }

// Options are what a controller is made of.
type Options struct {
	Store     Store
	Ledger    Ledger
	Transport Transport
	// Policy is the configuration's own.
	Policy policy.Policy
	// Load reads the configuration again.
	Load func() (Reloaded, error)
	// Notify, if set, is told of each event of a job once that is durable. It must not block.
	Notify func(job.Notice, *job.Job)
	// Leads, if set, reports whether this controller is surely still the one in charge. It gives no order otherwise.
	Leads     func() bool
	Allowance Allowance
	// Uptime stands in for the monotonic clock, if it is set.
	Uptime func() link.Uptime
	Log    *zap.Logger
}

// Core is not safe for concurrent use, but for its methods that only read.
type Core struct {
	Options
	epoch      link.Epoch
	lastNumber job.Number
	// jobs are those that have not ended, in the order of their ids.
	jobs     []*job.Job
	liveJobs map[job.UID]int
	// waiting counts jobs, and an array as its members, by their user, account and queue.
	waiting  map[policy.Scope]int
	children childIndex
	site     Site
	// rules is Policy with the site's overrides. Neither it nor uses is changed once shared.
	rules *policy.Policy
	uses  rank.Uses
	// generation rises when the rules for placing jobs change, and planned is that of the last snapshot.
	generation, planned int
	idle                map[job.AttemptID]*idleness
	gauges              map[gaugeKey]gauge
	temperatures        map[inventory.NodeName]inventory.Temperatures
	streaks             map[streakKey]*streak
	// gathering has the jobs whose nodes have yet to be told to go.
	gathering map[job.ID]bool
	ready     map[job.AttemptID]readiness
	tookOver  time.Time
	leases    leases
	// placed has the jobs that hold a part on each node.
	placed map[inventory.NodeName]map[job.ID]bool
	nodes  map[inventory.NodeName]*node
	// connections has the lowest that each node may still use. It is not undone with a batch: a
	// connection is there or not, whatever the disk says.
	connections map[inventory.NodeName]Connection
	// lastStored is each node's latest reading in the store. A node repeats those that it has no word of yet.
	lastStored map[inventory.NodeName]spoolPlace
	// machines is the nodes as the planner sees them, or nil when it must be made again.
	machines []plan.Node
	plan     *plan.Plan
	// unadopted are its starts that are yet to be made.
	unadopted []plan.Start
	// stale means that something changed since the last snapshot.
	stale bool
	// standings are those that were last stored, and unreviewed says when each node may have changed since.
	standings  map[inventory.NodeName][]StandingChange
	unreviewed map[inventory.NodeName]time.Time
	pending
}

type spoolPlace struct {
	spool  link.SpoolID
	number link.ReadingNumber
}

// pending is what the steps since the last commit did.
type pending struct {
	batch Batch
	// jobsBefore and nodesBefore have what to restore, where nil means that there was none.
	jobsBefore    map[job.ID]*job.Job
	jobsAfter     map[job.ID]*job.Job
	nodesBefore   map[inventory.NodeName]*node
	streaksBefore map[streakKey]*streak
	notices       []notice
	keys          map[userKey]job.ID
	// blobBytes is what each user who has submitted stores, and programs are those that were read for starts.
	blobBytes    map[job.UID]inventory.Bytes
	programs     map[ownedHashes]job.Program
	orders       []order
	siteBefore   Site
	policyBefore policy.Policy
	usesBefore   rank.Uses
}

// notice is an event with the job as that left it.
type notice struct {
	job.Notice
	job *job.Job
}

// order is a link.Order that waits for its commit. A start's program is read only then.
type order struct {
	link.Order
	node  inventory.NodeName
	start *job.Job
}

// NewCore takes over from whichever controller last used the store.
func NewCore(ctx context.Context, options Options, now time.Time) (*Core, error) {
	saved, err := options.Store.TakeOver(ctx, now)
	if err != nil {
		return nil, err
	}
	c := &Core{
		Options: options, epoch: saved.Epoch, lastNumber: saved.LastNumber, stale: true,
		liveJobs: map[job.UID]int{}, placed: map[inventory.NodeName]map[job.ID]bool{},
		nodes: map[inventory.NodeName]*node{}, connections: map[inventory.NodeName]Connection{}, lastStored: map[inventory.NodeName]spoolPlace{},
		standings: map[inventory.NodeName][]StandingChange{}, unreviewed: map[inventory.NodeName]time.Time{},
		site: saved.Site, uses: saved.Uses, waiting: map[policy.Scope]int{}, children: newChildIndex(),
		gathering: map[job.ID]bool{}, ready: map[job.AttemptID]readiness{}, tookOver: now, temperatures: map[inventory.NodeName]inventory.Temperatures{},
		gauges: map[gaugeKey]gauge{}, idle: map[job.AttemptID]*idleness{}, streaks: map[streakKey]*streak{},
	}
	c.leases, c.lastNumber = newLeases(options.Uptime), saved.Site.Backup.skipLostIDs(saved.LastNumber, now)
	c.layOverrides()
	for _, j := range saved.Jobs {
		c.put(j.ID, j)
	}
	for _, record := range saved.Nodes {
		c.nodes[record.Name] = &node{Node: record}
		c.review(now, record.Name)
	}
	c.begin()
	c.plan = plan.Make(plan.Snapshot{Nodes: c.planNodes()}, *c.rules, now)
	return c, nil
}

func (c *Core) begin() {
	c.pending = pending{
		batch:      Batch{Epoch: c.epoch, Nodes: map[inventory.NodeName]*link.Node{}, Uses: rank.Uses{}},
		siteBefore: c.site, policyBefore: c.Policy, usesBefore: c.uses,
		jobsBefore: map[job.ID]*job.Job{}, jobsAfter: map[job.ID]*job.Job{}, nodesBefore: map[inventory.NodeName]*node{},
		streaksBefore: map[streakKey]*streak{},
		keys:          map[userKey]job.ID{}, blobBytes: map[job.UID]inventory.Bytes{}, programs: map[ownedHashes]job.Program{},
	}
}

// apply records an event, and gives the job that it leaves.
func (c *Core) apply(event *job.Event) *job.Job { return c.applyTo(c.current(event.Job), event) }

// applyTo also takes a job that has ended. A member's array must be live.
func (c *Core) applyTo(before *job.Job, event *job.Event) *job.Job {
	event.Text = job.Printable(event.Text)
	c.batch.Events, c.stale = append(c.batch.Events, event), true
	if event.Job == (job.ID{}) {
		if event.Node != "" {
			c.review(event.At, event.Node)
		}
		return nil
	}
	after, err := job.Apply(before, event)
	if err != nil {
		// Steps check first, so this is a bug. Stop before it reaches the disk; jobs run on.
		panic(err)
	}
	if c.Notify != nil {
		c.notices = append(c.notices, notice{event.Notice, after})
	}
	if c.replace(after); after.ID.Member {
		c.replace(c.live(after.ID.Array()).Count(before, after))
	}
	if before != nil && before.State.Placed() && !after.State.Placed() {
		c.charge(after)
		c.dropGauges(after)
		delete(c.idle, after.AttemptID())
		delete(c.ready, after.AttemptID())
	}
	return after
}

func (c *Core) replace(j *job.Job) {
	if _, touched := c.jobsBefore[j.ID]; !touched {
		c.jobsBefore[j.ID] = c.live(j.ID)
	}
	c.jobsAfter[j.ID] = j
	c.put(j.ID, j)
}

// Commit ends the steps since the last one, and gives what it stored.
func (c *Core) Commit(ctx context.Context) (Batch, error) {
	defer c.begin()
	c.settle()
	standings := c.changeStandings()
	if len(c.batch.Events)+len(c.batch.Nodes)+len(c.batch.Standings)+len(c.batch.Readings) > 0 {
		c.batch.Jobs = slices.SortedFunc(maps.Values(c.jobsAfter), func(a, b *job.Job) int { return a.ID.Compare(b.ID) })
		if err := c.Store.Commit(ctx, &c.batch); err != nil {
			if c.undo(); errors.Is(err, ErrDeposed) { // It may have been stored all the same.
				return Batch{}, err
			}
			return Batch{}, fmt.Errorf("the controller could not store it, so nothing was changed: %w", err)
		}
	}
	maps.Copy(c.standings, standings)
	clear(c.unreviewed)
	for _, readings := range c.batch.Readings {
		c.lastStored[readings.Node] = spoolPlace{readings.Spool, readings.List[len(readings.List)-1].Number}
	}
	for _, waiting := range c.orders {
		c.deliver(ctx, waiting)
	}
	for _, one := range c.notices {
		c.Notify(one.Notice, one.job)
	}
	return c.batch, nil
}

// undo leaves lastNumber alone, in case the failed commit did reach the disk.
func (c *Core) undo() {
	for id, before := range c.jobsBefore {
		c.put(id, before)
	}
	for name, before := range c.nodesBefore {
		if c.nodes[name] = before; before == nil {
			delete(c.nodes, name)
		}
	}
	for key, before := range c.streaksBefore {
		if c.streaks[key] = before; before == nil {
			delete(c.streaks, key)
		}
	}
	c.site, c.Policy, c.uses, c.machines = c.siteBefore, c.policyBefore, c.usesBefore, nil
	c.layOverrides()
}

// deliver drops what it cannot send. The node's next report brings it up again.
func (c *Core) deliver(ctx context.Context, waiting order) {
	if !c.connected(waiting.node) || c.Leads != nil && !c.Leads() {
		return
	}
	if j := waiting.start; j != nil {
		program, err := c.program(ctx, j)
		if err != nil {
			c.Log.Error("cannot read a job's program", zap.Stringer("job", j.ID), zap.Error(err))
			return
		}
		if j.ID.Member {
			program.Args = j.Covers.Expand(program.Args)
		}
		rank := j.Last().Rank(waiting.node)
		waiting.Start = &link.Start{
			Attempt: j.AttemptID(), Owner: j.Owner, Request: j.Request, Files: j.OutputOn(rank),
			Program: program, Parts: j.Last().Parts, Rank: rank, Covers: j.Covers, LeaseUntil: c.leases.until(j, waiting.node),
			Rerun: j.HasRun(),
		}
		if start := waiting.Start; j.ID.Member && !start.Rerun {
			stdout, stderr := j.Files.Shared()
			start.Rerun, start.EmptyStdout, start.EmptyStderr = stdout || stderr, !stdout, !stderr
		}
	}
	waiting.Epoch = c.epoch
	c.Transport.Send(c.connections[waiting.node], waiting.Order)
}

type ownedHashes struct {
	owner  job.UID
	hashes job.Hashes
}

func (c *Core) program(ctx context.Context, j *job.Job) (job.Program, error) {
	key := ownedHashes{j.Owner.UID, j.Program}
	if program, read := c.programs[key]; read {
		return program, nil
	}
	blobs, err := c.blobsOf(ctx, j)
	if err != nil {
		return job.Program{}, err
	}
	program, err := blobs.Unpack()
	if err == nil {
		c.programs[key] = program
	}
	return program, err
}

func (c *Core) blobsOf(ctx context.Context, j *job.Job) (blobs job.Blobs, err error) {
	for i, hash := range j.Program {
		data, kept, err := c.Store.Blob(ctx, j.Owner.UID, hash)
		if err != nil {
			return blobs, err
		}
		if !kept {
			return blobs, fmt.Errorf("the script and environment of job %s are no longer kept", j.ID)
		}
		blobs[i] = job.Blob{Hash: hash, Data: data}
	}
	return blobs, nil
}
