package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// QueueName names a queue.
type QueueName string

// DefaultQueue always exists.
const DefaultQueue QueueName = "default"

// DefaultGrace is the time from SIGTERM to SIGKILL for a job that names none.
const DefaultGrace = 30 * time.Second

// Bounds on what a request may hold.
const (
	MaxNameBytes       = 1024
	MaxGrace           = time.Hour
	maxChoices         = 1024
	maxNodes           = 10_000
	maxRetries         = 100
	maxTimeoutRequeues = 10_000
)

// Preemptible is how a job gives way to jobs that are not preemptible. The zero value does not.
type Preemptible string

// The ways to give way.
const (
	PreemptNow Preemptible = "now"
	// PreemptBetween starts no more of an array's members, and lets those that run finish.
	PreemptBetween Preemptible = "between"
)

// ParsePreemptible reads now, between, or no.
func ParsePreemptible(text string) (Preemptible, error) {
	switch strings.ToLower(text) {
	case "now", "true", "yes":
		return PreemptNow, nil
	case "between":
		return PreemptBetween, nil
	case "no", "false":
		return "", nil
	}
	return "", fmt.Errorf("%.40q is not a value of --preemptible; use now, between or no", text)
}

// UnmarshalTOML takes true for now.
func (p *Preemptible) UnmarshalTOML(value any) (err error) {
	*p, err = ParsePreemptible(fmt.Sprint(value))
	return err
}

// Request is what a job asks for, and is visible to everyone. Each amount is per node, and zero
// means that it was not asked for.
type Request struct {
	Name string `json:"name"`
	// Queue is empty until the site's rules have run, unless it was named. Routed means that it was not.
	Queue   QueueName `json:"queue"`
	Routed  bool      `json:"routed,omitempty"`
	QOS     string    `json:"qos,omitempty"`
	Account string    `json:"account,omitempty"`
	Comment string    `json:"comment,omitempty"`
	Nodes   int       `json:"nodes"`
	GPUNeed
	// Sizes are those of a flexible job, in the order that it prefers. While it waits, the request has the amounts of the
	// first. Otherwise it has those of its latest attempt.
	Sizes    []Size    `json:"sizes,omitempty"`
	Licenses []License `json:"licenses,omitempty"`

	CPUs   inventory.MilliCPU   `json:"cpus,omitempty"`
	Memory inventory.Bytes      `json:"memory,omitempty"`
	Time   time.Duration        `json:"time,omitempty"`
	Models []string             `json:"models,omitempty"`
	On     []inventory.NodeName `json:"on,omitempty"`
	NotOn  []inventory.NodeName `json:"not_on,omitempty"`
	Begin  time.Time            `json:"begin,omitzero"`
	// Now means start at once or not at all.
	Now     bool          `json:"now,omitempty"`
	Grace   time.Duration `json:"grace"`
	Warning Warning       `json:"warning,omitzero"`

	Preemptible Preemptible `json:"preemptible,omitempty"`
	Retries     int         `json:"retries,omitempty"`
	// TimeoutRequeues is how often it waits again after its time limit, whatever its status.
	TimeoutRequeues int `json:"timeout_requeues,omitempty"`
	// Stall is how long its output may stay as it is.
	Stall time.Duration `json:"stall,omitempty"`
	Array Array         `json:"array,omitzero"`
	After []Dependency  `json:"after,omitempty"`
	// Exclusive books all of each node's CPUs, which keeps other jobs off it.
	Exclusive bool `json:"exclusive,omitempty"`
	// EachNode runs the program on all its nodes, and not only on the first.
	EachNode bool `json:"each_node,omitempty"`
	// RerunIfLost has each attempt hold a lease, so that the job can run again if its node falls silent.
	RerunIfLost bool `json:"rerun_if_lost,omitempty"`
	// NoRerun means that the program must never run a second time, whatever ended the first.
	NoRerun bool `json:"no_rerun,omitempty"`
	// Notify has the moments at which its owner is told. MailTo is an address that is told in place of the owner's own.
	Notify []Moment `json:"notify,omitempty"`
	MailTo string   `json:"mail_to,omitempty"`
	// Maintenance lets an operator's job run on a node that is drained or reserved.
	Maintenance bool `json:"maintenance,omitempty"`
	// NeedsRuntime keeps it to the nodes that can run containers.
	NeedsRuntime bool `json:"needs_runtime,omitempty"`
	// Interactive means that a client attaches to it, in place of its output files.
	Interactive bool   `json:"interactive,omitempty"`
	Origin      Origin `json:"origin,omitzero"`
}

// requestFields has each part of a Request that a flag of both submit and edit sets, in the order of their help.
// The flags, the edits and the text of `tessel show` all come from here.
var requestFields = []*FieldSpec{
	gpusField().help("`N` whole GPUs, or a share of one GPU such\nas 0.25; with a list such as 8,4,2, the job\ntakes the first count that can start").short("g"),
	valueField(FieldGPUMemory, func(r *Request) *inventory.Bytes { return &r.GPUMemory }, inventory.ParseBytes, inventory.Bytes.String).
		help("GPU memory `size`; the job gets the smallest\nshard, MIG instance or GPU with that much"),
	valueField(FieldShards, func(r *Request) *int { return &r.Shards }, AtLeast(1), strconv.Itoa).
		help("`N` shards of one GPU (a GPU usually has 8)"),
	valueField(FieldMIG, func(r *Request) *inventory.ProfileName { return &r.MIG }, parseProfile, textOf).
		help("one MIG instance of this `profile`, such as\n1g.10gb"),
	valueField("isolation", func(r *Request) *bool { return &r.Hard }, parseIsolation, func(bool) string { return "hard" }).
		help("with `hard`, the job gets a MIG instance or\na whole GPU, never a shard"),
	listField(FieldModel, func(r *Request) *[]string { return &r.Models }, parseText).
		help("use only these GPU `models`, such as\na100,h100 or pascal"),
	valueField(FieldCPUs, func(r *Request) *inventory.MilliCPU { return &r.CPUs }, inventory.ParseCPUs, inventory.MilliCPU.String).
		help("`N` CPUs; whole CPUs are pinned near the GPUs").short("c"),
	valueField(FieldMemory, func(r *Request) *inventory.Bytes { return &r.Memory }, inventory.ParseBytes, inventory.Bytes.String).
		help("host memory `size`, such as 32G"),
	valueField(FieldTime, func(r *Request) *time.Duration { return &r.Time }, ParseDuration, FormatDuration).
		help("stop the job at this time `limit`, such as 90m").short("t").whileRunning(),
	valueField(FieldNodes, func(r *Request) *int { return &r.Nodes }, AtLeast(1), strconv.Itoa).
		help("book `N` nodes; the job runs on the first").short("N"),
	switchField("each-node", func(r *Request) *bool { return &r.EachNode }).
		help("run the command on every node of the job"),
	listField("on", func(r *Request) *[]inventory.NodeName { return &r.On }, inventory.ParseNodeName).
		help("only these `nodes`"),
	listField("not-on", func(r *Request) *[]inventory.NodeName { return &r.NotOn }, inventory.ParseNodeName).
		help("not these `nodes`"),
	switchField(FieldExclusive, func(r *Request) *bool { return &r.Exclusive }).
		help("keep other jobs off the job's nodes"),
	licenseField().help("a license that the job needs, as `NAME[:N]`"),
	valueField("account", func(r *Request) *string { return &r.Account }, parseText, nil).
		help("the `account` to charge the job to").short("A"),
	valueField("qos", func(r *Request) *string { return &r.QOS }, parseText, textOf).
		help("a QOS `name` for the site's rules to read; a\nqueue with that name is selected"),
	valueField(FieldComment, func(r *Request) *string { return &r.Comment }, parseText, textOf).
		help("a `note` on the job, which everyone can read").whileRunning(),
	valueField(FieldThrottle, func(r *Request) *int { return &r.Array.Throttle }, AtLeast(0), nil).
		help("run at most `N` members of the array at once"),
	dependencyField(OnSuccess).help("wait for these `jobs` to succeed"),
	dependencyField(OnAny).help("wait for these `jobs` to end"),
	dependencyField(OnFailure).help("wait for these `jobs` to fail"),
	dependencyField(OnEach).help("each member waits for the same member of\nthese `arrays`"),
	valueField(FieldPreemptible, func(r *Request) *Preemptible { return &r.Preemptible }, ParsePreemptible, textOf).
		help("let other jobs preempt this job, at once\n(now) or between members of an array").bare(string(PreemptNow)),
	valueField(FieldRetries, func(r *Request) *int { return &r.Retries }, AtLeast(0), strconv.Itoa).
		help("run again after up to `N` failures").whileRunning(),
	valueField(FieldRequeueOnTimeout, func(r *Request) *int { return &r.TimeoutRequeues }, AtLeast(0), strconv.Itoa).
		help("requeue the job when it reaches its time\nlimit, up to `N` times").bare("20"),
	valueField("stall", func(r *Request) *time.Duration { return &r.Stall }, ParseDuration, FormatDuration).
		help("stop the job if it writes no output for this\nmuch `time`"),
	switchField(FieldRerunIfLost, func(r *Request) *bool { return &r.RerunIfLost }).
		help("run the job again if its node stops\nanswering or restarts"),
	switchField(FieldNoRerun, func(r *Request) *bool { return &r.NoRerun }).
		help("never rerun the job, whatever stops it").whileRunning(),
	listField(FieldNotify, func(r *Request) *[]Moment { return &r.Notify }, ParseMoment).
		help("send an email or chat message on these\n`events`: start, end or fail").whileRunning(),
	valueField(FieldMailTo, func(r *Request) *string { return &r.MailTo }, parseText, textOf).
		help("send email to this `address` instead of\nyours; it must be in the site's domain").whileRunning(),
	switchField("maintenance", func(r *Request) *bool { return &r.Maintenance }).
		help("for operators: let the job run on a drained\nor reserved node that --on names"),
	valueField("grace", func(r *Request) *time.Duration { return &r.Grace }, ParseDuration, FormatDuration).
		help("`time` from SIGTERM to SIGKILL (30s)"),
	valueField(FieldSignal, func(r *Request) *Warning { return &r.Warning }, ParseWarning, formatWarning).
		help("signal the job before its time limit or\npreemption; `USR1@90s` sends USR1 90s before"),
	valueField(FieldBegin, func(r *Request) *time.Time { return &r.Begin }, ParseFuture, nil).
		help("earliest start `time`, such as +2h or 18:00"),
}

// Packed puts the amounts of all its nodes on fewer. It reports false for shards and instances, of which a node gives one.
func (r Request) Packed(nodes int) (Request, bool) {
	each := (r.Nodes + nodes - 1) / nodes
	if r.Devices() > 0 && !r.Whole() || r.Flexible() || each > maxNodes {
		return r, false
	}
	r.GPUs = inventory.GPUs(min(r.GPUs.Devices()*each, maxNodes))
	r.Nodes, r.CPUs, r.Memory = nodes, r.CPUs*inventory.MilliCPU(each), min(r.Memory, inventory.PiB/4)*inventory.Bytes(each)
	r.Origin.Slots, r.Origin.Packs = min(max(r.Origin.Slots, 1)*each, MaxSlots), false
	return r, true
}

// WarningAhead is how long before its SIGTERM a job that is preempted gets its warning.
func (r *Request) WarningAhead() time.Duration { return min(r.Warning.Before, MaxGrace) }

// Notice is the longest that a job may take to go once it is preempted.
func (r *Request) Notice() time.Duration { return r.WarningAhead() + r.Grace }

// Spread shares the tasks of a request for one node among several, with their amounts. With no count of tasks, each GPU is one.
// It reports false if some node would get none.
func (r Request) Spread(nodes int) (Request, bool) {
	tasks := cmp.Or(r.Origin.Slots, r.Devices(), 1)
	each := (tasks + nodes - 1) / nodes
	share := func(all, unit int64) int64 { return (all/unit*int64(each) + int64(tasks) - 1) / int64(tasks) * unit }
	if r.Origin.Spreads.CPUs {
		r.CPUs = inventory.MilliCPU(share(int64(r.CPUs), int64(inventory.OneCPU)))
	}
	if r.Origin.Spreads.Memory {
		r.Memory = inventory.Bytes(share(int64(r.Memory), int64(inventory.MiB)))
	}
	if r.Origin.Spreads.GPUs && r.Whole() {
		r.GPUs = inventory.GPUs(int(share(int64(r.Devices()), 1)))
	}
	r.Nodes, r.Origin.Slots, r.Origin.Spreads = nodes, min(r.Origin.Slots, each), Amounts{}
	return r, each*(nodes-1) < tasks
}
