package e2e

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

type csvRow map[string]string

func (r csvRow) number(column string) int { return must(strconv.Atoi(r[column])) }

// milli is all the GPU that a pod asks for.
func (r csvRow) milli() int { return r.number("num_gpu") * r.number("gpu_milli") }

func readCSV(path string) (rows []csvRow) {
	lines := must(csv.NewReader(strings.NewReader(string(must(os.ReadFile(path))))).ReadAll())
	for _, line := range lines[1:] {
		row := csvRow{}
		for i, column := range lines[0] {
			row[column] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

// arrivals follows FGD's protocol: the list is shuffled, and then cut or grown to 130% of the GPUs.
func arrivals(listed []csvRow, capacity int, chance *rand.Rand) (pods []csvRow) {
	room, order := capacity*13/10, chance.Perm(len(listed))
	for i := 0; ; i++ {
		pod := listed[chance.IntN(len(listed))]
		if i < len(order) {
			pod = listed[order[i]]
		}
		room -= pod.milli()
		if room < 0 {
			return pods
		}
		pods = append(pods, pod)
	}
}

// allocated offers each pod once, and gives the thousandths of a GPU that those which were placed hold.
func (c *cluster) allocated(pods []csvRow) (milli int) {
	var jobs strings.Builder
	jobs.WriteString("id,submit,runtime,gpus,model,cpus,mem,now\n")
	for i, pod := range pods {
		if pod.milli() == 0 {
			delete(pod, "gpu_spec")
		}
		fmt.Fprintf(&jobs, "%d,%[1]d,10000000,%g,%s,%g,%dM,true\n",
			i+1, float64(pod.milli())/1000, pod["gpu_spec"], float64(pod.number("cpu_milli"))/1000, max(pod.number("memory_mib"), 1))
	}
	c.write("jobs.csv", jobs.String())
	c.ok(words("replay --nodes nodes.csv --jobs jobs.csv --config bare.toml --out schedule.csv")...)
	for _, start := range readCSV(filepath.Join(c.work, "schedule.csv")) {
		milli += pods[start.number("id")-1].milli()
	}
	return milli
}

// BenchmarkPacking gives the share of all GPUs that is allocated, for each list of Alibaba's cluster-trace-gpu-v2023.
func BenchmarkPacking(b *testing.B) {
	folder := filepath.Join(tracesFolder(b), "openb")
	nodes, capacity := "name,gpus,model,cpus,mem\n", 0
	for _, n := range readCSV(filepath.Join(folder, "openb_node_list_gpu_node.csv")) {
		nodes += fmt.Sprintf("%s,%s,%s,%g,%sM\n", n["sn"], n["gpu"], n["model"], float64(n.number("cpu_milli"))/1000, n["memory_mib"])
		capacity += 1000 * n.number("gpu")
	}
	for _, path := range must(filepath.Glob(filepath.Join(folder, "openb_pod_list_*.csv"))) {
		b.Run(strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "openb_pod_list_"), ".csv"), func(b *testing.B) {
			const seeds = 5
			c, listed, total := prepare(b), readCSV(path), 0
			c.lifetime = time.Hour
			c.write("nodes.csv", nodes)
			c.write("bare.toml", "[scheduler]\nkeep_cpus_per_gpu = 0\nkeep_mem_per_gpu = '0G'\n")
			for seed := range uint64(seeds) {
				total += c.allocated(arrivals(listed, capacity, rand.New(rand.NewPCG(seed, 0))))
			}
			b.ReportMetric(100*float64(total)/float64(seeds*capacity), "%allocated")
			b.ReportMetric(0, "ns/op")
		})
	}
}
