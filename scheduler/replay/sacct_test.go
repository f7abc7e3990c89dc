package replay_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/replay"
)

const (
	sacctHeader = "JobID|User|Partition|Submit|Eligible|Start|End|Timelimit|ReqTRES|AllocTRES|JobName\n"
	sacctRows   = `1|ann|gpu|2026-11-02T10:00:00|2026-11-02T10:00:00|2026-11-02T10:00:00|2026-11-02T11:00:00|1-00:00:00|cpu=8,gres/gpu=4,node=2|billing=8,cpu=8,gres/gpu:a100=4,gres/gpu=4,mem=62.50G,node=2|train
2_7|bo|gpu|2026-11-02T09:00:00|2026-11-02T10:10:00|2026-11-02T11:30:00|2026-11-02T11:40:00|UNLIMITED|cpu=1,gres/gpu:a100=1,gres/gpu=1,node=1|cpu=1,gres/gpu:a100=1,gres/gpu=1,node=1|a|b
3|bo|gpu|2026-11-02T10:20:00|2026-11-02T10:20:00|2026-11-02T11:40:00|2026-11-02T11:40:30|Partition_Limit|cpu=1,gres/shard=2,node=1|cpu=1,gres/shard=2,node=1|é
`
	sacctRest = `1.batch|||2026-11-02T10:00:00|2026-11-02T10:00:00|2026-11-02T10:00:00|2026-11-02T11:00:00|||cpu=4,node=1|batch
2_[8-99%2]|bo|gpu|2026-11-02T09:00:00|Unknown|Unknown|Unknown|UNLIMITED|cpu=1,node=1||waits
4|bo|gpu|2026-11-02T10:20:00|2026-11-02T10:20:00|2026-11-02T10:21:00|2026-11-02T10:21:00|05:00|cpu=1,node=1||cancelled while it waited
5|bo|gpu|2026-11-02T10:20:00|2026-11-02T10:20:00|2026-11-02T10:21:00|Unknown|05:00|cpu=1,node=1|cpu=1,node=1|runs
`
)

func readSacct(t *testing.T, text string) (*replay.Workload, *replay.Schedule, error) {
	t.Helper()
	folder, workload := t.TempDir(), &replay.Workload{}
	for name, content := range map[string]string{"slurm.conf": "NodeName=g[1-2] CPUs=16 RealMemory=64000 Gres=gpu:a100:2\n", "sacct": text} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := workload.LoadNodes(filepath.Join(folder, "slurm.conf")); err != nil {
		t.Fatal(err)
	}
	recorded, err := workload.LoadJobs(filepath.Join(folder, "sacct"))
	return workload, recorded, err
}

func asSpreadsheet(text string, delimiter rune) string {
	var saved strings.Builder
	writer := csv.NewWriter(&saved)
	writer.Comma = delimiter
	for line := range strings.Lines(text) {
		_ = writer.Write(strings.SplitN(strings.TrimSpace(line), "|", strings.Count(sacctHeader, "|")+1)) // A Builder takes all.
	}
	writer.Flush()
	return saved.String()
}

func TestSacctOutputAsPeopleSaveIt(t *testing.T) {
	want := []string{
		`1 ann "train" at 0s for 1h0m0s of 24h0m0s: 2 x (2 GPUs [], 4 CPUs, 32000M)`,
		`2_7 bo "a|b" at 10m0s for 10m0s of 0s: 1 x (1 GPU [a100], 1 CPUs, 0M)`,
		`3 bo "é" at 20m0s for 30s of 0s: 1 x (2 shards [], 1 CPUs, 0M)`,
	}
	clean := sacctHeader + sacctRows
	for name, text := range map[string]string{
		"clean":                    clean,
		"with steps and live jobs": clean + sacctRest,
		"with -p":                  strings.ReplaceAll(clean, "\n", "|\n"),
		"from PowerShell":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))),
		"two periods that overlap": clean + clean,
		"with empty rows":          clean + "||||||||||\n",
		"saved with commas":        asSpreadsheet(clean, ','),
		"saved with tabs":          asSpreadsheet(clean, '\t'),
		"pasted":                   "$ sacct -P\n```\n" + clean + "\n```\n",
	} {
		workload, _, err := readSacct(t, text)
		var got []string
		for _, j := range workload.Jobs {
			r := j.Request
			got = append(got, fmt.Sprintf("%s %s %q at %v for %v of %v: %d x (%s %v, %v CPUs, %dM)",
				j.Label, j.User, r.Name, j.Submit, j.Runtime, r.Time, r.Nodes, r.Describe(), r.Models, r.CPUs, r.Memory>>20))
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(name, err, diff)
		}
	}
}

func TestSacctOutputThatCannotBeReplayedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		sacctRows: "has no header with |",
		"JobID    JobName\n-------- -------\n1        train\n":                         "has no header with |",
		"JobID|JobName|State|ExitCode\n1|a|COMPLETED|0:0\n":                            "sacct:1: the column Submit is missing; make the file with `sacct -aXP",
		sacctHeader + sacctRows[:90]:                                                   "sacct:2: the row has 8 cells and the header has 11",
		sacctHeader + strings.Replace(sacctRows, "2026-11-02T11:00:00", "Ystday", 1):   `sacct:2: "Ystday" is not a time`,
		sacctHeader + strings.Replace(sacctRows, "gres/gpu=4,mem", "gres/gpu=,mem", 1): `sacct:2: "gres/gpu=" is not a resource`,
	} {
		if _, _, err := readSacct(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSlurmsScheduleStandsBesideTheReplay(t *testing.T) {
	workload, recorded, err := readSacct(t, sacctHeader+sacctRows+sacctRest)
	if err != nil {
		t.Fatal(err)
	}
	rules := policy.Default()
	workload.FitTo(&rules)
	replayed := must(replay.Replay(t.Context(), workload, rules, func(int) {}))
	recorded.KeepJobsOf(replayed)
	ours, slurms := replayed.Summarize(workload), recorded.Summarize(workload)
	if got := fmt.Sprintf("%v %v %.3f", ours.MeanWait, slurms.MeanWait, slurms.Allocation); got != "30m0s 53m20s 0.622" {
		t.Error(got)
	}
	if !strings.Contains(workload.Notes[0], "passed over 3 jobs") {
		t.Error(workload.Notes)
	}
}

// Any file of jobs is refused, or can be replayed.
func FuzzJobsFile(f *testing.F) {
	f.Add(sacctHeader + sacctRows + sacctRest)
	f.Add(asSpreadsheet(sacctHeader+sacctRows, ';'))
	f.Add("id,submit,runtime,time,nodes,gpus,model,cpus,mem,user,licenses\n1,0,10,1h,2,0.5,a100,4,8G,ann,nuke:2\n")
	f.Add("; MaxProcs: 4\n1 0 0 10 1 -1 -1 1 20 -1 1 1 1 1 1 1 -1 -1\n")
	f.Fuzz(func(t *testing.T, text string) {
		workload, _, err := readSacct(t, text)
		if err != nil {
			return
		}
		rules := policy.Default()
		workload.FitTo(&rules)
		replayed, err := replay.Replay(t.Context(), workload, rules, func(int) {})
		if err != nil {
			t.Fatal(err)
		}
		if summary := replayed.Summarize(workload); summary != nil && (summary.MeanWait < 0 || summary.Allocation > 1.001) {
			t.Errorf("%+v", summary)
		}
	})
}
