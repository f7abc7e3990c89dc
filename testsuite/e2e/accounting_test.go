package e2e

import (
	"bytes"
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/testsuite/ports"
)

type deviceUsageJSON struct {
	Held        float64  `json:"held_s"`
	GPUSeconds  float64  `json:"gpu_s"`
	SM          *float64 `json:"sm_util_pct"`
	Memory      *float64 `json:"mem_util_pct"`
	Peak        int64    `json:"peak_memory_bytes"`
	Energy      float64  `json:"energy_j"`
	Estimated   []string
	Unavailable map[string]string
}

func (u deviceUsageJSON) String() string { return string(must(json.Marshal(u))) }

// deviceUsage is of a job with one attempt on one device.
func (c *cluster) deviceUsage(id string) deviceUsageJSON {
	c.t.Helper()
	attempts := decode[struct {
		Attempts []struct {
			Devices []struct{ Usage deviceUsageJSON }
		}
	}](c, "show", id).Attempts
	if len(attempts) != 1 || len(attempts[0].Devices) != 1 {
		c.t.Fatalf("job %s has %+v", id, attempts)
	}
	return attempts[0].Devices[0].Usage
}

// startBurning starts a job that holds 2G until it is cancelled.
func (c *cluster) startBurning(flags string, percent int) string {
	c.t.Helper()
	return c.reach(c.submit(flags, fmt.Sprintf("exec tessel sim burn --mem 2G --util %d --for 1h", percent)), "running").ID
}

func (c *cluster) awaitMeasured(id string) {
	c.t.Helper()
	until(c.t, "job "+id+" is measured while it runs", func() bool { return c.deviceUsage(id).Peak > 0 })
}

func TestShowGivesFiguresForEachKindOfDevice(t *testing.T) {
	c := start(t, "whole=1xT4", "shared=1xT4", "hopper=1xH100,mig=3g.40gb", "ampere=1xA100-40,mig=3g.20gb")
	jobs := []struct {
		flags   string
		percent int
		share   float64
		id      string
	}{
		{flags: "--on whole -g 1", percent: 60, share: 1},
		{flags: "--on shared -g 0.25", percent: 10, share: 0.25},
		{flags: "--on shared -g 0.5", percent: 80, share: 0.5},
		{flags: "--on hopper --mig 3g.40gb", percent: 40, share: 3.0 / 7},
	}
	for i, j := range jobs {
		jobs[i].id = c.startBurning(j.flags, j.percent)
	}
	ampere := c.startBurning("--on ampere --mig 3g.20gb", 50)
	for _, j := range jobs {
		// The mean includes the moments before the program began, so it only nears the load from below.
		until(t, j.flags+" nears its load", func() bool {
			sm := c.deviceUsage(j.id).SM
			return sm != nil && *sm > 0.6*float64(j.percent)
		})
	}
	for _, j := range jobs {
		c.ok("cancel", j.id)
		c.reach(j.id, "cancelled")
		u := c.deviceUsage(j.id)
		if u.SM == nil || u.Memory == nil || *u.SM <= 0 || *u.SM > float64(j.percent) || math.Abs(*u.Memory-*u.SM/2) > 1 || len(u.Unavailable) > 0 {
			t.Errorf("%s at %d%%: %s", j.flags, j.percent, u)
		}
		if u.Peak != 2<<30 || math.Abs(u.GPUSeconds-j.share*u.Held) > 0.01 || u.Energy <= 0 || slices.Contains(u.Estimated, "energy_j") != (j.share < 1) {
			t.Errorf("%s: %s", j.flags, u)
		}
	}
	contains(t, c.ok("show", jobs[1].id), "(estimate)", "peaked at 2G")

	c.awaitMeasured(ampere)
	u := c.deviceUsage(ampere)
	if u.SM != nil || u.Memory != nil || u.Peak != 2<<30 || u.Energy <= 0 || !slices.Contains(u.Estimated, "energy_j") {
		t.Errorf("an instance with no source: %s", u)
	}
	contains(t, u.Unavailable["sm_util_pct"], "run dcgm-exporter", "set dcgm_exporter")
}

func TestAmpereInstanceIsReadFromTheExporter(t *testing.T) {
	c := prepare(t)
	var page atomic.Value
	page.Store("")
	var config string
	for node, exporter := range map[string]http.HandlerFunc{
		"good":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page.Load()) },
		"garbled": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "<html>") },
		"silent":  func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() },
	} {
		server := httptest.NewServer(exporter)
		t.Cleanup(server.Close)
		c.flags = append(c.flags, "--simulate", node+"=1xA100-40,mig=3g.20gb")
		config += fmt.Sprintf("[[node]]\nname = %q\ndcgm_exporter = %q\n", node, server.URL)
	}
	c.configure(config)
	c.start()
	var lines string
	for _, node := range c.nodes() {
		for id := range 16 {
			lines += fmt.Sprintf("DCGM_FI_PROF_GR_ENGINE_ACTIVE{UUID=%q,GPU_I_ID=\"%d\"} %v\n", node.GPUs[0].UUID, id, map[bool]float64{true: 0.25, false: 1}[node.Name == "good"])
		}
	}
	page.Store(lines)
	ids := map[string]string{}
	for _, node := range words("good garbled silent") {
		ids[node] = c.startBurning("--mig 3g.20gb --on "+node, 90)
	}
	until(t, "the figure from before the job is turned down", func() bool {
		return strings.Contains(c.deviceUsage(ids["good"]).Unavailable["sm_util_pct"], "no sample yet of this job")
	})
	contains(t, c.doctor(0), "ok dcgm good", "warning dcgm garbled", "warning dcgm silent")
	until(t, "a fresh figure arrives", func() bool {
		page.Store(fmt.Sprintf("%sDCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION %d\n", lines, time.Now().UnixMilli()))
		return c.deviceUsage(ids["good"]).SM != nil
	})
	if u := c.deviceUsage(ids["good"]); *u.SM != 25 || u.Memory != nil {
		t.Error(u)
	}
	for node, cause := range map[string]string{"garbled": "text format", "silent": "Timeout"} {
		c.awaitMeasured(ids[node])
		until(t, "the "+node+" exporter is blamed", func() bool { return strings.Contains(c.deviceUsage(ids[node]).Unavailable["sm_util_pct"], cause) })
		if u := c.deviceUsage(ids[node]); u.SM != nil || !strings.Contains(u.Unavailable["sm_util_pct"], "check dcgm_exporter") {
			t.Errorf("%s: %s", node, u)
		}
	}
}

// spooled adds up the readings of jobs on GPUs that are on node n's disk, stored or not.
func (c *cluster) spooled() (seconds, joules float64) {
	for line := range bytes.Lines(must(os.ReadFile(filepath.Join(c.dir, "nodes/n/readings")))) {
		var r link.UsageSample
		if json.Unmarshal(line, &r) == nil && r.Attempt.Number > 0 && r.Energy != nil {
			seconds, joules = seconds+r.Length.Seconds(), joules+float64(*r.Energy)
		}
	}
	return seconds, joules
}

func TestUsageThroughAnOutageIsCountedOnce(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.startBurning("-g 1", 100)
	c.awaitMeasured(id)
	c.crash("controller")
	before, _ := c.spooled()
	until(t, "the node measures on its own", func() bool {
		seconds, _ := c.spooled()
		return seconds > before
	})
	c.crash("shim-n") // The next one sends again what was stored before the outage.
	c.up()
	c.ok("cancel", id)
	c.reach(id, "cancelled")
	seconds, joules := c.spooled()
	rows := decode[struct {
		Rows []struct {
			Allocated float64 `json:"allocated_s"`
			Measured  float64 `json:"measured_s"`
		}
	}](c, "report").Rows
	u := c.deviceUsage(id)
	if len(rows) != 1 || math.Abs(rows[0].Measured-seconds) > 0.01 || math.Abs(rows[0].Allocated-u.Held) > 0.01 || math.Abs(u.Energy-joules) > 0.01 || seconds > u.Held {
		t.Errorf("the node measured %v s and %v J; the report has %+v, and the job %s", seconds, joules, rows, u)
	}
}

func TestFormulaStaysTextInCSV(t *testing.T) {
	c := start(t, "n=1xT4")
	c.awaitMeasured(c.startBurning(`-g 1 --name =cmd() --account @SUM(1,"2")`, 0))
	for flags, want := range map[string][]string{
		"--by account": {`'@SUM(1,"2")`, `'@SUM(1,"2")`},
		"--waste":      {"1", "'=cmd()"},
	} {
		if rows := must(csv.NewReader(strings.NewReader(c.ok(words("report --csv " + flags)...))).ReadAll()); len(rows) < 2 || !slices.Equal(rows[1][:2], want) {
			t.Errorf("%s: %q", flags, rows)
		}
	}
	contains(t, c.ok(words("report --waste --json")...), `"=cmd()"`)
}

func TestReportMatchesAModelByItsArchitecture(t *testing.T) {
	c := start(t, "new=1xH100", "old=1xT4")
	c.output("-g 1 --model hopper", "true")
	rows := must(csv.NewReader(strings.NewReader(c.ok(words("report --csv --by node --model hopper")...))).ReadAll())
	if len(rows) != 2 || rows[1][0] != "new" {
		t.Errorf("%q", rows)
	}
}

func TestReportRefusesDatesThatCouldMislead(t *testing.T) {
	c := start(t, "n=1xT4")
	for flags, parts := range map[string][]string{
		"--from 2026-03-05 --to 2026-03-01": {"ends before it begins", "swap"},
		"--from 1d --to 7d":                 {"ends before it begins"},
		"--from 03/04/2026":                 {"--from", "ambiguous", "2027-01-31"},
		"--to 3.4.2026":                     {"--to", "ambiguous"},
		"--from 2026-02-30":                 {"write it like"},
	} {
		c.fails(2, words("report "+flags), parts...)
	}
	contains(t, c.ok(words("report --json --from 2026-03-01 --to 2026-03-01")...), "2026-03-01T00:00:00", "2026-03-02T00:00:00")
}

func TestBackupIsWholeAndPrivateWhileJobsRun(t *testing.T) {
	c := start(t, "n=1xT4")
	c.output("-g 1", "true")
	c.reach(c.submit("-g 0.5", gate("end")), "running")
	c.ok("backup", "copy.db")
	c.fails(2, words("backup copy.db"), "exists")
	c.fails(1, words("backup nowhere/copy.db"), "nowhere/copy.db")
	path := filepath.Join(c.work, "copy.db")
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("its mode is %v", mode)
	}
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	for query, want := range map[string]string{
		"PRAGMA integrity_check": "ok",
		"SELECT group_concat(state || ' ' || kind, ', ' ORDER BY job) FROM job_list JOIN device_usage USING (job)": "succeeded gpu, running shard",
	} {
		var got string
		if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
			t.Errorf("%s gave %q, %v", query, got, err)
		}
	}
}

func TestMetricsNameHardwareAndNoJob(t *testing.T) {
	c := prepare(t, "n=1xT4")
	address := fmt.Sprint("127.0.0.1:", ports.Free())
	c.configure(fmt.Sprintf("[metrics]\nlisten = %q\n", address))
	c.start()
	uuid := c.reach(c.submit("-g 0.25 --name secret --account secret", gate("end")), "running").gpus()[0]
	c.submit("-g 1", "true")
	page := fetch("http://" + address + "/metrics")
	contains(t, page, `tessel_jobs{state="running"} 1`, `tessel_jobs{state="queued"} 1`, `tessel_node_up{node="n"} 1`,
		fmt.Sprintf(`tessel_gpu_allocated_ratio{model="T4",node="n",uuid=%q} 0.25`, uuid))
	if strings.Contains(page, "secret") {
		t.Errorf("a label would grow with the jobs:\n%s", page)
	}
}

func TestJobThatFellBetweenTwoLooksHasNoPeakRatherThanZero(t *testing.T) {
	c := start(t, "n=1xT4")
	until(t, "a job is brief", func() bool {
		j := c.reach(c.submit("-g 1", "true"), "succeeded")
		if j.EndedAt.Sub(j.StartedAt) > time.Second {
			return false
		}
		c.ok("wait", j.ID)
		contains(t, c.ok("show", "--json", j.ID), `"peak_memory_bytes": null`, "too brief")
		return true
	})
}
