package store

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

const (
	h100 inventory.Model = "NVIDIA H100 80GB HBM3"
	t4   inventory.Model = "Tesla T4"
)

var (
	berlin = must(time.LoadLocation("Europe/Berlin"))
	// origin is the midnight two days before the one that begins a day of 25 hours.
	origin = time.Date(2026, 10, 23, 0, 0, 0, 0, berlin)
)

func hour(n float64) time.Time { return origin.Add(time.Duration(n * float64(time.Hour))) }

// ledgerRig writes to a store as a controller does, and reports from it.
type ledgerRig struct {
	*Store
	ctx   context.Context
	epoch link.Epoch
	jobs  job.Number
	// now is at first so long after origin that only whole days are kept.
	now    time.Time
	prices usage.PriceHistory
}

func booksOf(ctx context.Context, s *Store) *ledgerRig {
	return &ledgerRig{Store: s, ctx: ctx, now: hour(1000), epoch: must(s.TakeOver(ctx, origin)).Epoch}
}

// newLedgerRig has one idle H100, named g0.
func newLedgerRig(t testing.TB) *ledgerRig {
	t.Helper()
	b := booksOf(t.Context(), open(t))
	b.stand(origin, "a", "g0", h100, controller.Idle)
	return b
}

func (b *ledgerRig) commit(batch controller.Batch) {
	batch.Epoch = b.epoch
	must(0, b.Commit(b.ctx, &batch))
}

func (b *ledgerRig) stand(at time.Time, node inventory.NodeName, gpu inventory.UUID, model inventory.Model, standing controller.GPUState) {
	arch := map[inventory.Model]inventory.Arch{h100: "hopper", t4: "turing"}[model]
	b.commit(controller.Batch{GPUStates: []controller.GPUStateChange{{At: at, Node: node, GPU: gpu, Model: model, Arch: arch, State: standing}}})
}

func (b *ledgerRig) record(at time.Time, kind job.EventKind, j *job.Job) {
	b.commit(controller.Batch{Events: []*job.Event{{Notice: job.Notice{At: at, Kind: kind, Job: j.ID}}}, Jobs: []*job.Job{j}})
}

func whole(gpu inventory.UUID) job.Device {
	return job.Device{Kind: job.KindGPU, GPU: gpu, Share: inventory.WholeGPU}
}

func running(number job.Number, at time.Time, user string, devices ...job.Device) *job.Job {
	return &job.Job{
		ID: job.ID{Number: number}, State: job.Running, SubmittedAt: at.Add(-time.Minute),
		Submission: job.Submission{Owner: job.User{UID: 1000, Name: user}, Request: job.Request{Name: "train", Account: "lab", Queue: "main"}},
		Attempts:   []job.Attempt{{Number: 1, AssignedAt: at, StartedAt: at, Parts: []job.Part{{Node: "a", Devices: devices}}}},
	}
}

func (b *ledgerRig) start(at time.Time, user string, devices ...job.Device) *job.Job {
	b.jobs++
	j := running(b.jobs, at, user, devices...)
	b.record(at, job.EventAssigned, j)
	return j
}

func (b *ledgerRig) end(j *job.Job, at time.Time) {
	j.State, j.EndedAt, j.Reason = job.Failed, at, job.Reason{Code: job.ReasonExit}
	j.Last().Exit = &job.Exit{At: at, Code: new(job.ExitCode(3)), Reason: j.Reason}
	b.record(at, job.EventEnded, j)
}

// reading is of one minute at 100 W: of a job's first device, or with no job of g0.
func reading(number link.ReadingNumber, j *job.Job, from time.Time, busy float64) link.UsageSample {
	r := link.UsageSample{Number: number, GPU: "g0", End: from.Add(time.Minute), Length: time.Minute}
	r.SM.Add(&busy, time.Minute)
	r.Energy, r.Peak = new(usage.Joules(6000)), new(inventory.Bytes(number))
	if j != nil {
		device := j.Last().Parts[0].Devices[0]
		r.Attempt, r.GPU, r.Busy, r.Sampled = j.AttemptID(), device.GPU, usage.GPUSeconds(60*busy), usage.GPUSeconds(60*device.Share.Float())
	}
	return r
}

func (b *ledgerRig) read(list ...link.UsageSample) {
	b.commit(controller.Batch{Readings: []link.UsageSamples{{Spool: "spool", List: list}}})
}

// uncachedSource sums every day afresh.
type uncachedSource struct{ *Store }

func (uncachedSource) Cached(_ context.Context, _ report.Period, _ bool, sum func() (*report.Packed, error)) (*report.Packed, error) {
	return sum()
}

func (b *ledgerRig) reportFrom(source report.Source, query usage.Query) *usage.Report {
	query.Zone = berlin.String()
	return must((&report.Ledger{Source: source}).Report(b.ctx, &query, b.prices, b.now))
}

func (b *ledgerRig) report(query usage.Query) *usage.Report { return b.reportFrom(b.Store, query) }

func (b *ledgerRig) total(from, to time.Time) usage.Amounts {
	return sumOf(b.report(usage.Query{From: from, To: to, By: []usage.Dimension{usage.ByDay}}).Rows)
}

// waste lists the jobs and then the users, each with its unused seconds.
func (b *ledgerRig) waste(query usage.Query) string {
	query.Waste = true
	out := b.report(query)
	var lines []string
	for _, w := range slices.Concat(out.Jobs, out.Owners) {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s %.0f", w.Job, w.Name, w.User, w.Unused())))
	}
	return strings.Join(lines, ", ")
}

func sumOf(rows []usage.Row) (sum usage.Amounts) {
	for i := range rows {
		sum.Add(&rows[i].Amounts)
	}
	return sum
}

func near[T ~float64](a, b T) bool { return math.Abs(float64(a-b)) < 1e-4 }

func same(a, b usage.Amounts) bool {
	return near(a.Whole, b.Whole) && near(a.MIG, b.MIG) && near(a.Shard, b.Shard) && near(a.Spare, b.Spare) &&
		near(a.Planned, b.Planned) && near(a.Idle, b.Idle) && near(a.Down, b.Down) &&
		near(a.Busy, b.Busy) && near(a.Sampled, b.Sampled) && near(a.Energy, b.Energy) && near(a.Metered, b.Metered)
}
