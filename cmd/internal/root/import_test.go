package root

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/slurmconf"
)

func saved(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// imported fails the test if a translation is not a valid configuration.
func imported(t testing.TB, path string) (text string, config configs.Config, err error) {
	cluster, err := slurmconf.Load(path)
	if err != nil {
		return "", config, err
	}
	translation, err := cluster.Translate()
	if err != nil {
		return "", config, err
	}
	if text, err = translation.TOML(); err == nil {
		config, err = configs.Load(saved(t, "tessel.toml", text))
	}
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return text, config, nil
}

func TestImportedPartitionsAdmitWhatSlurmsDid(t *testing.T) {
	_, config, err := imported(t, "testdata/slurm/slurm.conf")
	if err != nil {
		t.Fatal(err)
	}
	rules := &config.Scheduler
	for _, test := range []struct {
		request job.Request
		group   string
		want    string
	}{
		{job.Request{}, "", "batch 1h0m0s"},
		{job.Request{Queue: "default"}, "", "batch 1h0m0s"},
		{job.Request{Time: 60*time.Hour + 30*time.Minute}, "", "batch 60h30m0s"},
		{job.Request{Time: 60*time.Hour + 31*time.Minute}, "", "allows at most"},
		{job.Request{Nodes: 5}, "", "allows at most 4 nodes"},
		{job.Request{Queue: "scavenge"}, "", "scavenge 0s"},
		{job.Request{Queue: "vision"}, "", "the queue vision is for"},
		{job.Request{Queue: "vision"}, "staff", "vision 60h30m0s"},
		{job.Request{Queue: "vision", Memory: 101 * inventory.GiB}, "staff", "at most 100G"},
		{job.Request{Queue: "course"}, "", "is for the accounts cs101"},
		{job.Request{Queue: "course", Account: "cs101"}, "", "course 60h30m0s 8G"},
		{job.Request{Queue: "old"}, "", "takes no jobs"},
	} {
		test.request.Nodes = max(test.request.Nodes, 1)
		admitted, err := rules.Admit(test.request, &policy.Person{Name: "u", Groups: []string{test.group}}, plan.Cluster{Rules: rules})
		got := fmt.Sprint(admitted.Queue, " ", admitted.Time, " ", admitted.Memory)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestImportOfALab(t *testing.T) {
	got, _, err := imported(t, "testdata/slurm/slurm.conf")
	want, readErr := os.ReadFile("testdata/slurm/tessel.toml")
	if diff := cmp.Diff(string(want), got); err != nil || readErr != nil || diff != "" {
		t.Error(err, readErr, diff)
	}
}

func TestImportRefusesWithFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "has no settings",
		"ClusterName=a\nNodeName=n[1-4":       "slurm.conf:2: NodeName: a bracket is not closed",
		"NodeName=n1 Gres=gpu:9999":           "a node may have at most",
		"NodeName=n1\nNodeName=n[1-2]":        "slurm.conf:2: NodeName: n1 is on an earlier line",
		"NodeName=n1 RealMemory=64G":          `RealMemory: "64G" is not a whole number`,
		"PartitionName=p Nodes=n1":            `no NodeName line has "n1"`,
		"PartitionName=p MaxTime=soon":        `slurm.conf:1: MaxTime: "soon" is not a time`,
		"PartitionName=p\nPartitionName=p":    "slurm.conf:2: PartitionName: an earlier table",
		"NodeName=n1 Reason=out of order":     `"of order" is not Key=Value`,
		"Include nodes.conf":                  "the included file nodes.conf is missing",
		"Include slurm.conf":                  "does not include itself",
		"NodeName=n1 Name=gpu File=/dev/null": "a line of gres.conf",
	} {
		if _, _, err := imported(t, saved(t, "slurm.conf", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func FuzzImportGivesAValidConfiguration(f *testing.F) {
	f.Add("NodeName=n[1-3] Gres=gpu:2,shard:22\nPartitionName=p Nodes=n[1-2] AllowAccounts=\"it's\" DenyAccounts=b MaxTime=5 DefaultTime=9")
	f.Add("PriorityWeightAge=4000000000 PriorityMaxAge=1 PriorityWeightJobSize=9 PriorityFavorSmall=YES\nPartitionName=p Priority=65000\nPartitionName=q")
	f.Add("PriorityType=priority/basic DefMemPerGPU=1000 Unknown=\"a\x1b[2J\"")
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(strings.ToLower(text), "include") { // It must read no other file.
			_, _, _ = imported(t, saved(t, "slurm.conf", text))
		}
	})
}
