package policy_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

const site = `
limits = { gpus_per_user = 4 }
account = [{ name = "lab", users = ["@lab"] }, { name = "other", users = ["bob"] }]
queue = [{ name = "pascal", default_time = "2h" }, { name = "devel", max_time = "1h" }, { name = "staff", users = ["bob"] }]
rule = [
  { when = 'job.queue == "" && "P100" in job.models', set = { queue = "pascal" } },
  { when = 'job.queue == "pascal" && job.gpus < 1', reject = "no shards there" },
  { when = 'job.name == "odd" && job.groups[5] == ""', reject = "never" },
]`

func load(text string) (*policy.Policy, error) {
	rules := policy.Default()
	if _, err := toml.Decode(text, &rules.Site); err != nil {
		return nil, err
	}
	if fault := rules.Check(); fault != nil {
		return nil, fault.Cause
	}
	return &rules, nil
}

type asAsked struct{}

func (asAsked) Models(r *job.Request) []string              { return r.Models }
func (asAsked) UsableModels(*job.Request) []inventory.Model { return nil }
func (asAsked) LeastShare(r *job.Request) inventory.Share   { return r.GPUs }

func TestAdmit(t *testing.T) {
	rules, err := load(site)
	if err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*job.Request){
		"default lab 0s <nil>":      func(*job.Request) {},
		"pascal lab 2h0m0s <nil>":   func(r *job.Request) { r.Models = []string{"P100"} },
		"devel lab 1h0m0s <nil>":    func(r *job.Request) { r.QOS = "devel" },
		"no shards there":           func(r *job.Request) { r.Models, r.GPUs = []string{"P100"}, inventory.WholeGPU/2 },
		"allows at most 1h":         func(r *job.Request) { r.Queue, r.Time = "devel", 2*time.Hour },
		"queue staff is for bob":    func(r *job.Request) { r.Queue = "staff" },
		"no queue named":            func(r *job.Request) { r.Queue = "nope" },
		"you may use lab":           func(r *job.Request) { r.Account = "other" },
		"may hold at most 4 GPUs":   func(r *job.Request) { r.Nodes = 5 },
		"rule 3 of the configurati": func(r *job.Request) { r.Name = "odd" },
	} {
		r := job.Request{Nodes: 1, GPUNeed: job.GPUNeed{GPUs: inventory.WholeGPU}}
		change(&r)
		r, err := rules.Admit(r, &policy.Person{Name: "ann", Groups: []string{"lab"}}, asAsked{})
		if got := fmt.Sprintln(r.Queue, r.Account, r.Time, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMistakesShowAtLoad(t *testing.T) {
	for text, want := range map[string]string{
		`rule = [{ when = "job.gpu > 1", reject = "x" }]`:                              "no field gpu",
		`rule = [{ when = "job.gpus", reject = "x" }]`:                                 "expected bool",
		`rule = [{ when = "true" }]`:                                                   "either set or reject",
		`rule = [{ when = "true", set = { queue = "q" } }]`:                            "no queue named",
		`rule = [{ when = "true", set = { retries = -1 } }]`:                           "retries must be",
		`queue = [{ name = "a", preempts = ["a"] }]`:                                   "cannot preempt itself",
		`queue = [{ name = "a", preempts = ["b"] }, { name = "b", preempts = ["a"] }]`: "preempt each other",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestWithChangesACopyAndPassesOverWhatIsWrong(t *testing.T) {
	rules, err := load(site)
	if err != nil {
		t.Fatal(err)
	}
	good := policy.Overrides{
		policy.FullKey("age"): "7", "priority.half_life": "1d", "scheduler.order": "fifo", "queue.devel.priority": "-5",
		"queue.default.priority": "9", "user.a.b.share": "0.5", "account.lab.share": "3",
	}
	all := policy.Overrides{"priority.fair_share": "-1", "queue.nope.priority": "1", "user.bob.share": "0", "scheduler.reservations": "1001", "x": "1"}
	maps.Copy(all, good)
	before, want := rules.Values(), rules.Values()
	maps.Copy(want, good)
	tuned, faults := rules.With(all)
	if !maps.Equal(tuned.Values(), want) || len(faults) != 5 || !maps.Equal(rules.Values(), before) {
		t.Error(tuned.Values(), faults, rules.Values())
	}
}
