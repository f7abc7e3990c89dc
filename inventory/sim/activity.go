package sim

import (
	"sync"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// busy is the part of the card that is at work, from 0 to 1.
func (d device) busy(card *cardState) (part float64) {
	for _, user := range d.machine.clientsOf(d.card().UUID) {
		scale := 1.0
		if g := card.instance(user.GPUInstance); g != nil {
			p, _ := d.machine.model.profileWithID(g.Profile)
			whole, _ := d.GetMaxMigDeviceCount()
			scale = float64(p.compute) / float64(whole)
		}
		part += scale * float64(user.Utilization) / 100
	}
	return min(part, 1)
}

func (d device) GetUtilizationRates() (gonvml.Utilization, gonvml.Return) {
	card, code := d.look()
	if code != gonvml.SUCCESS || card.MIG {
		return gonvml.Utilization{}, max(code, gonvml.ERROR_NOT_SUPPORTED)
	}
	percent := uint32(100*d.busy(&card) + 0.5)
	return gonvml.Utilization{Gpu: percent, Memory: percent / 2}, code
}

// GetPowerUsage rises from a fifth of the card's limit when it is idle.
func (d device) GetPowerUsage() (uint32, gonvml.Return) {
	card, code := d.look()
	return uint32(1000 * d.machine.model.watts * (0.2 + 0.8*d.busy(&card))), code
}

// energy is kept by the process that reads it, so the counter restarts with that, as a real one does
// with the driver.
type energy struct {
	sync.Mutex
	millijoules map[int]float64
	readAt      map[int]time.Time
}

func (d device) GetTotalEnergyConsumption() (uint64, gonvml.Return) {
	milliwatts, code := d.GetPowerUsage()
	if code != gonvml.SUCCESS || d.machine.model.arch < gonvml.DEVICE_ARCH_VOLTA {
		return 0, max(code, gonvml.ERROR_NOT_SUPPORTED)
	}
	e := &d.machine.energy
	e.Lock()
	defer e.Unlock()
	if e.readAt == nil {
		e.millijoules, e.readAt = map[int]float64{}, map[int]time.Time{}
	}
	if last, read := e.readAt[d.index]; read {
		e.millijoules[d.index] += float64(milliwatts) * time.Since(last).Seconds()
	}
	e.readAt[d.index] = time.Now()
	return uint64(e.millijoules[d.index]), code
}

// GetProcessUtilization leaves out idle processes, and adds a row of nonsense as real drivers do.
func (d device) GetProcessUtilization(uint64) (samples []gonvml.ProcessUtilizationSample, code gonvml.Return) {
	if card, code := d.look(); code != gonvml.SUCCESS || card.MIG || d.machine.model.arch < gonvml.DEVICE_ARCH_MAXWELL {
		return nil, max(code, gonvml.ERROR_NOT_SUPPORTED)
	}
	for _, user := range d.machine.clientsOf(d.card().UUID) {
		if d.machine.Spec.Driver < translatedPIDsSince && devfs.InPIDNamespace() {
			user.pid += 100_000 // The host's pid for it, which cannot be seen from here.
		}
		if percent := uint32(user.Utilization); percent > 0 {
			samples = append(samples, gonvml.ProcessUtilizationSample{Pid: uint32(user.pid), TimeStamp: uint64(time.Now().UnixMicro()), SmUtil: percent, MemUtil: percent / 2})
		}
	}
	if len(samples) == 0 {
		return nil, gonvml.ERROR_NOT_FOUND
	}
	return append(samples, gonvml.ProcessUtilizationSample{SmUtil: 4e9}), gonvml.SUCCESS
}

type gpmSample struct {
	gonvml.GpmSample
	percent Percent
	at      time.Time
}

func (*gpmSample) Free() gonvml.Return { return gonvml.SUCCESS }

func (library) GpmSampleAlloc() (gonvml.GpmSample, gonvml.Return) {
	return &gpmSample{}, gonvml.SUCCESS
}

func (d device) GpmQueryDeviceSupport() (support gonvml.GpmSupport, code gonvml.Return) {
	if d.machine.model.arch >= gonvml.DEVICE_ARCH_HOPPER && d.machine.model.profiles() != nil {
		support.IsSupportedDevice = 1
	}
	return support, gonvml.SUCCESS
}

func (d device) GpmMigSampleGet(gpuInstance int, sample gonvml.GpmSample) gonvml.Return {
	card, code := d.look()
	own, ok := sample.(*gpmSample)
	if support, _ := d.GpmQueryDeviceSupport(); !ok || support.IsSupportedDevice == 0 || card.instance(gpuInstance) == nil {
		return max(code, gonvml.ERROR_NOT_SUPPORTED)
	}
	own.at = time.Now()
	for _, user := range d.machine.clientsOf(d.card().UUID) {
		if user.GPUInstance == gpuInstance {
			own.percent = min(own.percent+user.Utilization, 100)
		}
	}
	return code
}

func (library) GpmMetricsGet(get *gonvml.GpmMetricsGetType) gonvml.Return {
	first, isFirst := get.Sample1.(*gpmSample)
	second, isSecond := get.Sample2.(*gpmSample)
	if !isFirst || !isSecond || second.at.Sub(first.at) < 100*time.Millisecond {
		return gonvml.ERROR_INVALID_ARGUMENT
	}
	for i := range get.NumMetrics {
		get.Metrics[i].Value = float64(second.percent)
		if get.Metrics[i].MetricId == uint32(gonvml.GPM_METRIC_DRAM_BW_UTIL) {
			get.Metrics[i].Value /= 2
		}
	}
	return gonvml.SUCCESS
}
