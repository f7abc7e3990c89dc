package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// A flexible job has one entry in the queue, with the demand of its smallest size and the length of its first. No size asks
// for less than that, so whatever rules the entry out rules out the job. Only in its turn is it tried at each size.

// atSize gives a flexible job's entry in the queue at one of its sizes.
func (m *entryMaker) atSize(e queueEntry, size job.Size) queueEntry {
	if !e.flexible {
		return e
	}
	request := &e.job.Request
	e.resourceDemand = m.demands.resized(e.resourceDemand, size)
	e.size = uint8(max(slices.Index(request.Sizes, size), 0))
	if e.length < e.limit {
		e.length = min(slowed(e.length-timeline.Length(forecastMargin), request, size)+timeline.Length(forecastMargin), e.limit)
	}
	return e
}

func slowed(length timeline.Instant, request *job.Request, size job.Size) timeline.Instant {
	return timeline.Instant(min(float64(length)*request.Slowdown(size), float64(timeline.Horizon/2)))
}

func (t *demandTable) resized(demand *resourceDemand, size job.Size) *resourceDemand {
	key := demand.key
	key.nodeCount, key.gpu.GPUs = cmp.Or(size.Nodes, key.nodeCount), cmp.Or(size.GPUs, key.gpu.GPUs)
	key.Resources[timeline.Memory] = cmp.Or(int64(size.Memory), key.Resources[timeline.Memory])
	if key.CPUs() != allCPUs {
		key.Resources[timeline.CPU] = cmp.Or(int64(size.CPUs), key.Resources[timeline.CPU])
	}
	return t.resourceDemandOf(key)
}

// chosenSize is zero for a job that is not flexible.
func (e *queueEntry) chosenSize() job.Size {
	if !e.flexible {
		return job.Size{}
	}
	return e.job.Request.Sizes[e.size]
}

// request has the amounts of the chosen size.
func (e *queueEntry) request() *job.Request { return new(e.job.Request.At(e.chosenSize())) }

// sizesToTry gives a flexible job's entries, the largest first. It leaves out the sizes at which the job is forecast to pass
// its time limit, as long as the job could ever have a larger one.
func (m *entryMaker) sizesToTry(e queueEntry) (sizes []queueEntry) {
	for _, size := range e.job.Request.UsableSizes() {
		sized := m.atSize(e, size)
		tooSlow := e.length < e.limit && slowed(e.length-timeline.Length(forecastMargin), &e.job.Request, size) > e.limit
		if tooSlow && m.waitedBy(e.job) < overdueAfter && slices.ContainsFunc(sizes, m.couldEverStart) {
			break
		}
		sizes = append(sizes, sized)
	}
	return sizes
}

func (m *entryMaker) couldEverStart(e queueEntry) bool {
	tooLow := func(counter *limitCounter) bool { return counter.Most < e.awaits(counter) }
	return (e.limits == nil || !slices.ContainsFunc(e.limits.counters, tooLow)) && m.nodes.licenses.couldServe(e.shape) && m.demands.hasNodesFor(e.resourceDemand)
}

// placeAtAnySize places a job at the first of its sizes that its limits allow and that fits.
func (p *pass) placeAtAnySize(next queueEntry) bool {
	if !next.flexible {
		next, allowed := p.withinLimits(next)
		return allowed && p.place(next)
	}
	for _, sized := range p.entries.sizesToTry(next) {
		if sized, allowed := p.withinLimits(sized); allowed && p.tryToPlace(sized) {
			return true
		}
	}
	p.entries.lines.noteWaiting(next.line)
	return false
}

// chooseSize is the turn of a flexible job. It places the job at the first size that fits, unless the job would finish sooner
// by waiting for a larger one. If it places nothing, it gives the size to wait for.
func (p *pass) chooseSize(next queueEntry) (awaited queueEntry, placed bool) {
	sizes := p.entries.sizesToTry(next)
	awaited = sizes[len(sizes)-1]
	var runTime timeline.Instant
	soonestEnd := timeline.Horizon
	for i, sized := range sizes {
		sized, allowed := p.withinLimits(sized)
		if !allowed {
			continue
		}
		if soonestEnd < slowed(runTime, &next.job.Request, sized.chosenSize()) {
			awaited.holdsOut = true
			break
		}
		if p.tryToPlace(sized) {
			return sized, true
		}
		if runTime = p.entries.runTimeToWeigh(next); runTime > 0 {
			p.bookForecasts(p.runs, false)
			at, _ := p.placer.fitLater(sized, 1)
			if length := slowed(runTime, &next.job.Request, sized.chosenSize()); at < soonestEnd-length {
				awaited, soonestEnd = sizes[i], at+length
			}
		}
	}
	return awaited, false
}

// runTimeToWeigh is how long a flexible job is taken to run at its first size. With no forecast, its time limit is taken to
// be for its smallest. It is 0 if nothing is known, and for a job that is to start as soon as it can.
func (m *entryMaker) runTimeToWeigh(e queueEntry) timeline.Instant {
	request := &e.job.Request
	if e.immediate || e.class.resumed || m.waitedBy(e.job) >= overdueAfter {
		return 0
	}
	if expected := m.snapshot.Runs.Of(e.job, m.now); expected.Known() && m.rules.UsesForecasts() {
		return timeline.Length(expected.Length)
	}
	return timeline.Instant(float64(timeline.Length(request.Time)) / request.Slowdown(request.SmallestSize()))
}

// noteSize remembers the size that a flexible job waits for, which is the one that is explained.
func (m *entryMaker) noteSize(next queueEntry) {
	if !next.flexible {
		return
	}
	if m.awaitedSizes == nil {
		m.awaitedSizes = map[job.ID]job.Size{}
	}
	m.awaitedSizes[next.job.ID] = next.chosenSize()
}

// atAwaitedSize gives a job's entry in the queue at the size that the job waits for.
func (m *entryMaker) atAwaitedSize(e queueEntry) queueEntry {
	if !e.flexible {
		return e
	}
	if size, chosen := m.awaitedSizes[e.job.ID]; chosen {
		return m.atSize(e, size)
	}
	sizes := m.sizesToTry(e)
	return sizes[len(sizes)-1]
}

// atPromisedSize gives it at the size of its reservation in the previous pass.
func (m *entryMaker) atPromisedSize(e queueEntry) queueEntry {
	if before := m.promises.previous[e.job.ID]; e.flexible && before != nil && slices.Contains(e.job.Request.Sizes, before.Size) {
		return m.atSize(e, before.Size)
	}
	return m.atAwaitedSize(e)
}
