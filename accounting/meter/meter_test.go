package meter

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

const gpu inventory.UUID = "GPU-a"

var noon = time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)

func tenant(number job.Number, kind job.DeviceKind, share inventory.Share, sm *float64) Tenant {
	return Tenant{
		Attempt: job.AttemptID{Job: job.ID{Number: number}, Number: 1}, Device: job.Device{Kind: kind, GPU: gpu, Share: share},
		Activity: inventory.Activity{SM: sm, Memory: sm},
	}
}

func whole(sm *float64) []Tenant { return []Tenant{tenant(1, job.KindGPU, inventory.WholeGPU, sm)} }

// steady gives a look each second, one for each value of the energy counter.
func steady(tenants []Tenant, watts *float64, counters ...inventory.Millijoules) (looks []Look) {
	for i, counter := range counters {
		looks = append(looks, Look{
			At: noon.Add(time.Duration(i) * time.Second), Since: time.Second,
			Counters: inventory.Counters{Energy: &counter, Watts: watts}, Tenants: tenants,
		})
	}
	return looks
}

func measure(looks []Look) []link.UsageSample {
	var m Meter
	for i := range looks {
		m.Add(gpu, &looks[i])
	}
	return m.Empty()
}

func near[T ~float64](got *T, want T) bool { return got != nil && math.Abs(float64(*got-want)) < 1e-6 }

func TestWholeGPUGetsTheCardsOwnFigures(t *testing.T) {
	looks := steady(nil, nil, 1000, 101_000, 301_000)
	for i, sm := range []float64{0, 0.5, 1} {
		looks[i].Tenants = whole(&sm)
		looks[i].Tenants[0].Held = new([]inventory.Bytes{1, 6, 2}[i] * inventory.GiB)
	}
	r := measure(looks)[1]
	if r.Length != 2*time.Second || !near(r.SM.Percent(), 75) || !near(r.Memory.Percent(), 75) || !near(&r.Busy, 1.5) || !near(&r.Sampled, 2) ||
		valueOf(r.Peak) != 6*inventory.GiB || !near(r.Energy, 300) || r.Estimated || r.Missing != "" {
		t.Errorf("%+v", r)
	}
}

func TestUtilisationOutOfRangeIsUnknown(t *testing.T) {
	for _, bad := range []float64{-0.01, 1.01, math.MaxUint32, math.NaN(), math.Inf(1), math.Inf(-1)} {
		for _, kind := range []job.DeviceKind{job.KindGPU, job.KindShard, job.KindMIG} {
			tenants := []Tenant{tenant(1, kind, inventory.WholeGPU/2, &bad), tenant(2, kind, inventory.WholeGPU/2, new(0.4))}
			looks := steady(tenants, nil, 1, 2)
			looks[1].Card = tenants[0].Activity
			readings := measure(looks)
			for _, r := range readings[:2] {
				if r.SM.Percent() != nil || r.Memory.Percent() != nil || r.Busy != 0 || r.Sampled != 0 {
					t.Errorf("%s at %v: %+v", kind, bad, r)
				}
			}
			if readings[1].Missing == "" || !near(readings[2].SM.Percent(), 40) {
				t.Errorf("%s at %v has no reason, or spoils its neighbour: %+v", kind, bad, readings[1:])
			}
		}
	}
}

func TestSentinelIsNoPeak(t *testing.T) {
	for _, bad := range []inventory.Bytes{-1, math.MaxInt64} {
		tenants := whole(nil)
		tenants[0].Held = &bad
		if peak := measure(steady(tenants, nil, 1, 2))[1].Peak; peak != nil {
			t.Errorf("%d gave a peak of %d", bad, *peak)
		}
	}
}

func TestEnergyFallsBackOnPowerWhereTheCounterFails(t *testing.T) {
	for name, test := range map[string]struct {
		counters []inventory.Millijoules
		want     usage.Joules
	}{
		"restart":        {[]inventory.Millijoules{900_000, 1_000_000, 5000, 105_000}, 270},
		"jump":           {[]inventory.Millijoules{1000, 1 << 40, 1<<40 + 100_000}, 170},
		"one sentinel":   {[]inventory.Millijoules{1000, math.MaxUint64, 201_000, 301_000}, 240},
		"only sentinels": {[]inventory.Millijoules{math.MaxUint64, math.MaxUint64, math.MaxUint64}, 140},
		"only zeros":     {[]inventory.Millijoules{0, 0, 0}, 140},
	} {
		for _, r := range measure(steady(whole(nil), new(70.0), test.counters...)) {
			if !near(r.Energy, test.want) || !r.Estimated {
				t.Errorf("%s: got %v J, estimated %v; want an estimate of %v", name, valueOf(r.Energy), r.Estimated, test.want)
			}
		}
	}
}

func TestPowerOutOfRangeIsUnknown(t *testing.T) {
	for _, bad := range []float64{0, -70, math.MaxUint32 / 1000, math.NaN(), math.Inf(1)} {
		if energy := measure(steady(whole(nil), &bad, 9000, 10))[1].Energy; energy != nil {
			t.Errorf("%v W gave %v J", bad, *energy)
		}
	}
}

func TestNoSourceGivesNullAndItsReason(t *testing.T) {
	tenants := []Tenant{tenant(1, job.KindMIG, inventory.WholeGPU/7, nil)}
	tenants[0].Missing = "run the exporter"
	look := Look{At: noon, Since: time.Second, Tenants: tenants}
	r := measure([]Look{look, look})[1]
	if want := (usage.Measured{Missing: "run the exporter"}); r.Measured != want || r.Length != time.Second || r.Sampled != 0 {
		t.Errorf("%+v", r)
	}
}

func TestClockThatStepsChangesNoAmount(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, 24 * time.Hour} {
		looks := steady(whole(new(0.5)), nil, 1000, 101_000, 201_000)
		looks[2].At = looks[2].At.Add(step)
		if r := measure(looks)[1]; r.Length != 2*time.Second || !near(&r.Busy, 1) || !near(r.Energy, 200) || !r.End.Equal(looks[2].At) {
			t.Errorf("after a step of %s: %+v", step, r)
		}
	}
}

func TestGapThatNoLookSpeaksForIsLeftOut(t *testing.T) {
	for _, gap := range []time.Duration{-time.Second, 0, time.Hour} {
		looks := steady(whole(new(1.0)), nil, 1000, 901_000, 1_001_000)
		looks[1].Since = gap
		if r := measure(looks)[1]; r.Length != time.Second || !near(r.Energy, 100) {
			t.Errorf("after a gap of %s: %+v", gap, r)
		}
	}
}

func TestEachSecondIsGivenOnceAndOnlyToWhoWasThere(t *testing.T) {
	looks := steady(whole(new(1.0)), nil, 1000, 2000, 3000, 4000)
	looks[0].Tenants = nil
	var m Meter
	lengths := map[job.Number]time.Duration{}
	for i := range looks {
		m.Add(gpu, &looks[i])
		for _, r := range m.Empty() {
			lengths[r.Attempt.Job.Number] += r.Length
		}
	}
	if lengths[0] != 3*time.Second || lengths[1] != 2*time.Second {
		t.Errorf("the card has %s, and the job %s", lengths[0], lengths[1])
	}
}

// The driver's figures go by pid, so what it last saw of one process can come with the next that has the pid.
func TestReusedPIDChargesNeitherJobForTheOther(t *testing.T) {
	shard := func(number job.Number, sm *float64, held *inventory.Bytes) Tenant {
		one := tenant(number, job.KindShard, inventory.WholeGPU/2, sm)
		one.Held = held
		return one
	}
	large, small := new(6*inventory.GiB), new(inventory.GiB)
	for name, c := range map[string]struct {
		// next is the second job's sample, once it has its own.
		next, want *float64
	}{
		"its own sample":      {new(0.2), new(20.0)},
		"no sample":           {nil, nil},
		"both samples summed": {new(1.1), nil},
		"a figure that fell":  {new(-0.7), nil},
	} {
		looks := steady(nil, nil, 1000, 101_000, 201_000, 301_000)
		looks[0].Tenants = []Tenant{shard(1, new(0.9), large)}
		looks[1].Tenants = looks[0].Tenants
		looks[2].Tenants = []Tenant{shard(2, new(0.9), large)}
		looks[3].Tenants = []Tenant{shard(2, c.next, small)}
		readings := measure(looks)
		first, second := readings[1], readings[2]
		if first.Length != time.Second || !near(first.SM.Percent(), 90) || !near(&first.Busy, 0.9) || *first.Peak != *large || !near(first.Energy, 50) {
			t.Errorf("%s: the first job has %+v", name, first)
		}
		if second.Length != time.Second || *second.Peak != *small || !near(second.Energy, 50) || !near(&second.Busy, usage.GPUSeconds(valueOf(c.want)/100)) {
			t.Errorf("%s: the second job has %+v", name, second)
		}
		if got := second.SM.Percent(); c.want == nil && (got != nil || second.Sampled != 0) || c.want != nil && !near(got, *c.want) {
			t.Errorf("%s: the second job was %v%% busy over %v s", name, valueOf(got), second.Sampled)
		}
	}
}

func TestPartsAreBusyByTheirKind(t *testing.T) {
	// A shard's utilisation is of the whole card, and an instance's is of itself.
	for kind, busy := range map[job.DeviceKind]usage.GPUSeconds{job.KindShard: 0.8, job.KindMIG: 0.2} {
		r := measure(steady([]Tenant{tenant(1, kind, inventory.WholeGPU/4, new(0.8))}, nil, 1000, 101_000))[1]
		if !near(r.SM.Percent(), 80) || !near(&r.Busy, busy) || !near(&r.Sampled, 0.25) || !near(r.Energy, 25) {
			t.Errorf("%s: %+v", kind, r)
		}
	}
}

func TestSplitIsAnEstimateAndNeverMoreThanTheCard(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]job.DeviceKind{job.KindShard, job.KindMIG}).Draw(t, "kind")
		counters := rapid.SliceOfN(rapid.Map(rapid.Uint64Max(1e6), func(n uint64) inventory.Millijoules { return inventory.Millijoules(n) }), 2, 8)
		looks := steady(nil, new(70.0), counters.Draw(t, "counters")...)
		// The shares may add up to more than the card, and the tenants come and go.
		for i, sevenths := range rapid.SliceOfN(rapid.Int64Range(1, 7), 1, 7).Draw(t, "sevenths") {
			for j := range looks {
				if i == 0 || rapid.Bool().Draw(t, "present") {
					sm := rapid.Float64Range(0, 1).Draw(t, "sm")
					looks[j].Tenants = append(looks[j].Tenants, tenant(job.Number(i+1), kind, inventory.WholeGPU/7*inventory.Share(sevenths), &sm))
				}
			}
		}
		readings := measure(looks)
		card := readings[0]
		var energy usage.Joules
		var busy usage.GPUSeconds
		for _, r := range readings[1:] {
			energy, busy = energy+*r.Energy, busy+r.Busy
			if !r.Estimated || *r.Energy < 0 || *r.SM.Percent() > 100 {
				t.Fatalf("%+v", r)
			}
		}
		if energy > *card.Energy+1e-6 {
			t.Fatalf("the parts drew %v J, and the card %v", energy, *card.Energy)
		}
		if kind == job.KindShard && float64(busy) > card.Length.Seconds()+1e-6 {
			t.Fatalf("the shards were busy for %v s of %s", busy, card.Length)
		}
	})
}
