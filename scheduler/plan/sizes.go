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
func (p *pass) atSize(e queueEntry, size job.Size) queueEntry {
	if !e.flexible {
		return e
	}
	request := &e.job.Request
	e.resourceDemand = p.demands.resized(e.resourceDemand, size)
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
func (p *pass) sizesToTry(e queueEntry) (sizes []queueEntry) {
	for _, size := range e.job.Request.UsableSizes() {
		sized := p.atSize(e, size)
		tooSlow := e.length < e.limit && slowed(e.length-timeline.Length(forecastMargin), &e.job.Request, size) > e.limit
		if tooSlow && p.waitedBy(e.job) < overdueAfter && slices.ContainsFunc(sizes, p.couldEverStart) {
			break
		}
		sizes = append(sizes, sized)
	}
	return sizes
}

func (p *pass) couldEverStart(e queueEntry) bool {
	tooLow := func(counter *limitCounter) bool { return counter.Most < e.awaits(counter) }
	return (e.limits == nil || !slices.ContainsFunc(e.limits.counters, tooLow)) && p.nodes.licenses.couldServe(e.shape) && p.demands.hasNodesFor(e.resourceDemand)
}

// placeAtAnySize places a job at the first of its sizes that its limits allow and that fits.
func (p *pass) placeAtAnySize(next queueEntry) bool {
	if !next.flexible {
		next, allowed := p.withinLimits(next)
		return allowed && p.place(next)
	}
	for _, sized := range p.sizesToTry(next) {
		if sized, allowed := p.withinLimits(sized); allowed && p.tryToPlace(sized) {
			return true
		}
	}
	p.lines.noteWaiting(next.line)
	return false
}

// chooseSize is the turn of a flexible job. It places the job at the first size that fits, unless the job would finish sooner
// by waiting for a larger one. If it places nothing, it gives the size to wait for.
func (p *pass) chooseSize(next queueEntry) (awaited queueEntry, placed bool) {
	sizes := p.sizesToTry(next)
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
		if runTime = p.runTimeToWeigh(next); runTime > 0 {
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
func (p *pass) runTimeToWeigh(e queueEntry) timeline.Instant {
	request := &e.job.Request
	if e.immediate || e.class.resumed || p.waitedBy(e.job) >= overdueAfter {
		return 0
	}
	if expected := p.snapshot.Runs.Of(e.job, p.now); expected.Known() && p.rules.UsesForecasts() {
		return timeline.Length(expected.Length)
	}
	return timeline.Instant(float64(timeline.Length(request.Time)) / request.Slowdown(request.SmallestSize()))
}

// noteSize remembers the size that a flexible job waits for, which is the one that is explained.
func (p *pass) noteSize(next queueEntry) {
	if !next.flexible {
		return
	}
	if p.awaitedSizes == nil {
		p.awaitedSizes = map[job.ID]job.Size{}
	}
	p.awaitedSizes[next.job.ID] = next.chosenSize()
}

// atAwaitedSize gives a job's entry in the queue at the size that the job waits for.
func (p *pass) atAwaitedSize(e queueEntry) queueEntry {
	if !e.flexible {
		return e
	}
	if size, chosen := p.awaitedSizes[e.job.ID]; chosen {
		return p.atSize(e, size)
	}
	sizes := p.sizesToTry(e)
	return sizes[len(sizes)-1]
}

// atPromisedSize gives it at the size of its reservation in the previous pass.
func (p *pass) atPromisedSize(e queueEntry) queueEntry {
	if before := p.promises.previous[e.job.ID]; e.flexible && before != nil && slices.Contains(e.job.Request.Sizes, before.Size) {
		return p.atSize(e, before.Size)
	}
	return p.atAwaitedSize(e)
}
