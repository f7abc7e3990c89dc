package hindsight

import (
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func TestLastErrorOfALog(t *testing.T) {
	const oom = "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\ntorch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB\n"
	report := "W0101 torch/distributed/elastic/api.py:897] Sending process 5 closing signal SIGTERM\nTraceback (most recent call last):\n" +
		strings.Repeat("  File \"run.py\", line 1, in run\n", 12) + "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n" + strings.Repeat("  rank : 0\n", 20)
	for log, want := range map[string]Cause{
		oom: CUDAOutOfMemory, oom + "srun: error: a: task 0: Exited with exit code 1\n": CUDAOutOfMemory,
		"[rank1]: torch.OutOfMemoryError: CUDA out of memory.\n" + report:                       CUDAOutOfMemory,
		"numpy._core._exceptions._ArrayMemoryError: Unable to allocate 74.5 GiB\n":              HostOutOfMemory,
		" 3: ModuleNotFoundError: No module named 'timm'\n":                                     MissingModule,
		"python: can't open file '/lab/trian.py': [Errno 2] No such file or directory\n":        MissingFile,
		"\x1b[31mFileNotFoundError\x1b[0m: [Errno 2] No such file or directory: 'data/a.csv'\n": MissingFile,
		"job.sh: line 4: pyhton: command not found\n":                                           MissingCommand,
		"[rank0]:[E101 ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=1)\n" + strings.Repeat("frame #1: x\n", 30) + report: NCCLTimeout,

		oom + "ValueError: bad shape\n": "", oom + strings.Repeat("step 1 loss 0.3\n", 5): "", oom + "[rank0]: KeyError: 'x'\n" + report: "", "all is well\n": "", "": "",
	} {
		if got, _, _ := lastError(log); got != want {
			t.Errorf("got %q, want %q, for:\n%s", got, want, log)
		}
	}
}

// run is a job that took an hour on GPUs of 16G, each with a peak and a utilisation.
func run(request job.Request, uses ...[2]int) (*job.Job, []usage.Record) {
	began, part := time.Unix(0, 0), job.Part{Node: "n"}
	totals := []usage.Record{{Attempt: 1, Measured: usage.Measured{Peak: new(3 * inventory.GiB), CPU: new(90 * time.Minute)}}}
	for i, use := range uses {
		gpu := inventory.UUID(rune('a' + i))
		part.Devices = append(part.Devices, job.Device{GPU: gpu, Memory: 16 * inventory.GiB, Share: inventory.WholeGPU})
		sm := usage.Mean{Busy: time.Hour * time.Duration(use[1]) / 100, Known: time.Hour}
		totals = append(totals, usage.Record{Attempt: 1, GPU: gpu, Measured: usage.Measured{Peak: new(inventory.Bytes(use[0]) * inventory.GiB), SM: sm}})
	}
	request.Nodes, request.GPUs = 1, inventory.GPUs(len(uses))
	attempt := job.Attempt{Number: 1, Parts: []job.Part{part}, AssignedAt: began, StartedAt: began, Exit: &job.Exit{At: began.Add(time.Hour)}}
	return &job.Job{State: job.Succeeded, Submission: job.Submission{Request: request}, Attempts: []job.Attempt{attempt}}, totals
}

func TestAdvice(t *testing.T) {
	for _, test := range []struct {
		request job.Request
		uses    [][2]int
		want    string
	}{
		{job.Request{}, [][2]int{{4, 30}}, "--gpu-mem 5G"},
		{job.Request{}, [][2]int{{4, 90}}, ""},
		{job.Request{}, [][2]int{{7, 30}}, ""},
		{job.Request{}, [][2]int{{12, 90}, {0, 0}, {0, 0}}, "--gpus 1"},
		{job.Request{}, [][2]int{{0, 0}}, "--gpus 0"},
		{job.Request{Memory: 64 * inventory.GiB, CPUs: 16 * inventory.OneCPU, Time: 24 * time.Hour}, nil, "--mem 4G --cpus 2 --time 2h10m"},
		{job.Request{Memory: 6 * inventory.GiB, CPUs: 3 * inventory.OneCPU, Time: 4 * time.Hour}, nil, ""},
	} {
		j, totals := run(test.request, test.uses...)
		tally, got := NewTally(time.Now(), nil), ""
		tally.Add(j, totals)
		if advice := Advise(j, tally.Summary(0, 0)); advice != nil {
			got = strings.Join(advice.Flags, " ")
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestSummaryOfAnArray(t *testing.T) {
	now := time.Unix(7200, 0)
	tally := NewTally(now, nil)
	for _, peak := range []int{9, 1, 2} {
		tally.Add(run(job.Request{}, [2]int{peak, 10 * peak}))
	}
	for _, ran := range []time.Duration{45 * time.Minute, 15 * time.Minute} {
		j, _ := run(job.Request{}, [2]int{})
		j.State, j.Attempts[0].Exit, j.Attempts[0].AssignedAt, j.Attempts[0].StartedAt = job.Running, nil, now.Add(-ran), now.Add(-ran)
		tally.Add(j, nil)
	}
	s := tally.Summary(3, time.Hour)
	if s.GPUTime.Hours() != 4 || *s.GPUMemory != (Spread[inventory.Bytes]{2 * inventory.GiB, 9 * inventory.GiB}) || *s.SMPercent != (Spread[float64]{20, 90}) {
		t.Errorf("got %+v", s)
	}
	// The slot that comes free in 15 minutes takes two of the three.
	for waiting, want := range map[int]time.Duration{0: 45 * time.Minute, 2: 105 * time.Minute, 3: 135 * time.Minute} {
		if got := tally.Summary(waiting, time.Hour).ForecastEnd.Sub(now); got != want {
			t.Errorf("with %d waiting: got %s, want %s", waiting, got, want)
		}
	}
}
