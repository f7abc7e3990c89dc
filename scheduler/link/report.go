package link

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Progress is how far an attempt has come.
type Progress struct {
	// ReadyPort is set once a node of an attempt with several is prepared, and waits to be told to go.
	ReadyPort job.Port  `json:"ready_port,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Grant     job.Grant `json:"grant,omitzero"`
	// Port is the job's own on the node.
	Port job.Port `json:"port,omitempty"`
	// LogStart is where the attempt's own output begins in its file of standard error.
	LogStart inventory.Bytes `json:"log_start,omitempty"`
	// Delay says what a launch that is slow waits for. Everyone may read it.
	Delay string `json:"delay,omitempty"`
	// Stopping is set once the job has been told to end.
	Stopping job.Reason `json:"stopping,omitzero"`
	Exit     *job.Exit  `json:"exit,omitempty"`
}

// Status is a shim's report on one attempt. If it has an Exit, each of the attempt's GPUs is either clean or has
// already been reported with a Problem.
type Status struct {
	Attempt job.AttemptID
	GPUs    []inventory.UUID
	Progress
}

// Report is all that a shim knows.
type Report struct {
	Node     Node
	Attempts []Status
	SentAt   Uptime
	// Temperatures are apart from the node, since they change all the time and are not stored.
	Temperatures inventory.Temperatures
}

// SpoolID names a node's file of readings.
type SpoolID string

// ReadingNumber rises within one spool.
type ReadingNumber int64

// UsageSample is what was measured over a few seconds: of an attempt on a GPU, of an attempt on its host
// if there is no GPU, or of the GPU itself if there is no attempt.
type UsageSample struct {
	Number  ReadingNumber  `json:"number"`
	Attempt job.AttemptID  `json:"attempt,omitzero"`
	GPU     inventory.UUID `json:"gpu,omitempty"`
	End     time.Time      `json:"end"`
	Length  time.Duration  `json:"length"`
	usage.Measured
	// Busy is how much of Sampled, the allocated time with a utilisation, was used.
	Busy    usage.GPUSeconds `json:"busy"`
	Sampled usage.GPUSeconds `json:"sampled"`
	// Step is set in a reading that measures nothing, and tells of the start or end of a step of the attempt.
	Step *job.Step `json:"step,omitempty"`
}

// UsageSamples begin with the oldest that the controller has not confirmed, so none can be skipped.
type UsageSamples struct {
	// Node is filled in by the controller.
	Node  inventory.NodeName
	Spool SpoolID
	List  []UsageSample
}

// Message goes from a shim to the controller. One of its pointers is set. Its readings are stored no
// later than the rest of it, so usage is final when a job ends.
type Message struct {
	UsageSamples UsageSamples
	Report       *Report
	Status       *Status
}
