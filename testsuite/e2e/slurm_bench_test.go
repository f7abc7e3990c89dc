package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// benchedScheduler is a scheduler with one node of 8 GPUs. Its jobs write their own times.
type benchedScheduler struct {
	*cluster
	controller int
	send       func(script string, gpus int)
	// list is the scheduler's own command for its queue.
	list, squeue func() string
}

func startBenchedScheduler(b *testing.B) *benchedScheduler {
	c := start(b, "n=8xT4").withCommandsOf("--slurm")
	return &benchedScheduler{
		cluster: c, controller: c.pid("controller"), list: func() string { return c.ok("queue") },
		squeue: func() string { return c.succeeds(filepath.Join(c.root, "links/squeue")) },
		send:   func(script string, gpus int) { c.ok("submit", "-o", "/dev/null", "-g", strconv.Itoa(gpus), script) },
	}
}

// script writes one in which `stamp FILE` adds the time to a file.
func (c *benchedScheduler) script(name, body string) string {
	c.write(name+".sh", "#!/bin/sh\nstamp() { date +%s.%N >>$1; }\n"+body+"\n")
	return name + ".sh"
}

// stamps waits for so many, and gives them in seconds.
func (c *benchedScheduler) stamps(name string, count int) (times []float64) {
	until(c.t, fmt.Sprintf("%s has %d times", name, count), func() bool { return strings.Count(c.read(name), "\n") >= count })
	for _, word := range words(c.read(name)) {
		times = append(times, must(strconv.ParseFloat(word, 64)))
	}
	return times
}

// occupy holds some GPUs with a job that uses no CPU.
func (c *benchedScheduler) occupy(name string, gpus int) (release func()) {
	fifo := filepath.Join(c.work, name+".fifo")
	check(c.t, syscall.Mkfifo(fifo, 0o600))
	c.send(c.script(name, fmt.Sprintf("stamp %s; cat %s; stamp %[1]s", name, fifo)), gpus)
	c.stamps(name, 1)
	return func() { check(c.t, os.WriteFile(fifo, nil, 0o600)) }
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func clock() float64 { return float64(time.Now().UnixNano()) / 1e9 }

// Random pauses keep the rounds out of step with any timer of the scheduler's.
const rounds = 21

func (c *benchedScheduler) submitToStart() float64 {
	var delays []float64
	for round := range rounds {
		time.Sleep(100*time.Millisecond + rand.N(time.Second))
		script, began := c.script("start", "stamp start"), clock()
		c.send(script, 1)
		delays = append(delays, c.stamps("start", round+1)[round]-began)
	}
	return 1000 * median(delays)
}

func (c *benchedScheduler) handOver() float64 {
	defer c.occupy("seven", 7)()
	for round := range rounds + 1 {
		c.send(c.script(fmt.Sprint("turn", round), fmt.Sprintf("stamp in; sleep %.3f; stamp out", 0.2+0.4*rand.Float64())), 1)
	}
	ends, gaps := c.stamps("out", rounds+1), c.stamps("in", rounds+1)[1:]
	for i := range gaps {
		gaps[i] -= ends[i]
	}
	return 1000 * median(gaps)
}

func (c *benchedScheduler) drain() float64 {
	const jobs = 300
	release, script := c.occupy("eight", 8), c.script("drain", "stamp drain")
	for range jobs {
		c.send(script, 1)
	}
	release()
	return jobs / (slices.Max(c.stamps("drain", jobs)) - c.stamps("eight", 2)[1])
}

const longQueue = 10_000

func (c *benchedScheduler) submissions() float64 {
	c.occupy("full", 8)
	script, began := c.script("idle", "true"), clock()
	for range longQueue {
		c.send(script, 1)
	}
	return longQueue / (clock() - began)
}

func (c *benchedScheduler) listing(list func() string) float64 {
	var times []float64
	for range 5 {
		began := clock()
		if lines := strings.Count(list(), "\n"); lines <= longQueue {
			c.t.Fatalf("the listing has only %d lines", lines)
		}
		times = append(times, clock()-began)
	}
	return 1000 * median(times)
}

// BenchmarkBesideSlurm takes the same measures of each in turn, and prints how many times better Tessel is.
func BenchmarkBesideSlurm(b *testing.B) {
	measures := []struct {
		name, unit string
		take       func(*benchedScheduler) float64
	}{
		{"submit to start", "ms", (*benchedScheduler).submitToStart}, {"one end to the next start", "ms", (*benchedScheduler).handOver},
		{"draining 8 GPUs", "/s", (*benchedScheduler).drain}, {"submissions in turn", "/s", (*benchedScheduler).submissions},
		{"listing 10,000", "ms", func(c *benchedScheduler) float64 { return c.listing(c.list) }},
		{"squeue of 10,000", "ms", func(c *benchedScheduler) float64 { return c.listing(c.squeue) }},
		{"controller memory", "MiB", func(c *benchedScheduler) float64 { return memoryOf(c.controller, "VmRSS") }},
	}
	figures := map[string][]float64{}
	for name, begin := range map[string]func(*testing.B) *benchedScheduler{"Tessel": startBenchedScheduler, "Slurm": startBenchedSlurm} {
		b.Run(name, func(b *testing.B) {
			c := begin(b)
			for _, measure := range measures {
				figures[name] = append(figures[name], measure.take(c))
			}
			b.ReportMetric(0, "ns/op")
		})
	}
	for i, ours := range figures["Tessel"] {
		fmt.Printf("%-26s %7.1f %-3s", measures[i].name, ours, measures[i].unit)
		if theirs := figures["Slurm"]; i < len(theirs) {
			ratio := theirs[i] / ours
			if measures[i].unit == "/s" {
				ratio = 1 / ratio
			}
			fmt.Printf("  Slurm %7.1f  %5.1f times as good", theirs[i], ratio)
		}
		fmt.Println()
	}
}

// BenchmarkStepsBesideSlurm runs 1,000 steps of `true` in one job, in turn, eight at a time on a GPU each, and all asked for at once.
func BenchmarkStepsBesideSlurm(b *testing.B) {
	for name, begin := range map[string]func(*testing.B) *benchedScheduler{"Tessel": startBenchedScheduler, "Slurm": startBenchedSlurm} {
		b.Run(name, func(b *testing.B) {
			c := begin(b)
			c.lifetime = time.Hour
			for unit, steps := range map[string]string{
				"s-in-turn":      "for i in $(seq 1000); do srun -n1 true; done",
				"s-all-at-once":  "for i in $(seq 1000); do srun -n1 --exact --gpus-per-task=1 true & done; wait",
				"s-side-by-side": "seq 1000 | xargs -P8 -n1 srun -n1 --exact --gpus-per-task=1 true",
			} {
				c.succeeds("env", "sbatch", "-W", "-n8", "--gres=gpu:8", c.script("steps", "set -e; stamp "+unit+"; "+steps+"; stamp "+unit))
				times := c.stamps(unit, 2)
				b.ReportMetric(times[1]-times[0], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
