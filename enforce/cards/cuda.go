package cards

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// NVML can answer on a machine where every CUDA program fails. So CUDA is started from a fresh process,
// as a job would start it, and cards on which that fails take no jobs.

const (
	checkCUDAEvery = 30 * time.Second
	// recheckCUDAEvery applies while CUDA fails, so that jobs start soon after the machine is repaired.
	recheckCUDAEvery = 3 * time.Second
	// cudaVerdictTimeout is how long the shim's start, or the end of a job that failed, waits for a check.
	cudaVerdictTimeout = 10 * time.Second
)

// CUDAScope is how much of a machine a failure concerns.
type CUDAScope int

const (
	// OfCards may concern only some of the cards that were tried.
	OfCards CUDAScope = iota
	// OfFabric concerns all the cards, but shows only when one is tried.
	OfFabric
	// OfDriver concerns all the cards, and shows even when none is tried.
	OfDriver
)

// CUDAFailure is why CUDA did not start.
type CUDAFailure struct {
	Cause string
	Scope CUDAScope
}

// text may be called on nil.
func (f *CUDAFailure) text() string {
	if f == nil {
		return ""
	}
	return "CUDA cannot start: " + f.Cause
}

// cudaState is under the manager's mutex, but for wake.
type cudaState struct {
	// failure concerns the whole machine, and is nil while there is none.
	failure *CUDAFailure
	checked bool
	// requests wait for the next check to begin.
	requests []cudaRequest
	wake     chan struct{}
}

type cudaRequest struct {
	// devices are those of a job that has just failed. They are tried even if other jobs share their cards.
	devices []job.Device
	done    chan struct{}
}

func (m *Manager) requestCUDACheck(devices []job.Device) (done <-chan struct{}) {
	request := cudaRequest{devices, make(chan struct{})}
	m.mutex.Lock()
	m.cuda.requests = append(m.cuda.requests, request)
	m.mutex.Unlock()
	select {
	case m.cuda.wake <- struct{}{}:
	default:
	}
	return request.done
}

// RecheckCUDA has the next check come at once.
func (m *Manager) RecheckCUDA() { m.requestCUDACheck(nil) }

// AwaitCUDACheck returns after a check that began after the call, or when that takes too long.
func (m *Manager) AwaitCUDACheck(devices []job.Device) {
	select {
	case <-m.requestCUDACheck(devices):
	case <-time.After(cudaVerdictTimeout):
	}
}

// Unusable checks CUDA after a job has failed within seconds. It gives the reason that no CUDA program could have
// started on the job's devices, or zero if CUDA works on them.
func (m *Manager) Unusable(devices []job.Device) job.Reason {
	m.AwaitCUDACheck(devices)
	for _, device := range devices {
		c := m.find(device.GPU)
		if c == nil {
			continue
		}
		m.mutex.Lock()
		problem := cmp.Or(c.unfit, m.cuda.failure.text(), c.cudaProblem)
		m.mutex.Unlock()
		if problem != "" {
			return job.Reason{Code: job.ReasonGPUFault, Text: fmt.Sprintf("GPU %d was unusable: %s", device.Index, problem)}
		}
	}
	return job.Reason{}
}

func (m *Manager) startCUDAChecks(ctx context.Context) {
	go func() {
		for pause := checkCUDAEvery; ; {
			select {
			case <-ctx.Done():
				return
			case <-m.cuda.wake:
			case <-time.After(pause):
			}
			pause = checkCUDAEvery
			if !m.serveCUDARequests() {
				pause = recheckCUDAEvery
			}
		}
	}()
	m.AwaitCUDACheck(nil)
	m.update(func() {
		if !m.cuda.checked {
			m.cuda.failure = &CUDAFailure{Cause: "its first check has not answered yet", Scope: OfDriver}
		}
	})
}

// serveCUDARequests runs one check for all pending requests, and reports whether it found no problem.
func (m *Manager) serveCUDARequests() (well bool) {
	m.mutex.Lock()
	requests := m.cuda.requests
	m.cuda.requests = nil
	m.mutex.Unlock()
	var released []job.Device
	for _, request := range requests {
		released = append(released, request.devices...)
		defer close(request.done)
	}
	m.checkCUDA(released)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.cuda.failure == nil && !slices.ContainsFunc(m.cards, func(c *card) bool { return c.cudaProblem != "" })
}

func (m *Manager) checkCUDA(released []job.Device) {
	cards := m.list()
	var tried []*card
	var devices []Access
	for _, c := range cards {
		if access, mayTry := c.accessForCheck(released); mayTry {
			tried, devices = append(tried, c), append(devices, access)
		}
	}
	var failure *CUDAFailure
	if slices.ContainsFunc(cards, func(c *card) bool { return !c.currentState().missing }) {
		failure = m.StartCUDA(devices)
	}
	problems := map[*card]string{}
	if failure != nil && failure.Scope == OfCards && len(tried) > 0 {
		for _, c := range tried {
			if len(tried) == 1 {
				problems[c] = failure.text()
			} else if access, mayTry := c.accessForCheck(released); mayTry { // One bad card fails a process that can see it.
				problems[c] = m.StartCUDA([]Access{access}).text()
			}
		}
		failure = nil
	}
	m.update(func() {
		m.cuda.checked = true
		if known := m.cuda.failure; failure == nil && len(tried) == 0 && known != nil && known.Scope == OfFabric {
			return
		}
		m.logCUDAChange("all", m.cuda.failure.text(), failure.text())
		m.cuda.failure = failure
		for _, c := range tried {
			m.logCUDAChange(string(c.uuid), c.cudaProblem, problems[c])
			c.cudaProblem = problems[c]
		}
	})
}

func (m *Manager) logCUDAChange(gpu, before, after string) {
	switch after {
	case before:
	case "":
		m.Log.Info("CUDA starts again", zap.String("gpu", gpu))
	default:
		m.Log.Warn("GPU jobs must wait", zap.String("gpu", gpu), zap.String("problem", after))
	}
}

// accessForCheck reports false for a card that the check must leave alone.
func (c *card) accessForCheck(released []job.Device) (Access, bool) {
	held := len(c.manager.Tenants(c.uuid)) > 0
	c.manager.mutex.Lock()
	access := Access{Card: c.view()}
	broken := c.ownProblem() != ""
	inService := c.manager.cuda.checked && access.Problem == ""
	c.manager.mutex.Unlock()
	mig := access.MIG
	i := slices.IndexFunc(released, func(device job.Device) bool { return device.GPU == c.uuid })
	// A launch may have to change a dynamic card's layout, which the driver refuses while CUDA has the card open.
	if broken || i < 0 && (held || inService && mig.CanCarve()) {
		return Access{}, false
	}
	if mig == nil || !mig.Enabled {
		return access, true
	}
	for _, instance := range mig.Instances {
		if i < 0 || instance.Positions == released[i].Positions {
			return access, c.manager.openInstance(&access, instance.UUID) == nil
		}
	}
	return Access{}, false
}
