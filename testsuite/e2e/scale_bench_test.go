package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// stubNode is a machine for a real shim. Its jobs start at once, run nothing, and end when they are told to.
type stubNode struct {
	// Machine is nil. The benchmark sends no order that needs a method which is not below.
	shim.Machine
	node    link.Node
	observe func(shim.Observation)
	starts  *atomic.Int64
	running chan *shim.Attempt
}

func (h *stubNode) Open(_ context.Context, observe func(shim.Observation)) error {
	h.observe = observe
	observe(shim.Observation{Node: &h.node})
	return nil
}

func (h *stubNode) Launch(start *link.Start) {
	go func() {
		attempt := &shim.Attempt{ID: start.Attempt, Devices: start.Part().Devices, Progress: link.Progress{StartedAt: time.Now()}}
		h.observe(shim.Observation{Attempt: attempt})
		h.running <- attempt
		h.starts.Add(1)
	}()
}

func (h *stubNode) endOne() {
	select {
	case attempt := <-h.running:
		ended := *attempt
		ended.Exit = &job.Exit{At: time.Now(), Code: new(job.ExitCode), Reason: job.Reason{Code: job.ReasonExit}}
		h.observe(shim.Observation{Attempt: &ended})
	default:
	}
}

func (*stubNode) Ping()                                 {}
func (*stubNode) Stop(job.AttemptID, job.Reason)        {}
func (*stubNode) Signal(job.AttemptID, job.Signal)      {}
func (*stubNode) SetLimit(job.AttemptID, time.Duration) {}
func (*stubNode) Go(job.AttemptID, job.Rendezvous)      {}
func (*stubNode) SetLinked(bool)                        {}
func (*stubNode) HangUp(link.Task)                      {}
func (*stubNode) Uptime() link.Uptime                   { return 0 }
func (*stubNode) Renew(job.AttemptID, link.Uptime)      {}
func (*stubNode) Forget(job.AttemptID)                  {}
func (*stubNode) ClearFault(inventory.UUID)             {}
func (*stubNode) Add([]link.UsageSample)                {}
func (*stubNode) Drop(link.ReadingNumber)               {}
func (*stubNode) Pending(int) (link.UsageSamples, bool) { return link.UsageSamples{}, true }

func (*stubNode) ReadOutput(context.Context, *link.ReadOutput, io.Writer, <-chan struct{}) error {
	return errors.ErrUnsupported
}

func (*stubNode) Attach(context.Context, *link.Attach, io.ReadWriteCloser) error {
	return errors.ErrUnsupported
}

// scaleRig is a real controller with hollow nodes of 8 GPUs, each on its own connection.
type scaleRig struct {
	*cluster
	endpoint api.Endpoint
	hollow   []*stubNode
	starts   atomic.Int64
	stop     func()
}

func (f *scaleRig) startController() {
	command := f.command("controller")
	check(f.t, command.Start())
	f.stop = sync.OnceFunc(func() { _, _ = command.Process.Kill(), command.Wait() })
	f.t.Cleanup(f.stop)
	until(f.t, "the controller answers", func() bool {
		_, err := api.NewClient(f.endpoint).Greet(context.Background())
		return err == nil
	})
}

func startScaleRig(b *testing.B, nodes int) *scaleRig {
	f := &scaleRig{cluster: prepare(b)}
	f.endpoint.Socket, f.lifetime = filepath.Join(f.dir, "run", "controller.sock"), time.Hour
	f.startController()
	for i := range nodes {
		h := &stubNode{starts: &f.starts, running: make(chan *shim.Attempt, 8), node: link.Node{
			Name: inventory.NodeName(fmt.Sprint("n", i)), Fence: link.FenceHard, Hardware: inventory.Hardware{CPUs: 64 * inventory.OneCPU, Memory: 512 * inventory.GiB},
		}}
		for index := range 8 {
			h.node.Hardware.GPUs = append(h.node.Hardware.GPUs, inventory.GPU{
				UUID: inventory.UUID(fmt.Sprintf("GPU-%08d-0000-0000-0000-%012d", i, index)), Index: index, Model: "H100", Memory: 79 * inventory.GiB,
			})
		}
		f.hollow = append(f.hollow, h)
		go shim.Run(b.Context(), shim.Options{ //nolint:errcheck // Only Open could fail it.
			Machine: h, Spool: h, Controller: f.endpoint, AllowRoot: func() bool { return true }, Log: zap.NewNop(), Ready: func() {},
		})
	}
	until(b, "the nodes connect", func() bool { return len(must(api.NewClient(f.endpoint).Nodes(b.Context()))) == nodes })
	return f
}

func loadJob(i int64) *api.Submission {
	one := trivial(inventory.WholeGPU)
	one.Request.Time = time.Duration(1+i%8) * time.Hour
	return one
}

// share has some clients make a number of calls between them.
func (f *scaleRig) share(clients, calls int, call func(*api.Client, int64)) {
	var next atomic.Int64
	var all sync.WaitGroup
	for range clients {
		all.Go(func() {
			client := api.NewClient(f.endpoint)
			for i := next.Add(1); i <= int64(calls); i = next.Add(1) {
				call(client, i)
			}
		})
	}
	all.Wait()
}

func (f *scaleRig) submitSingly(count int) {
	f.share(256, count, func(client *api.Client, i int64) { must(client.Submit(context.Background(), loadJob(i))) })
}

func (f *scaleRig) submitByHundreds(count int) {
	f.share(4, count/100, func(client *api.Client, _ int64) {
		var jobs []*api.Submission
		for i := range int64(100) {
			jobs = append(jobs, loadJob(i))
		}
		for _, receipt := range must(client.SubmitJobs(context.Background(), jobs)) {
			equal(f.t, receipt.Refusal, "")
		}
	})
}

// turnOver ends the job of each GPU, some time apart, and returns when each has its next.
func (f *scaleRig) turnOver(apart time.Duration) {
	gpus, before, began := 8*len(f.hollow), f.starts.Load(), time.Now()
	for i := range gpus {
		time.Sleep(time.Until(began.Add(time.Duration(i) * apart)))
		f.hollow[i%len(f.hollow)].endOne()
	}
	until(f.t, "each GPU has its next job", func() bool { return f.starts.Load() >= before+int64(gpus) })
}

// askerArgument makes the test binary an asker. In the benchmark's own process it would queue behind 1,000 shims.
const askerArgument = "ask-until-end-of-input"

// ask queries a job every 5 ms, and prints how many milliseconds each answer took.
func ask(socket, id string) {
	var done atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		done.Store(true)
	}()
	for client := api.NewClient(api.Endpoint{Socket: socket}); !done.Load(); time.Sleep(5 * time.Millisecond) {
		asked := time.Now()
		must(client.Job(context.Background(), must(job.ParseID(id))))
		fmt.Println(time.Since(asked).Seconds() * 1000)
	}
}

// during reports the times of a query for one job while some work goes on, and gives the work's time.
func (f *scaleRig) during(b *testing.B, name string, work func()) time.Duration {
	var answers strings.Builder
	asker := f.program(must(os.Executable()), askerArgument, f.endpoint.Socket, strconv.Itoa(len(f.hollow)*8))
	asker.Stdout = &answers
	input := must(asker.StdinPipe())
	check(b, asker.Start())
	began := time.Now()
	work()
	took := time.Since(began)
	check(b, errors.Join(input.Close(), asker.Wait()))
	var waits []float64
	for _, word := range words(answers.String()) {
		waits = append(waits, must(strconv.ParseFloat(word, 64)))
	}
	b.ReportMetric(median(waits), name+"-query-median-ms")
	b.ReportMetric(waits[len(waits)*99/100], name+"-query-p99-ms")
	return took
}

// memoryOf gives a line of a process's status, such as VmRSS, in MiB.
func memoryOf(pid int, field string) float64 {
	return must(strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))))[1]), 64)) / 1024
}

// BenchmarkScale shares the machine's cores with the controller, so it also gives the controller's own CPU time.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			f, gpus, waiting := startScaleRig(b, nodes), 8*nodes, 100*nodes
			f.submitByHundreds(gpus)
			until(b, "each GPU has a job", func() bool { return f.starts.Load() == int64(gpus) })
			pid := f.pid("controller")
			perJob := func(name string, count int, work func()) {
				before := cpuTime(inventory.PID(pid))
				b.ReportMetric(float64(count)/f.during(b, name, work).Seconds(), name+"-per-s")
				b.ReportMetric(float64((cpuTime(inventory.PID(pid))-before).Microseconds())/float64(count), name+"-cpu-µs")
			}
			perJob("single", waiting/2, func() { f.submitSingly(waiting / 2) })
			perJob("batched", waiting/2, func() { f.submitByHundreds(waiting / 2) })
			perJob("burst", gpus, func() { f.turnOver(0) })
			perJob("steady", gpus, func() { f.turnOver(time.Second / time.Duration(nodes)) })
			b.ReportMetric(memoryOf(pid, "VmHWM"), "peak-MiB")
			f.submitByHundreds(2 * gpus)
			f.stop()
			began := time.Now()
			f.startController()
			b.ReportMetric(time.Since(began).Seconds(), "restart-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
