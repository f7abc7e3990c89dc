package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Sequence is an event's place in the log. It only rises.
type Sequence int64

// EventKind is what happened.
type EventKind string

// Events of a job.
const (
	EventSubmitted EventKind = "submitted"
	EventHeld      EventKind = "held"
	EventReleased  EventKind = "released"
	EventAssigned  EventKind = "assigned"
	EventStarted   EventKind = "started"
	EventSignalled EventKind = "signalled"
	EventStopping  EventKind = "stopping"
	EventRequeued  EventKind = "requeued"
	EventEnded     EventKind = "ended"
	EventEdited    EventKind = "edited"
	EventMoved     EventKind = "moved"
	// EventBlocked makes a job wait again for one that is rerun, and EventUnblocked meets its dependencies.
	EventBlocked   EventKind = "blocked"
	EventUnblocked EventKind = "unblocked"
	// EventDropped cancels members that have no record.
	EventDropped    EventKind = "dropped"
	EventPreempting EventKind = "preempting"
	EventIdle       EventKind = "idle"
	EventActive     EventKind = "active"
	// EventDelayed says what a slow launch waits for.
	EventDelayed EventKind = "delayed"
	// EventNoted adds a note to the running attempt.
	EventNoted EventKind = "noted"
	// EventReady lets all the nodes of an attempt go, and EventPartEnded frees one of them.
	EventReady     EventKind = "ready"
	EventPartEnded EventKind = "part_ended"
)

// Events of the whole cluster.
const (
	EventTuned      EventKind = "tuned"
	EventReloaded   EventKind = "reloaded"
	EventReserved   EventKind = "reserved"
	EventUnreserved EventKind = "unreserved"
	// EventBudget says that a budget is low, or spent.
	EventBudget EventKind = "budget"
	// EventTrust is a change to the tokens or certificates.
	EventTrust EventKind = "trust"
)

// Events of a node.
const (
	EventNodeUp      EventKind = "node_up"
	EventNodeChanged EventKind = "node_changed"
	EventNodeSilent  EventKind = "node_silent"
	EventNodeDead    EventKind = "node_dead"
	EventNodeRemoved EventKind = "node_removed"
	EventDrained     EventKind = "drained"
	EventResumed     EventKind = "resumed"
	EventNodeAvoided EventKind = "node_avoided"
	EventNodeJoined  EventKind = "node_joined"
	EventGPUError    EventKind = "gpu_error"
	EventGPUDown     EventKind = "gpu_down"
	EventGPUUp       EventKind = "gpu_up"
	// EventNodeDown is of a node that has a fault, or has been silent for some time.
	EventNodeDown EventKind = "node_down"
)

// Notice is the part of an event that everyone may read.
type Notice struct {
	Sequence Sequence           `json:"-"`
	At       time.Time          `json:"at"`
	Kind     EventKind          `json:"kind"`
	Job      ID                 `json:"job,omitzero"`
	Node     inventory.NodeName `json:"node,omitempty"`
	// By is who asked for it, and is zero for what Tessel did by itself.
	By   User   `json:"by,omitzero"`
	Text string `json:"text,omitempty"`
}

// Event is one change of state. Which of its fields are set depends on its kind.
type Event struct {
	Notice
	Submission *Submission `json:"submission,omitempty"`
	Parts      []Part      `json:"parts,omitempty"`
	Grant      Grant       `json:"grant,omitzero"`
	Reason     Reason      `json:"reason,omitzero"`
	Code       *ExitCode   `json:"code,omitempty"`
	Request    *Request    `json:"request,omitempty"`
	// Next is what an edit of a job that runs leaves for its next attempt.
	Next      *Request  `json:"next,omitempty"`
	Revisions Revisions `json:"revisions,omitempty"`
	Place     *Place    `json:"place,omitempty"`
	Awaits    []Await   `json:"awaits,omitempty"`
	Members   Set       `json:"members,omitempty"`
	// Grants has one for each part.
	Grants     []Grant    `json:"grants,omitempty"`
	Rendezvous Rendezvous `json:"rendezvous,omitzero"`
	// Lease is that of an attempt that is assigned.
	Lease time.Duration `json:"lease,omitempty"`
	// Alias is given to a member that is assigned for the first time.
	Alias Number `json:"alias,omitempty"`
	// Retry means that a requeue spends a retry.
	Retry bool `json:"retry,omitempty"`
	// Continues means that a requeue is one of those after a time limit.
	Continues bool `json:"continues,omitempty"`
	// Port is that of an attempt that has started.
	Port Port `json:"port,omitempty"`
	// LogStart is that of an attempt that has started, or of a part that has ended.
	LogStart inventory.Bytes `json:"log_start,omitempty"`
	// Size is that at which a flexible job is assigned.
	Size     Size     `json:"size,omitzero"`
	Standing Standing `json:"standing,omitzero"`
	// Redo replaces the frames that a member is to run.
	Redo *Redo `json:"redo,omitempty"`
}

// keptAttempts bounds a job's record, since it can be preempted any number of times. The ledger keeps them all.
const keptAttempts = 128

func submitted(event *Event) *Job {
	j := &Job{ID: event.Job, Submission: *event.Submission, State: Queued, SubmittedAt: event.At, Awaits: event.Awaits}
	if count := j.Request.Array.Count(); count > 0 {
		j.Members = &Members{Tally: Tally{Waiting: count}, Unstarted: Run(0, Ordinal(count))}
	}
	return j
}

// Apply gives the job that follows from an event, and is the only way in which a job changes.
// The job before is nil for a submission.
func Apply(before *Job, event *Event) (*Job, error) {
	if before == nil {
		if event.Kind != EventSubmitted || event.Submission == nil {
			return nil, fmt.Errorf("job %s cannot begin with the event %q", event.Job, event.Kind)
		}
		return submitted(event), nil
	}
	after := *before
	after.Attempts = slices.Clone(before.Attempts)
	switch state := before.State; {
	case event.Kind == EventHeld && state.Waiting():
		after.State, after.HeldBy, after.HeldAt, after.Claims = Held, event.By.UID, event.At, false
		after.Reason = Reason{Code: ReasonHeld, Text: cmp.Or(event.Reason.Text, "held by "+event.By.Name)}
	case event.Kind == EventReleased && state == Held:
		after.State, after.HeldBy, after.HeldAt, after.Reason, after.Place = Queued, 0, time.Time{}, Reason{}, before.placeOnRelease(event.At)
	case event.Kind == EventAssigned && state == Queued && len(event.Parts) > 0 && before.Members == nil:
		after.State, after.Reason, after.Claims = Starting, Reason{}, false
		after.Alias, after.Request = cmp.Or(before.Alias, event.Alias), before.Request.At(event.Size)
		// Of the attempts that nodes gave back only the latest is kept, since there can be any number.
		if n := len(after.Attempts); n > 1 && after.Attempts[n-1].declined() && after.Attempts[n-2].declined() {
			after.Attempts = slices.Delete(after.Attempts, n-2, n-1)
		}
		after.Attempts = append(after.Attempts[max(len(after.Attempts)+1-keptAttempts, 0):], Attempt{Number: before.AttemptID().Number + 1, Parts: event.Parts, AssignedAt: event.At, Lease: event.Lease, Standing: event.Standing})
	case event.Kind == EventStarted && state.Placed() && before.Last().StartedAt.IsZero():
		after.Last().StartedAt, after.Last().Port, after.Last().LogStart = event.At, event.Port, event.LogStart
		after.Last().grant(event.Grant)
		if state == Starting {
			after.State, after.Reason = Running, Reason{}
		}
	case event.Kind == EventReady && state == Starting && before.Last().AwaitingBarrier() && len(event.Grants) == len(before.Last().Parts):
		after.Last().Rendezvous = event.Rendezvous
		after.Last().grant(event.Grants...)
	case event.Kind == EventPartEnded && state.Placed() && before.Last().Rank(event.Node) >= 0 && before.Last().EndOn(event.Node) == nil:
		after.Last().Ends = append(slices.Clip(before.Last().Ends), PartEnd{event.Node, Exit{event.At, event.Code, event.Reason}, event.LogStart})
	case event.Kind == EventNoted && state.Placed():
		after.Last().Notes = append(slices.Clip(before.Last().Notes), event.Text)
	case event.Kind == EventSignalled && state.Placed():
	case event.Kind == EventStopping && (state == Starting || state == Running):
		after.State, after.Reason, after.Last().StoppingAt = Stopping, event.Reason, event.At
		after.Next = cmp.Or(event.Request, before.Next)
	case event.Kind == EventStopping && state == Stopping && before.Reason.Code != ReasonCancelled:
		after.Reason, after.Next = event.Reason, cmp.Or(event.Request, before.Next)
	case event.Kind == EventRequeued && state.Placed():
		after.State, after.Reason, after.Awaits = Queued, Reason{}, event.Awaits
		after.Last().Exit = (&Exit{event.At, event.Code, event.Reason})
		if event.Retry {
			after.Retried++
		}
		if event.Continues {
			after.Continued++
		}
		if before.Next != nil {
			after.Request, after.Next, after.Edits = *before.Next, nil, before.Edits+1
		}
	case event.Kind == EventRequeued && (state.Ended() || before.Members != nil):
		after.Awaits = event.Awaits
		if state.Ended() {
			after.State, after.Reason, after.EndedAt, after.Retried, after.HeldBy = Queued, Reason{}, time.Time{}, 0, 0
			after.Next, after.Continued = nil, 0
		}
		if event.Request != nil {
			after.Request, after.Edits = *event.Request, before.Edits+1
		}
		if before.Members != nil {
			after.Members = before.Members.restore(event.Members)
		}
	case event.Kind == EventEdited && !state.Ended() && event.Request != nil:
		after.Request, after.Awaits, after.Edits, after.Claims = *event.Request, event.Awaits, before.Edits+1, false
		after.Next = event.Next
		if limit := after.Request.Time; state.Placed() && limit != before.Request.Time {
			after.Last().Extended = before.Request.Time > 0 && (limit == 0 || limit > before.Request.Time)
		}
	case event.Kind == EventMoved && !state.Ended() && event.Place != nil:
	case event.Kind == EventUnblocked && !state.Ended():
		after.Awaits = event.Awaits
	case event.Kind == EventBlocked && state.Waiting():
		after.Awaits, after.Claims = event.Awaits, false
	case event.Kind == EventDelayed && state == Starting:
		after.Reason = event.Reason
	case event.Kind == EventDropped && state.Waiting() && before.Members != nil:
		after.Members = before.Members.drop(event.Members, event.Reason, event.At)
	case event.Kind == EventPreempting && state == Queued:
		after.Claims = true
	case (event.Kind == EventIdle || event.Kind == EventActive) && state == Running:
		after.Reason = event.Reason
	case event.Kind == EventEnded && !state.Ended():
		after.State, after.Reason, after.EndedAt = outcome(event), event.Reason, event.At
		after.Awaits, after.Claims = nil, false
		if after.State == Succeeded && before.Redo.RestUndone {
			after.State, after.Reason.Text = Failed, before.describeUndone()
		}
		if state.Placed() {
			after.Last().Exit = &Exit{event.At, event.Code, event.Reason}
		}
	default:
		return nil, fmt.Errorf("job %s is %s, and the event %q cannot follow", before.ID, state, event.Kind)
	}
	if after.State.Waiting() && after.Request.Flexible() {
		after.Request = after.Request.Preferred()
	}
	if event.Redo != nil {
		after.Redo = *event.Redo
	}
	if event.Place != nil {
		after.Place = *event.Place
	}
	if event.Revisions != nil {
		after.Revisions = event.Revisions
	}
	return &after, nil
}

func (a *Attempt) declined() bool { return a.Exit != nil && a.Exit.Reason.Code == ReasonDeclined }

// grant takes what the nodes gave, from the first on.
func (a *Attempt) grant(grants ...Grant) {
	a.Parts = slices.Clone(a.Parts)
	for rank, grant := range grants {
		if part := &a.Parts[rank]; grant != (Grant{}) && len(part.Devices) == 1 {
			device := part.Devices[0]
			device.Instance, device.Limit = grant.Instance, cmp.Or(grant.Limit, device.Limit)
			part.Devices = []Device{device}
		}
	}
}

func outcome(end *Event) State {
	switch code := end.Reason.Code; {
	case code == ReasonCancelled || code == ReasonResources || code == ReasonDependency:
		return Cancelled
	case code == ReasonExit && end.Code != nil && *end.Code == 0:
		return Succeeded
	default:
		return Failed
	}
}

// EventFilter keeps to the events that agree with it in each field that is set.
type EventFilter struct {
	Job  ID
	Node inventory.NodeName
	// Owner is that of the event's job.
	Owner *UID
}

// Subject names the job or the node that an event is about.
func (n *Notice) Subject() string {
	if n.Job == (ID{}) {
		return cmp.Or(string(n.Node), "cluster")
	}
	return "job " + n.Job.String()
}

// Details are the event's text, with where it happened and who asked for it.
func (n *Notice) Details() string {
	text := n.Text
	if text == "" && n.Node != "" && n.Job != (ID{}) {
		text = "on " + string(n.Node)
	}
	if by := "by " + n.By.Name; n.By.Name != "" && !strings.HasSuffix(text, by) {
		text = strings.TrimPrefix(text+", "+by, ", ")
	}
	return text
}
