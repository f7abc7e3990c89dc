package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// tracedJob has its times in seconds. A limit of 0 is none.
type tracedJob struct {
	submit, runtime, limit, nodes, gpus int
	user                                string
}

// trace is some lists of jobs, each for an empty cluster of equal nodes.
type trace struct {
	name        string
	nodes, gpus int
	lists       [][]tracedJob
}

type waits struct {
	Mean     float64 `json:"mean_wait_s"`
	Longest  float64 `json:"max_wait_s"`
	Slowdown float64 `json:"mean_bounded_slowdown"`
}

func tracesFolder(b *testing.B) string {
	folder := os.Getenv("TESSEL_TEST_TRACES")
	if folder == "" {
		b.Skip("TESSEL_TEST_TRACES must name a folder with the traces that docs/performance.md lists")
	}
	return folder
}

func readJobList(path string) (jobs []tracedJob) {
	for _, row := range readCSV(path) {
		jobs = append(jobs, tracedJob{submit: row.number("submit"), runtime: row.number("runtime"), nodes: row.number("nodes"), gpus: row.number("gpus"), user: row["user"]})
	}
	return jobs
}

// phillyCluster has the jobs of one virtual cluster. The trace names no users.
func phillyCluster(rows []csvRow, name string, nodes int) trace {
	var jobs []tracedJob
	for _, row := range rows {
		if row["cluster"] != name {
			continue
		}
		count := (row.number("num_gpus") + 7) / 8
		jobs = append(jobs, tracedJob{
			submit:  int(must(time.Parse(time.DateTime, row["timestamp"])).Unix()),
			runtime: max(int(math.RoundToEven(must(strconv.ParseFloat(row["duration"], 64)))), 1),
			nodes:   count, gpus: (row.number("num_gpus") + count - 1) / count, user: "u",
		})
	}
	first := slices.MinFunc(jobs, bySubmission).submit
	for i := range jobs {
		jobs[i].submit -= first
	}
	return trace{fmt.Sprintf("philly-%s-on-%d", name, nodes), nodes, 8, [][]tracedJob{jobs}}
}

func bySubmission(a, b tracedJob) int { return cmp.Compare(a.submit, b.submit) }

func (c *cluster) replayWaits(tr trace, jobs []tracedJob, config string) (result waits) {
	var nodes, list strings.Builder
	for i := range tr.nodes {
		fmt.Fprintf(&nodes, "n%d,%d,V100\n", i, tr.gpus)
	}
	for i, j := range jobs {
		fmt.Fprintf(&list, "%d,%d,%d,%d,%d,%s,", i+1, j.submit, j.runtime, j.nodes, j.gpus, j.user)
		if j.limit > 0 {
			fmt.Fprint(&list, j.limit)
		}
		list.WriteByte('\n')
	}
	c.write("nodes.csv", "name,gpus,model\n"+nodes.String())
	c.write("jobs.csv", "id,submit,runtime,nodes,gpus,user,time\n"+list.String())
	c.write("site.toml", config)
	check(c.t, json.Unmarshal([]byte(c.ok(words("replay --nodes nodes.csv --jobs jobs.csv --config site.toml --json")...)), &result))
	return result
}

// anyFitMeanWait is the baseline: in order of arrival, any job that fits starts, on the fullest nodes.
func anyFitMeanWait(tr trace, jobs []tracedJob) float64 {
	type run struct {
		end, gpus int
		nodes     []int
	}
	var running []run
	var waiting []tracedJob
	free, due, waited := slices.Repeat([]int{tr.gpus}, tr.nodes), slices.SortedStableFunc(slices.Values(jobs), bySubmission), 0
	for len(due)+len(waiting) > 0 {
		now := math.MaxInt
		if len(due) > 0 {
			now = due[0].submit
		}
		for _, r := range running {
			now = min(now, r.end)
		}
		running = slices.DeleteFunc(running, func(r run) bool {
			for i := 0; i < len(r.nodes) && r.end == now; i++ {
				free[r.nodes[i]] += r.gpus
			}
			return r.end == now
		})
		for ; len(due) > 0 && due[0].submit == now; due = due[1:] {
			waiting = append(waiting, due[0])
		}
		waiting = slices.DeleteFunc(waiting, func(j tracedJob) bool {
			nodes := fullestWithRoom(free, j.gpus)
			if len(nodes) < j.nodes {
				return false
			}
			for _, node := range nodes[:j.nodes] {
				free[node] -= j.gpus
			}
			running = append(running, run{now + j.runtime, j.gpus, nodes[:j.nodes]})
			waited += now - j.submit
			return true
		})
	}
	return float64(waited) / float64(len(jobs))
}

func fullestWithRoom(free []int, gpus int) (nodes []int) {
	for node, room := range free {
		if room >= gpus {
			nodes = append(nodes, node)
		}
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(free[a], free[b]) })
	return nodes
}

// BenchmarkWaitsWithNoLimits gives the mean wait as a multiple of any-fit's, and the longest wait, under the default settings.
func BenchmarkWaitsWithNoLimits(b *testing.B) {
	folder := tracesFolder(b)
	philly, pollux := readCSV(filepath.Join(folder, "philly/philly.csv")), trace{name: "pollux", nodes: 16, gpus: 4}
	for _, path := range must(filepath.Glob(filepath.Join(folder, "pollux/workload-[1-4].csv"))) {
		pollux.lists = append(pollux.lists, readJobList(path))
	}
	for _, tr := range []trace{
		pollux, {"venus", 20, 8, [][]tracedJob{readJobList(filepath.Join(folder, "venus/vcvGl_jobs.csv"))}},
		phillyCluster(philly, "103959", 5), phillyCluster(philly, "ee9e8c", 24), phillyCluster(philly, "6c71a0", 10),
	} {
		b.Run(tr.name, func(b *testing.B) {
			c := prepare(b)
			c.lifetime = time.Hour
			var mean, anyFit, longest float64
			for _, jobs := range tr.lists {
				result := c.replayWaits(tr, jobs, "")
				mean, anyFit, longest = mean+result.Mean, anyFit+anyFitMeanWait(tr, jobs), max(longest, result.Longest)
			}
			b.ReportMetric(mean/anyFit, "x-any-fit")
			b.ReportMetric(longest, "longest-s")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// readKTH keeps the jobs that ran and named a size, and cuts each run at its limit.
func readKTH(path string, withLimits bool) (jobs []tracedJob) {
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0][0] == ';' {
			continue
		}
		field := func(number int) int { return must(strconv.Atoi(fields[number-1])) }
		j := tracedJob{submit: field(2), runtime: min(field(4), field(9)), nodes: field(8), gpus: 1, user: fmt.Sprint("u", field(12))}
		if withLimits {
			j.limit = field(9)
		}
		if field(4) > 0 && j.nodes > 0 {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// BenchmarkWaitsOnKTH also times each replay.
func BenchmarkWaitsOnKTH(b *testing.B) {
	path := filepath.Join(tracesFolder(b), "swf/KTH-SP2-1996-2.1-cln.swf")
	for _, setting := range []struct {
		name, config string
		withLimits   bool
	}{
		{"default", "", true}, {"no-limits", "", false}, {"no-forecasts", "forecasts = false", true},
		{"small-first", "order = 'small-first'", true}, {"easy", "order = 'fifo'\nreservations = 1", true},
	} {
		b.Run(setting.name, func(b *testing.B) {
			c := prepare(b)
			c.lifetime = time.Hour
			result := c.replayWaits(trace{nodes: 100, gpus: 1}, readKTH(path, setting.withLimits), "[scheduler]\n"+setting.config)
			b.ReportMetric(result.Slowdown, "slowdown")
			b.ReportMetric(result.Longest, "longest-s")
		})
	}
}
