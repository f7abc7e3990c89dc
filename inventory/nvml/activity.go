package nvml

import (
	"math"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Scope says which figures a sample should have beside the card's own, since each costs time.
type Scope struct {
	// Metered asks for the card's counters, and PerProcess for each process's activity.
	Metered, PerProcess bool
	// Slots are the GPU instances whose activity is wanted.
	Slots []int
}

// Readout is a sample's figures.
type Readout struct {
	inventory.Counters
	// ByProcess leaves out idle processes. It is nil if the figures cannot be had, and NotByProcess then says why.
	ByProcess    map[inventory.PID]inventory.Activity
	NotByProcess string
	// BySlot needs two samples and GPU performance monitoring (GPM). HasGPM says whether the card supports GPM.
	BySlot map[int]inventory.Activity
	HasGPM bool
}

// meters is what one card's figures need from one sample to the next. Samples of a card never overlap.
type meters struct {
	lastSeen uint64
	gpm      map[int]gpmSample
}

type gpmSample struct {
	gonvml.GpmSample
	at time.Time
}

// ratio gives nil for a sentinel, and for the values far above 100 that drivers have been seen to give.
func ratio[T uint32 | float64](percent T) *float64 {
	if percent >= 0 && percent <= 100 {
		return new(float64(percent) / 100)
	}
	return nil
}

// translatesPIDsSince is the first driver branch whose samples of utilisation have the caller's own pids.
const translatesPIDsSince = 570

func (s *sampling) readout(uuid inventory.UUID, scope Scope) (out Readout) {
	a, device := s.Adapter, s.device
	a.mutex.Lock()
	if a.meters[uuid] == nil {
		a.meters[uuid] = &meters{}
	}
	m := a.meters[uuid]
	a.mutex.Unlock()
	if a.has("nvmlDeviceGetUtilizationRates") {
		if rates, code := device.GetUtilizationRates(); s.succeeded(code) {
			out.Card = inventory.Activity{SM: ratio(rates.Gpu), Memory: ratio(rates.Memory)}
		}
	}
	if a.has("nvmlDeviceGetTotalEnergyConsumption") {
		if energy, code := device.GetTotalEnergyConsumption(); s.succeeded(code) && energy != math.MaxUint64 {
			out.Energy = new(inventory.Millijoules(energy))
		}
	}
	if a.has("nvmlDeviceGetPowerUsage") {
		if milliwatts, code := device.GetPowerUsage(); s.succeeded(code) && milliwatts != math.MaxUint32 {
			out.Watts = new(float64(milliwatts) / 1000)
		}
	}
	if scope.PerProcess {
		out.ByProcess, out.NotByProcess = s.byProcess(m)
	}
	if len(scope.Slots) > 0 && a.has("nvmlGpmMigSampleGet") {
		support, code := device.GpmQueryDeviceSupport()
		out.HasGPM = code == gonvml.SUCCESS && support.IsSupportedDevice != 0
	}
	if !out.HasGPM {
		scope.Slots = nil
	}
	out.BySlot = m.bySlot(a.library, device, scope.Slots)
	return out
}

// byProcess takes each process's latest sample. NOT_FOUND means that all were idle.
func (s *sampling) byProcess(m *meters) (_ map[inventory.PID]inventory.Activity, whyNot string) {
	const unsupported = "this GPU does not report utilisation by process"
	if s.foreignPIDs {
		return nil, "Tessel runs in a pid namespace, and a driver before R570 reports utilisation by the host's pids"
	}
	if !s.has("nvmlDeviceGetProcessUtilization") {
		return nil, unsupported
	}
	samples, code := s.device.GetProcessUtilization(m.lastSeen)
	if !s.succeeded(code) && code != gonvml.ERROR_NOT_FOUND && (code != gonvml.ERROR_INSUFFICIENT_SIZE || len(samples) > 0) {
		return nil, unsupported
	}
	activities, latest := map[inventory.PID]inventory.Activity{}, map[uint32]uint64{}
	for _, s := range samples {
		if s.Pid != 0 && s.TimeStamp >= latest[s.Pid] {
			activities[inventory.PID(s.Pid)], latest[s.Pid] = inventory.Activity{SM: ratio(s.SmUtil), Memory: ratio(s.MemUtil)}, s.TimeStamp
			// Not past the present, or a clock that is set back would hide all samples until it caught up.
			m.lastSeen = max(m.lastSeen, s.TimeStamp)
		}
	}
	m.lastSeen = min(m.lastSeen, uint64(time.Now().UnixMicro()))
	return activities, ""
}

// gpmGap is the least time between the two samples that GPM compares.
const gpmGap = 110 * time.Millisecond

func (m *meters) bySlot(library gonvml.Interface, device gonvml.Device, slots []int) map[int]inventory.Activity {
	activities, kept := map[int]inventory.Activity{}, map[int]gpmSample{}
	for _, slot := range slots {
		old, compared := m.gpm[slot]
		if compared && time.Since(old.at) < gpmGap {
			kept[slot] = old
			delete(m.gpm, slot)
			continue
		}
		fresh, code := library.GpmSampleAlloc()
		if code != gonvml.SUCCESS {
			continue
		}
		if device.GpmMigSampleGet(slot, fresh) != gonvml.SUCCESS {
			_ = fresh.Free()
			continue
		}
		kept[slot] = gpmSample{fresh, time.Now()}
		get := gonvml.GpmMetricsGetType{NumMetrics: 2, Sample1: old.GpmSample, Sample2: fresh}
		get.Metrics[0].MetricId, get.Metrics[1].MetricId = uint32(gonvml.GPM_METRIC_GRAPHICS_UTIL), uint32(gonvml.GPM_METRIC_DRAM_BW_UTIL)
		if compared && library.GpmMetricsGet(&get) == gonvml.SUCCESS && get.Metrics[0].NvmlReturn+get.Metrics[1].NvmlReturn == 0 {
			activities[slot] = inventory.Activity{SM: ratio(get.Metrics[0].Value), Memory: ratio(get.Metrics[1].Value)}
		}
	}
	for _, old := range m.gpm {
		_ = old.Free()
	}
	m.gpm = kept
	return activities
}
