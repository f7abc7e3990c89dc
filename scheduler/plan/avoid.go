package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Avoidance keeps the members of one array, or one user's other jobs, off a node that fails them.
type Avoidance struct {
	Owner job.UID
	// Array is 0 if the avoidance is for the owner's jobs that are not arrays.
	Array job.Number
	Node  inventory.NodeName
	Until time.Time
	// Whose names the jobs, and Evidence says what happened to them on the node.
	Whose, Evidence string
}

func (a *Avoidance) binds(j *job.Job, now time.Time) bool {
	var array job.Number
	if j.ID.Member || j.Members != nil {
		array = j.ID.Number
	}
	return a.Owner == j.Owner.UID && a.Array == array && a.Until.After(now)
}

// avoidedBy lists the nodes that a job should avoid. The job still uses them if it has too few others.
func (m *entryMaker) avoidedBy(j *job.Job) (nodes []inventory.NodeName) {
	for _, a := range m.snapshot.Avoided {
		if a.binds(j, m.now) {
			nodes = append(nodes, a.Node)
		}
	}
	return nodes
}

// requestOf gives a job's request, with the nodes that the job avoids excluded.
func (m *entryMaker) requestOf(j *job.Job, class *preemptionClass) *job.Request {
	return m.demands.excludeNodes(&j.Request, m.avoidedBy(j), class)
}

// excludeNodes gives a request that also excludes some nodes. It gives the request unchanged if too few usable nodes
// would be left.
func (t *demandTable) excludeNodes(request *job.Request, nodes []inventory.NodeName, class *preemptionClass) *job.Request {
	if len(nodes) == 0 {
		return request
	}
	narrowed := *request
	narrowed.NotOn = slices.Concat(request.NotOn, nodes)
	if t.hasNodesFor(t.shapeOf(&narrowed, class, 0).resourceDemand) {
		return &narrowed
	}
	return request
}

// startRetryElsewhere starts a retry on a node where it has not failed, if one has room now.
func (p *pass) startRetryElsewhere(next queueEntry) bool {
	if len(next.job.Attempts) == 0 || p.demands.knownToFail(next.shape, next.failedStarts) {
		return false
	}
	var failedOn []inventory.NodeName
	for _, attempt := range next.job.Attempts {
		code, succeeded := attempt.Exit.Reason.Code, attempt.Exit.Code != nil && *attempt.Exit.Code == 0
		if !code.Requeues() && code != job.ReasonCancelled && (code != job.ReasonExit || !succeeded) || code == job.ReasonProlog {
			failedOn = append(failedOn, attempt.Blamed())
		}
	}
	request := p.entries.requestOf(next.job, next.class).At(next.chosenSize())
	next.resourceDemand = p.demands.shapeOf(p.demands.excludeNodes(&request, failedOn, next.class), next.class, next.maxShareEach).resourceDemand
	return p.start(next)
}
