package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// State is where a job stands.
type State string

// A job's states, in the order in which it may pass through them.
const (
	Held      State = "held"
	Queued    State = "queued"
	Starting  State = "starting"
	Running   State = "running"
	Stopping  State = "stopping"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// States lists them all.
func States() []State {
	return []State{Held, Queued, Starting, Running, Stopping, Succeeded, Failed, Cancelled}
}

// Waiting reports whether the job has yet to be placed.
func (s State) Waiting() bool { return s == Held || s == Queued }

// Placed reports whether the job holds resources.
func (s State) Placed() bool { return s == Starting || s == Running || s == Stopping }

// Ended reports whether the state is final.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// ReasonCode is the kind of a Reason, for programs.
type ReasonCode string

// Why a job waits.
const (
	ReasonResources   ReasonCode = "resources"
	ReasonReservation ReasonCode = "reservation"
	ReasonHeld        ReasonCode = "held"
	ReasonBegin       ReasonCode = "begin"
	ReasonUnavailable ReasonCode = "unavailable"
	ReasonLimit       ReasonCode = "limit"
	ReasonLicense     ReasonCode = "license"
	ReasonBudget      ReasonCode = "budget"
	// ReasonLaunching is of a job that is placed, and whose node is slow to start it.
	ReasonLaunching ReasonCode = "launching"
	// ReasonDependency is also how a job ends whose dependency can never be met.
	ReasonDependency ReasonCode = "dependency"
)

// How a job ended.
const (
	ReasonExit         ReasonCode = "exit"
	ReasonCancelled    ReasonCode = "cancelled"
	ReasonTimeout      ReasonCode = "timeout"
	ReasonOutOfMemory  ReasonCode = "out_of_memory"
	ReasonLaunchFailed ReasonCode = "launch_failed"
	ReasonNodeLost     ReasonCode = "node_lost"
	// ReasonSupervisorLost means that the process that would have seen the exit code died.
	ReasonSupervisorLost ReasonCode = "supervisor_lost"
	// ReasonDeclined means that the node gave the attempt back unstarted, so the job waits again.
	ReasonDeclined  ReasonCode = "declined"
	ReasonGPUQuota  ReasonCode = "gpu_quota"
	ReasonGPUFault  ReasonCode = "gpu_fault"
	ReasonEvicted   ReasonCode = "evicted"
	ReasonPreempted ReasonCode = "preempted"
	ReasonRequeued  ReasonCode = "requeued"
	ReasonStalled   ReasonCode = "stalled"
	ReasonProlog    ReasonCode = "prolog_failed"
	// ReasonResized means that a flexible job was stopped to start again at a larger size.
	ReasonResized ReasonCode = "resized"
	// ReasonIdle is also the warning that a running job has before it is stopped.
	ReasonIdle ReasonCode = "idle"
)

// Requeues reports whether an attempt that ends so is no fault of its job, which then waits again.
func (c ReasonCode) Requeues() bool {
	return slices.Contains([]ReasonCode{ReasonDeclined, ReasonGPUFault, ReasonEvicted, ReasonPreempted, ReasonResized, ReasonRequeued, ReasonProlog}, c)
}

// Reason is why a job waits or how it ended.
type Reason struct {
	Code      ReasonCode `json:"code"`
	Text      string     `json:"text"`
	BlockedBy []ID       `json:"blocked_by,omitempty"`
	// Node is where the end of an attempt with several nodes began, if it began on one. Of a job that waits, it is
	// a node that the job keeps off, or that is slow to start it.
	Node inventory.NodeName `json:"node,omitempty"`
}

// TimedOut is the reason of an attempt that reached a time limit.
func TimedOut(limit time.Duration) Reason {
	return Reason{Code: ReasonTimeout, Text: "reached its time limit of " + FormatDuration(limit)}
}

// ExitCode is a process's exit status, or 128 plus the signal that killed it.
type ExitCode int32

// Exit is how an attempt ended.
type Exit struct {
	At time.Time `json:"at"`
	// Code is nil if the job never ran, or nobody saw it end.
	Code   *ExitCode `json:"code,omitempty"`
	Reason Reason    `json:"reason"`
}

// DeviceKind is a way to hold part of a GPU.
type DeviceKind string

// The kinds of device.
const (
	KindGPU   DeviceKind = "gpu"
	KindShard DeviceKind = "shard"
	KindMIG   DeviceKind = "mig"
)

// MemoryLimit says what keeps a job within a device's memory.
type MemoryLimit string

// The kinds of memory limit.
const (
	LimitHard MemoryLimit = "hard"
	// LimitCapped means that the driver refuses more. It is watched too, since managed memory evades that.
	LimitCapped   MemoryLimit = "capped"
	LimitWatched  MemoryLimit = "watched"
	LimitAdvisory MemoryLimit = "advisory"
)

// Device is a job's hold on one GPU.
type Device struct {
	Kind   DeviceKind      `json:"kind"`
	GPU    inventory.UUID  `json:"gpu"`
	Index  int             `json:"index"`
	Model  inventory.Model `json:"model"`
	Share  inventory.Share `json:"share"`
	Memory inventory.Bytes `json:"memory"`
	Limit  MemoryLimit     `json:"limit"`
	// Profile and Positions are for an instance. So is Instance, which is known once the job starts.
	Profile   inventory.ProfileName `json:"profile,omitempty"`
	Positions inventory.Positions   `json:"positions,omitempty"`
	Instance  inventory.UUID        `json:"instance,omitempty"`
}

// Clashes reports whether two devices on one GPU exclude each other, whatever their shares.
func (d *Device) Clashes(other *Device) bool {
	return (d.Positions == 0) != (other.Positions == 0) || d.Positions&other.Positions != 0
}

// Grant is what a node gave an attempt with one device, where only the node can know it.
type Grant struct {
	Instance inventory.UUID `json:"instance,omitempty"`
	Limit    MemoryLimit    `json:"limit,omitempty"`
}

// Part is what an attempt has booked on one node.
type Part struct {
	Node    inventory.NodeName `json:"node"`
	CPUs    inventory.MilliCPU `json:"cpus"`
	Memory  inventory.Bytes    `json:"memory"`
	Devices []Device           `json:"devices,omitempty"`
}

// Weighted adds up the GPUs of some parts, each by the weight of its model.
func Weighted(parts []Part, weigh func(inventory.Model) float64) (total float64) {
	for i := range parts {
		for k := range parts[i].Devices {
			total += parts[i].Devices[k].Share.Float() * weigh(parts[i].Devices[k].Model)
		}
	}
	return total
}

// Attempt is one execution of a job. Its program runs on the first part's node, or on each.
type Attempt struct {
	Number     AttemptNumber `json:"number"`
	Parts      []Part        `json:"parts"`
	AssignedAt time.Time     `json:"assigned_at"`
	StartedAt  time.Time     `json:"started_at,omitzero"`
	StoppingAt time.Time     `json:"stopping_at,omitzero"`
	Exit       *Exit         `json:"exit,omitempty"`
	// Port is its TESSEL_PORT, on its first node.
	Port Port `json:"port,omitempty"`
	// LogStart is where its own output begins in its file of standard error, which earlier attempts may have written to.
	// An attempt with several parts has that in its Ends.
	LogStart inventory.Bytes `json:"log_start,omitempty"`
	// Lease is how long it may run on with no word from the controller, or 0 for as long as it likes.
	Lease time.Duration `json:"lease,omitempty"`
	// These are for an attempt with several parts. Rendezvous is set once all were ready, and Ends is in the order heard.
	Rendezvous Rendezvous `json:"rendezvous,omitzero"`
	Ends       []PartEnd  `json:"ends,omitempty"`
	// Extended means that its time limit was raised after it was placed.
	Extended bool     `json:"extended,omitempty"`
	Standing Standing `json:"standing,omitzero"`
	// Notes are what its owner should know, such as an error that its GPU reported.
	Notes []string `json:"notes,omitempty"`
}

// Standing is how an attempt stands towards preemption, by what held when it was placed.
type Standing struct {
	// OnTurn means that it has one of its queue's turns.
	OnTurn bool `json:"on_turn,omitempty"`
	// OverBudget means that it is preemptible because its budget was spent.
	OverBudget bool `json:"over_budget,omitempty"`
}

// maxNotes bounds a job's record.
const maxNotes = 16

// TakesNote reports whether a note is new to the attempt, and there is room for it.
func (a *Attempt) TakesNote(note string) bool {
	return len(a.Notes) < maxNotes && !slices.Contains(a.Notes, note)
}

// Key makes a submission safe to repeat: a user's submissions with one key make one job.
type Key string

// Digest is a short hash.
type Digest string

// Submission is the part of a job that its owner gave.
type Submission struct {
	Owner   User    `json:"owner"`
	Key     Key     `json:"key,omitempty"`
	Request Request `json:"request"`
	Files   Files   `json:"files"`
	Program Hashes  `json:"program"`
	// Sweep names the piece with its members' values, if it has any.
	Sweep Hash `json:"sweep,omitzero"`
	// Digest is of all that must be alike for a later submission with the key to be a repeat.
	Digest Digest `json:"digest,omitempty"`
}

// Pieces names all the Blobs of its program.
func (s *Submission) Pieces() []Hash {
	if s.Sweep == (Hash{}) {
		return s.Program[:]
	}
	return append(s.Program[:], s.Sweep)
}

// Job is a submission and all that has happened to it. A Job is never changed once made; Apply
// makes a new one, so snapshots share them freely.
//
// The small fields stand side by side to avoid padding, which keeps a job within the allocator's size class of 1,536 bytes.
type Job struct {
	ID ID `json:"id"`
	Submission
	State       State     `json:"state"`
	Reason      Reason    `json:"reason,omitzero"`
	SubmittedAt time.Time `json:"submitted_at"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	// Edits counts the changes to its request.
	Edits int32 `json:"edits,omitempty"`
	// HeldBy is who placed the present hold. An operator's hold is not the owner's to lift.
	HeldBy   UID       `json:"held_by,omitempty"`
	HeldAt   time.Time `json:"held_at,omitzero"`
	Attempts []Attempt `json:"attempts,omitempty"`
	// Retried is how many of its retries it has spent.
	Retried int `json:"retried,omitempty"`
	// Continued is how often it has waited again after its time limit.
	Continued int   `json:"continued,omitempty"`
	Place     Place `json:"place,omitzero"`
	// Awaits is not empty while the job waits for another. Of the jobs that it awaits as a whole it has only one, which
	// may have ended since: a list that was stored again at each end would take quadratic space. WithAllAwaits gives all.
	Awaits []Await `json:"awaits,omitempty"`
	// Next is the request for the attempts to come, if that was changed while an attempt ran.
	Next      *Request  `json:"next,omitempty"`
	Revisions Revisions `json:"revisions,omitempty"`
	// Members is set for an array, and Covers for a member.
	Members *Members `json:"members,omitempty"`
	Covers  Range    `json:"covers,omitzero"`
	// Redo is set for a member that was requeued for only some of its frames.
	Redo Redo `json:"redo,omitzero"`
	// Claims means that it has preempted jobs, so what they free goes to it first.
	Claims bool `json:"claims,omitempty"`
	// Parameters are a member's values. They are not stored with it, so only Expanded sets them.
	Parameters Parameters `json:"-"`
	// Alias is a number of its own, for a member whose dialect needs one. It has it from its first start, and no job has the same.
	Alias Number `json:"alias,omitempty"`
}

// Last is the latest attempt, or nil.
func (j *Job) Last() *Attempt {
	if len(j.Attempts) == 0 {
		return nil
	}
	return &j.Attempts[len(j.Attempts)-1]
}

// HasRun reports whether its program is known to have begun.
func (j *Job) HasRun() bool {
	return slices.ContainsFunc(j.Attempts, func(a Attempt) bool { return !a.StartedAt.IsZero() })
}

// Upcoming is the request of the job's next attempt.
func (j *Job) Upcoming() *Request { return cmp.Or(j.Next, &j.Request) }

// AttemptID names the latest attempt.
func (j *Job) AttemptID() AttemptID {
	if last := j.Last(); last != nil {
		return AttemptID{j.ID, last.Number}
	}
	return AttemptID{Job: j.ID}
}

// Shown is the state that users see, in which an array runs while any of its members does.
func (j *Job) Shown() State {
	if j.Members != nil && j.Members.Running > 0 {
		return Running
	}
	return j.State
}

// Find gives the position of an id among jobs that are in the order of theirs.
func Find(jobs []*Job, id ID) (int, bool) {
	return slices.BinarySearchFunc(jobs, id, func(j *Job, id ID) int { return j.ID.Compare(id) })
}

// View is a job as one caller may see it now. Files and Args are empty unless it may read them.
type View struct {
	Job
	ExpectedStart time.Time
	// StartIsForecast means that ExpectedStart rests on forecasts of run times.
	StartIsForecast bool
	// Forecast is how long it, or each member of an array, is expected to run in all. It is 0 if unknown, and once the job has ended.
	Forecast time.Duration
	// ForecastBasis says where that comes from. It is given for a single job, and not in a list.
	ForecastBasis string
	Priority      Points
	Args          []Raw
	// Usage is given for a single job, and not in a list.
	Usage []usage.Record
	// Steps are given only where a selector asks for them.
	Steps []Step
}

// Ran is how long the job's present attempt has run, and 0 unless it has one that has started.
func (j *Job) Ran(now time.Time) time.Duration {
	if !j.State.Placed() || j.Last().StartedAt.IsZero() {
		return 0
	}
	return max(now.Sub(j.Last().StartedAt), 0)
}

// Waited is how long the job had been in the queue when its latest attempt was placed.
func (j *Job) Waited() time.Duration { return max(j.Last().AssignedAt.Sub(j.QueuePosition().Since), 0) }
