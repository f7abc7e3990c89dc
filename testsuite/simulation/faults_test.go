package simulation

import "time"

// fault mends by itself after a while. One that is not of a node takes no notice of its host.
type fault struct {
	name   string
	strike func(*world, *host)
}

func faults() []fault {
	return []fault{
		{"messages dropped", func(w *world, _ *host) { w.networkFaults.dropsUntil = w.now + w.outage() }},
		{"messages repeated", func(w *world, _ *host) { w.networkFaults.repeatsUntil = w.now + w.outage() }},
		{"messages delayed", func(w *world, _ *host) { w.networkFaults.delaysUntil = w.now + w.outage() }},
		{"connection reset", func(_ *world, h *host) {
			if h.shim != nil && h.shim.link != nil {
				h.shim.link.closeAtNode()
			}
		}},
		{"partition", partition},
		{"partition one way", func(w *world, h *host) { *pick(w, &h.upCutUntil, &h.downCutUntil) = w.now + w.outage() }},
		{"node declared dead", func(w *world, h *host) {
			partition(w, h)
			w.after(w.upTo(time.Minute), func() { w.declareDead(h) })
		}},
		{"controller killed", func(w *world, _ *host) { w.controllerHost.kill() }},
		{"controller killed at a write", func(w *world, _ *host) { w.controllerHost.crash = pick(w, beforeNextWrite, afterNextWrite) }},
		{"shim killed", func(_ *world, h *host) { h.killShim() }},
		{"shim killed between writes", func(_ *world, h *host) { h.atNextChange(h.killShim) }},
		{"supervisor killed", func(_ *world, h *host) { h.killSupervisor() }},
		{"reboot", func(w *world, h *host) { pick(w, h.cutPower, func() { h.atNextChange(h.cutPower) })() }},
		{"controller's disk full", func(w *world, _ *host) { w.controllerHost.fullUntil = w.now + w.outage() }},
		{"node's disk full", func(_ *world, h *host) { h.fillDisk() }},
		{"controller's clock stepped", func(w *world, _ *host) { w.stepClock(&w.controllerHost.clock) }},
		{"node's clock stepped", func(w *world, h *host) { w.stepClock(&h.clock) }},
		{"node fails everything", func(w *world, h *host) {
			w.blackHole = h.node.Name
			w.after(w.outage(), func() { w.blackHole = "" })
		}},
		{"GPU broken", func(_ *world, h *host) { h.breakGPU() }},
	}
}

// planFaults leaves out about half of the kinds, so that rare ones get to meet.
func (w *world) planFaults() {
	var kinds []fault
	for _, kind := range faults() {
		if w.oneIn(2) {
			kinds = append(kinds, kind)
		}
	}
	for range len(kinds) * pick(w, 1, 2, 4) {
		kind, h := pick(w, kinds...), pick(w, w.hosts...)
		w.after(w.upTo(faultPhaseLength), func() {
			w.note("fault: %s (%s)", kind.name, h.node.Name)
			w.seen[kind.name]++
			kind.strike(w, h)
		})
	}
}

// outage is sometimes longer than a lease with its grace time.
func (w *world) outage() time.Duration {
	return w.upTo(pick(w, time.Second, 10*time.Second, 10*time.Second, 80*time.Second))
}

func partition(w *world, h *host) {
	h.upCutUntil = w.now + w.upTo(90*time.Second)
	h.downCutUntil = h.upCutUntil
}

func (w *world) stepClock(clock *wallClock) {
	clock.skew = time.Duration(pick(w, -1, 1)) * w.upTo(pick(w, 2*time.Second, 10*time.Minute, time.Hour))
}

// atNextChange aims a crash at the moments around a launch, an end or a deletion, which chance would seldom hit.
func (h *host) atNextChange(crash func()) {
	h.onChange = func() {
		h.onChange = nil
		h.w.after(h.w.upTo(150*time.Millisecond), crash)
	}
}

func (h *host) changed() {
	if h.onChange != nil && h.w.now < faultPhaseLength {
		h.onChange()
	}
}
