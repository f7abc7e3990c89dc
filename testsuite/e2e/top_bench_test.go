package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func (c *cluster) apiClient() *api.Client {
	return api.NewClient(api.Endpoint{Socket: filepath.Join(c.dir, "run", "controller.sock")})
}

func (c *cluster) waitingJob() *api.Submission {
	return &api.Submission{
		Request: job.Request{Name: "train", GPUNeed: job.GPUNeed{GPUs: inventory.WholeGPU}, Time: time.Hour},
		Files:   job.Files{Folder: job.Raw(c.work)}, Program: job.Program{Command: job.Command{Args: []job.Raw{"true"}}},
	}
}

// fill submits through the API, since as many commands would take minutes.
func (c *cluster) fill(jobs int) {
	const perCall = 100
	for range jobs / perCall {
		must(c.apiClient().SubmitJobs(c.t.Context(), slices.Repeat([]*api.Submission{c.waitingJob()}, perCall)))
	}
}

// churn makes 100 changes a second until it is stopped. In turn it submits a job and cancels one, from some id on. With 0 it only submits.
func (c *cluster) churn(from job.Number) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var calls sync.WaitGroup
	calls.Go(func() {
		client, ticks := c.apiClient(), time.Tick(10*time.Millisecond)
		for n := job.Number(0); ctx.Err() == nil; n++ {
			<-ticks
			calls.Go(func() { // They fail only as it is stopped.
				if n%2 == 0 || from == 0 {
					_, _ = client.Submit(ctx, c.waitingJob())
				} else {
					_, _ = client.Control(ctx, &job.Selector{IDs: []job.ID{{Number: from + n/2}}}, job.Cancel, 0)
				}
			})
		}
	})
	return func() {
		cancel()
		calls.Wait()
	}
}

// coreUse is the percentage of a core that a process takes over some time.
func coreUse(pid int, length time.Duration) float64 {
	before := cpuTime(inventory.PID(pid))
	time.Sleep(length)
	return 100 * (cpuTime(inventory.PID(pid)) - before).Seconds() / length.Seconds()
}

func reportTimes(b *testing.B, name string, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(1000*times[len(times)/2].Seconds(), name+"-median-ms")
	b.ReportMetric(1000*times[len(times)*95/100].Seconds(), name+"-p95-ms")
}

// BenchmarkTop has 100,000 jobs behind 32 busy GPUs, and 100 changes a second. Each time runs until a terminal of 170x50 shows the effect.
func BenchmarkTop(b *testing.B) {
	const waiting, watchers, measureFor = 100_000, 20, 30 * time.Second
	c := start(b, "a=8xH100", "b=8xH100", "c=8xH100", "d=8xH100")
	for range 4 {
		c.reach(c.submit("-g 8 -t 1h", "exec tessel sim burn --for 1h"), "running")
	}
	c.fill(waiting)
	stop := c.churn(waiting / 2)
	b.ReportMetric(0, "ns/op")

	began := time.Now()
	top := c.onScreen(170, 50, nil, "top")
	top.shows(`\d{5,6} waiting`, "train")
	b.ReportMetric(time.Since(began).Seconds(), "first-screen-s")
	top.shows(` 1 of \d{5,6}`)
	b.ReportMetric(time.Since(began).Seconds(), "whole-queue-s")
	b.ReportMetric(coreUse(top.command.Process.Pid, measureFor), "top-%core")

	var keys, changes []time.Duration
	for row := 2; row < 200; row++ {
		// A key that followed a frame at once would always wait the longest for the next.
		time.Sleep(time.Duration(30+row%17) * time.Millisecond)
		began := time.Now()
		top.press("j").shows(fmt.Sprint(" ", row, " of "))
		keys = append(keys, time.Since(began))
	}
	reportTimes(b, "key", keys)
	top.press("g")
	for n := range 100 {
		time.Sleep(time.Duration(100+n%70) * time.Millisecond)
		began, name := time.Now(), fmt.Sprint("renamed", n, "x")
		must(c.apiClient().Edit(b.Context(), &job.Selector{IDs: []job.ID{{Number: 10}}}, job.EditRequest, &job.Edit{Fields: []job.Field{"name"}, Values: job.Request{Name: name}}))
		top.shows(name)
		changes = append(changes, time.Since(began))
	}
	reportTimes(b, "change", changes)

	// Cancels keep the planner busy on a whole core, which would hide what the watchers cost. After submissions it rests.
	// The controller gets a core of its own, or the TUIs would slow its planner and so make it seem to cost less.
	stop()
	top.press("q").endsRestored()
	c.succeeds("taskset", "-apc", "0", fmt.Sprint(c.pid("controller")))
	c.succeeds("taskset", "-apc", "1", fmt.Sprint(os.Getpid()))
	defer c.succeeds("taskset", "-apc", fmt.Sprint("0-", runtime.NumCPU()-1), fmt.Sprint(os.Getpid()))
	defer c.churn(0)()
	alone := coreUse(c.pid("controller"), measureFor)
	for range watchers {
		other := c.onScreen(80, 24, nil, "top")
		other.shows(` 1 of \d{5,6}`)
	}
	b.ReportMetric(alone, "controller-%core-alone")
	b.ReportMetric(coreUse(c.pid("controller"), measureFor), "controller-%core-with-20")
}

// BenchmarkTopOpensAHugeLog is the time from selecting a job until the end of its 5 GB log is on the screen.
func BenchmarkTopOpensAHugeLog(b *testing.B) {
	c := start(b, "n=1xT4")
	c.reach(c.submit("", hugeLog+"; "+gate("end")), "running")
	c.submit("--hold --name other", "true")
	top := c.top()
	top.shows("the end", "other")
	for b.Loop() {
		b.StopTimer()
		top.press("j").shows("!the end")
		b.StartTimer()
		top.press("k").shows("the end")
	}
}
