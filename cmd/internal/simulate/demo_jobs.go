package simulate

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

var demoNodes = []string{"big=4xA100-80", "farm=2xRTX4090", "mig=2xH100,mig=dynamic", "small=2xT4"}

var demoMemory = map[inventory.Model]inventory.Bytes{"A100-80": 80 * inventory.GiB, "H100": 80 * inventory.GiB, "RTX4090": 24 * inventory.GiB, "T4": 15 * inventory.GiB}

const demoConfig = `
prices = { A100 = 1.8, H100 = 2.5, "*" = 0.4 }
limits = { gpus_per_user = 8 }
user = [{ name = "vision", budget = "500h" }, { name = "studio", budget = "50h", when_spent = "preemptible" }]
license = [{ name = "redshift", count = 2, per = "node" }]
`

// sample is a demo job, with the state that it settles in at first.
type sample struct {
	owner   string
	request job.Request
	// memory is what it takes on each GPU, and busy about how much it uses them, in percent.
	memory string
	busy   int
	state  job.State
}

func samples() []sample {
	on := func(model, name string, need job.GPUNeed, limit time.Duration) job.Request {
		return job.Request{Name: name, GPUNeed: need, Models: []string{model}, Time: limit, Grace: time.Second}
	}
	gpus := func(count int) job.GPUNeed { return job.GPUNeed{GPUs: inventory.GPUs(count)} }
	part := func(nth inventory.Share) job.GPUNeed { return job.GPUNeed{GPUs: inventory.WholeGPU / nth} }
	poster := on("rtx4090", "poster", gpus(2), 3*time.Hour)
	poster.Preemptible, poster.Licenses = job.PreemptNow, []job.License{{Name: "redshift", Count: 1}}
	return []sample{
		{"vision", on("a100", "finetune", gpus(2), 50*time.Minute), "61G", 92, job.Running},
		{"vision", on("a100", "pretrain", gpus(4), time.Hour), "75G", 97, job.Queued},
		{"robots", on("a100", "eval", gpus(1), 25*time.Minute), "22G", 64, job.Running},
		{"robots", on("a100", "sweep", gpus(2), 90*time.Minute), "10G", 80, job.Queued},
		{"studio", poster, "19G", 95, job.Running},
		{"speech", on("h100", "asr", job.GPUNeed{MIG: "3g.40gb"}, 80*time.Minute), "31G", 85, job.Running},
		{"robots", on("h100", "grasp", job.GPUNeed{MIG: "2g.20gb"}, 40*time.Minute), "12G", 55, job.Running},
		{"vision", on("h100", "detect", gpus(1), 2*time.Hour), "44G", 74, job.Running},
		{"robots", on("t4", "too-big", part(4), time.Hour), "20G", 50, job.Failed},
		{"robots", on("t4", "notebook", part(2), 4*time.Hour), "2G", 0, job.Running},
		{"speech", on("t4", "serve", part(4), time.Hour), "3G", 22, job.Running},
	}
}

// frames preempts the poster, which comes back when they are done.
func frames() sample {
	return sample{"studio", job.Request{
		Name: "frames", GPUNeed: job.GPUNeed{GPUs: inventory.WholeGPU}, Models: []string{"rtx4090"}, Time: 10 * time.Minute, Grace: time.Second,
		Array: job.Array{Ranges: []job.Range{{First: 1, Last: 12, Step: 1}}},
	}, "14G", 88, job.Running}
}

// demoOwners maps the name of each job to the name that it is shown under.
func demoOwners() map[string]string {
	owners := map[string]string{}
	for _, s := range append(samples(), frames()) {
		owners[s.request.Name] = s.owner
	}
	return owners
}

// demoScript takes the memory, how busy to be, how many rounds of how many seconds, and a twentieth of that.
const demoScript = `#!/bin/sh
set -e
bar='####################'
for round in $(seq "$3"); do
	"$PROGRAM" sim burn --mem "$1" --util $(($2 - $2 * (round * 7 % 5) / 16)) --for "$4s" >/dev/null &
	for step in $(seq 20); do
		sleep "$5"
		kill -0 $! 2>/dev/null || break
		printf '\repoch %2d  [%-20.*s] %3d%%' "$round" "$step" "$bar" $((step * 5))
	done
	wait $!
	printf '\repoch %2d  [%s] 100%%  loss \033[32m0.%04d\033[0m\n' "$round" "$bar" $((9000 / (round + 1)))
done
`

func (s *sample) args(rounds int, round time.Duration) []string {
	return []string{s.request.Name + ".sh", s.memory, fmt.Sprint(s.busy), fmt.Sprint(rounds), fmt.Sprint(round.Seconds()), fmt.Sprint(round.Seconds() / 20)}
}
