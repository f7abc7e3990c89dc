package e2e

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// submitHeld gives the ids of jobs that each have some parents, which may be among those before it.
func (f *scaleRig) submitHeld(name string, count int, parents func(earlier []job.ID) []job.ID) (ids []job.ID) {
	client, perCall := api.NewClient(f.endpoint), 1000
	if parents != nil { // Each needs the ids of those before it.
		perCall = 1
	}
	for len(ids) < count {
		var jobs []*api.Submission
		for range min(count-len(ids), perCall) {
			one := loadJob(0)
			one.Request.Name, one.Hold = name, true
			if parents != nil {
				for _, parent := range parents(ids) {
					one.Request.After = append(one.Request.After, job.Dependency{Job: parent, On: job.OnSuccess})
				}
			}
			jobs = append(jobs, one)
		}
		for _, receipt := range must(client.SubmitJobs(context.Background(), jobs)) {
			equal(f.t, receipt.Refusal, "")
			ids = append(ids, receipt.ID)
		}
	}
	return ids
}

// besideSubmissions reports the times of queries and of single submissions while some work goes on.
func (f *scaleRig) besideSubmissions(b *testing.B, name string, work func()) {
	var waits []float64
	var done atomic.Bool
	var submitter sync.WaitGroup
	submitter.Go(func() {
		for client := api.NewClient(f.endpoint); !done.Load(); time.Sleep(5 * time.Millisecond) {
			asked := time.Now()
			must(client.Submit(context.Background(), loadJob(0)))
			waits = append(waits, time.Since(asked).Seconds()*1000)
		}
	})
	b.ReportMetric(f.during(b, name, work).Seconds(), name+"-s")
	done.Store(true)
	submitter.Wait()
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)*99/100], name+"-submit-p99-ms")
}

// BenchmarkBulk shows what one user's action on very many jobs costs the others.
func BenchmarkBulk(b *testing.B) {
	f := startScaleRig(b, 1)
	f.submitByHundreds(100)
	client := api.NewClient(f.endpoint)
	act := func(action job.Action, selector *job.Selector, edit *job.Edit) func() {
		return func() {
			for _, outcome := range must(client.Edit(b.Context(), selector, action, edit)) {
				equal(b, outcome.Refusal, "")
			}
		}
	}
	noEdit, newTime := &job.Edit{}, &job.Edit{Fields: []job.Field{"time"}, Values: job.Request{Time: time.Minute}}

	many := f.submitHeld("many", 100_000, nil)
	f.besideSubmissions(b, "edit", act(job.EditRequest, &job.Selector{Name: "many"}, newTime))
	f.besideSubmissions(b, "cancel", act(job.Cancel, &job.Selector{Name: "many"}, noEdit))
	f.besideSubmissions(b, "requeue", act(job.Requeue, &job.Selector{IDs: many}, noEdit))
	b.ReportMetric(memoryOf(f.pid("controller"), "VmHWM"), "peak-MiB")
	act(job.Cancel, &job.Selector{Name: "many"}, noEdit)()

	chain := f.submitHeld("chain", 10_000, func(earlier []job.ID) []job.ID { return earlier[max(len(earlier)-1, 0):] })
	f.besideSubmissions(b, "chain-edit", act(job.EditRequest, &job.Selector{IDs: chain}, newTime))
	f.besideSubmissions(b, "chain-cancel", func() {
		act(job.Cancel, &job.Selector{IDs: chain[:1]}, noEdit)()
		must(client.Wait(b.Context(), chain[len(chain)-1:]))
	})
	f.besideSubmissions(b, "chain-requeue", act(job.Requeue, &job.Selector{IDs: chain}, noEdit))

	parents := f.submitHeld("parent", 10_000, nil)
	child := f.submitHeld("child", 1, func([]job.ID) []job.ID { return parents })
	fanIn := &job.Selector{IDs: append(parents, child...)}
	f.besideSubmissions(b, "fan-in-edit", act(job.EditRequest, fanIn, newTime))
	f.besideSubmissions(b, "fan-in-cancel", act(job.Cancel, &job.Selector{IDs: parents}, noEdit))
	f.besideSubmissions(b, "fan-in-requeue", act(job.Requeue, fanIn, noEdit))

	array := loadJob(0)
	array.Request.Array, array.Hold = must(job.ParseArray("1-20000")), true
	id := must(client.Submit(b.Context(), array))
	var members []job.ID
	for index := range job.Index(20_000) {
		members = append(members, job.ID{Number: id.Number, Index: index + 1, Member: true})
	}
	act(job.Cancel, &job.Selector{IDs: members}, noEdit)()
	f.besideSubmissions(b, "array-requeue", act(job.Requeue, &job.Selector{IDs: []job.ID{id}}, noEdit))
	f.besideSubmissions(b, "array-edit", act(job.EditRequest, &job.Selector{IDs: []job.ID{id}}, newTime))
	b.ReportMetric(0, "ns/op")
}
