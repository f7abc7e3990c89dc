package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// modelGPU has no standing while it is out of the cluster.
type modelGPU struct {
	standing controller.GPUState
	tenants  []*job.Job
}

func deviceOf(j *job.Job) job.Device { return j.Last().Parts[0].Devices[0] }

func (g *modelGPU) free() inventory.Share {
	free := inventory.WholeGPU
	for _, j := range g.tenants {
		free -= deviceOf(j).Share
	}
	return free
}

// stretch is a time in which nothing changed, with what each second of it adds for each user, or for nobody.
type stretch struct {
	from, to time.Time
	gpus     usage.GPUSeconds
	rates    map[string]usage.Amounts
}

func stretchOf(from, to time.Time, gpus []modelGPU) stretch {
	s := stretch{from: from, to: to, rates: map[string]usage.Amounts{}}
	add := func(user string, rate usage.Amounts) {
		rate.Add(new(s.rates[user]))
		s.rates[user] = rate
	}
	for _, g := range gpus {
		if g.standing == "" {
			continue
		}
		s.gpus++
		for _, j := range g.tenants {
			share := usage.GPUSeconds(deviceOf(j).Share.Float())
			add(j.Owner.Name, map[job.DeviceKind]usage.Amounts{job.KindGPU: {Whole: share}, job.KindMIG: {MIG: share}, job.KindShard: {Shard: share}}[deviceOf(j).Kind])
		}
		if len(g.tenants) > 0 {
			add("", usage.Amounts{Spare: usage.GPUSeconds(g.free().Float())})
		} else {
			add("", map[controller.GPUState]usage.Amounts{controller.Idle: {Idle: 1}, controller.Planned: {Planned: 1}, controller.Down: {Down: 1}}[g.standing])
		}
	}
	return s
}

// naive multiplies each stretch by its length. With no user it counts everything.
func naive(history []stretch, from, to time.Time, user string) (sum usage.Amounts, capacity usage.GPUSeconds) {
	for _, s := range history {
		n := usage.GPUSeconds(max(min(s.to.UnixMilli(), to.UnixMilli())-max(s.from.UnixMilli(), from.UnixMilli()), 0)) / 1000
		capacity += n * s.gpus
		for owner, r := range s.rates {
			if user == "" || user == owner {
				sum.Add(&usage.Amounts{Whole: n * r.Whole, MIG: n * r.MIG, Shard: n * r.Shard, Spare: n * r.Spare, Planned: n * r.Planned, Idle: n * r.Idle, Down: n * r.Down})
			}
		}
	}
	return sum, capacity
}

func drawHistory(t *rapid.T, b *ledgerRig) (history []stretch) {
	gpus, at, number := make([]modelGPU, 3), origin, link.ReadingNumber(0)
	// Some gaps land on midnights, and some make a hold longer than a day.
	gaps := []time.Duration{7 * time.Hour, 0, time.Millisecond, 59500 * time.Millisecond, time.Hour, 12 * time.Hour, 25 * time.Hour}
	kinds := []job.Device{whole(""), {Kind: job.KindShard, Share: inventory.WholeGPU / 4}, {Kind: job.KindShard, Share: inventory.WholeGPU / 3},
		{Kind: job.KindMIG, Share: inventory.WholeGPU / 7}, {Kind: job.KindMIG, Share: inventory.WholeGPU / 7 * 3}}
	var unsent []link.UsageSample
	for range rapid.IntRange(10, 40).Draw(t, "steps") {
		i := rapid.IntRange(0, len(gpus)-1).Draw(t, "gpu")
		g, uuid := &gpus[i], inventory.UUID(fmt.Sprint("g", i))
		switch action := rapid.SampledFrom([]string{"start", "start", "end", "stand", "report"}).Draw(t, "action"); {
		case g.standing == "" || action == "stand":
			g.standing = rapid.SampledFrom([]controller.GPUState{controller.Idle, controller.Planned, controller.Down, ""}).Draw(t, "standing")
			b.stand(at, "a", uuid, h100, g.standing)
		case action == "start":
			if device := rapid.SampledFrom(kinds).Draw(t, "device"); device.Share <= g.free() {
				device.GPU = uuid
				g.tenants = append(g.tenants, b.start(at, rapid.SampledFrom([]string{"ann", "bob"}).Draw(t, "user"), device))
			}
		case action == "end" && len(g.tenants) > 0:
			k := rapid.IntRange(0, len(g.tenants)-1).Draw(t, "tenant")
			b.end(g.tenants[k], at)
			g.tenants = slices.Delete(g.tenants, k, k+1)
		case action == "report":
			// It keeps days that the later steps change.
			b.total(origin, at.Add(3*job.Day))
		}
		next := at.Add(rapid.SampledFrom(gaps).Draw(t, "gap"))
		if next.Sub(at) >= time.Minute && g.standing != "" && len(g.tenants) > 0 {
			number++
			unsent = append(unsent, reading(number, g.tenants[0], next.Add(-time.Minute), 0.1))
		}
		if len(unsent) > 0 && rapid.Bool().Draw(t, "node is heard") {
			b.read(unsent...)
			unsent = nil
		}
		history, at = append(history, stretchOf(at, next, gpus)), next
	}
	return history
}

func TestReportsAddUpForAnyHistory(t *testing.T) {
	s := open(t)
	s.skipSyncs()
	rapid.Check(t, func(t *rapid.T) {
		for _, table := range []string{"jobs", "holds", "host_holds", "cpu_history", "spending", "standings", "totals", "history", "spools", "sums"} {
			s.exec("DELETE FROM " + table)
		}
		b := booksOf(t.Context(), s)
		history := drawHistory(t, b)
		// The last day or two are recent, and so are kept by the hour.
		b.now = history[len(history)-1].to.Add(report.Recent - job.Day)
		// Cuts fall on changes, or within the reading before one.
		cuts := []time.Time{origin.Add(-time.Hour), history[len(history)-1].to}
		for range 2 {
			before := time.Duration(rapid.IntRange(0, 60000).Draw(t, "before")) * time.Millisecond
			cuts = append(cuts, rapid.SampledFrom(history).Draw(t, "cut").to.Add(-before))
		}
		slices.SortFunc(cuts, time.Time.Compare)
		query := usage.Query{
			By:   rapid.SampledFrom([][]usage.Dimension{{usage.ByDay}, {usage.ByGPU, usage.ByDay}, {usage.ByModel}}).Draw(t, "by"),
			User: rapid.SampledFrom([]string{"", "", "ann"}).Draw(t, "of"),
		}
		total := func(source report.Source, from, to time.Time) usage.Amounts {
			query.From, query.To = from, to
			got := sumOf(b.reportFrom(source, query).Rows)
			want, capacity := naive(history, from, to, query.User)
			want.Busy, want.Sampled, want.Energy, want.Metered = got.Busy, got.Sampled, got.Energy, got.Metered
			if !same(got, want) || query.User == "" && !near(got.Capacity(), capacity) {
				t.Fatalf("%T from %v to %v:\n got %+v\nwant %+v, of %v", source, from, to, got, want, capacity)
			}
			return got
		}
		all := total(uncachedSource{s}, cuts[0], cuts[3])
		// The store comes twice, since only then is every day a kept one.
		for _, source := range []report.Source{uncachedSource{s}, s, s} {
			var parts usage.Amounts
			for i := range 3 {
				parts.Add(new(total(source, cuts[i], cuts[i+1])))
			}
			if whole := total(source, cuts[0], cuts[3]); !same(parts, all) || !same(whole, all) {
				t.Fatalf("%T:\nparts %+v\nwhole %+v\n want %+v", source, parts, whole, all)
			}
		}
	})
}
