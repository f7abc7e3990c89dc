package link

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Overview is what holds each GPU now and is planned to, with what the GPUs are doing. It grows with the
// hardware, and not with the queue.
type Overview struct {
	Caller   job.User
	Operator bool
	Nodes    []NodeView
	// Placed has the members of arrays too.
	Placed   []*job.View
	Reserved []Reserved
	// Expected are the jobs that are forecast to start on some devices, and have not reserved them.
	Expected  []Reserved
	SetAsides []job.SetAside
	Gauges    []Gauge
}

// Reserved is a waiting job's claim. Its ExpectedStart is zero behind a job with no time limit and no forecast.
type Reserved struct {
	Job   *job.View
	Parts []job.Part
}

// Gauge is the latest readings of a GPU, or of one job on it. What is nil is unknown.
type Gauge struct {
	GPU inventory.UUID
	// Job is zero for the card itself.
	Job job.ID
	At  time.Time
	// Recent is the utilisation in percent, oldest first, with -1 where it is unknown.
	Recent []int32
	Memory *inventory.Bytes
	Watts  *float64
}

// Percent gives the latest utilisation, if that is known.
func (g *Gauge) Percent() (percent int32, known bool) {
	if len(g.Recent) == 0 {
		return 0, false
	}
	return g.Recent[len(g.Recent)-1], g.Recent[len(g.Recent)-1] >= 0
}

// Greeting is the controller's clock, and who it takes a caller for.
type Greeting struct {
	Now      time.Time
	Caller   job.User
	Operator bool
	// Machine vouched for the caller, and is empty on the controller's own.
	Machine inventory.NodeName
}
