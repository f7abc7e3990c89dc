package configs_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// literal is a cluster that has just what a request names.
type literal struct{}

func (literal) Models(r *job.Request) []string              { return r.Models }
func (literal) UsableModels(*job.Request) []inventory.Model { return nil }
func (literal) LeastShare(r *job.Request) inventory.Share   { return r.GPUs }

func TestExamplesRouteAsTheirCommentsSay(t *testing.T) {
	members := func(count job.Index) job.Array {
		return job.Array{Ranges: []job.Range{{First: 1, Last: count, Step: 1}}}
	}
	for _, test := range []struct {
		file    string
		groups  []string
		gpus    inventory.Share
		request job.Request
		// want begins the queue, time, account, models and way of giving way, or else the refusal.
		want string
	}{
		{"lab", []string{"language", "vision"}, 1, job.Request{}, `default 24h0m0s "vision" [] ""`},
		{"lab", []string{"language"}, 1, job.Request{Queue: "debug"}, `debug 30m0s "language"`},
		{"lab", nil, 1, job.Request{Array: members(50)}, "default"},
		{"lab", nil, 1, job.Request{Array: members(51)}, `spare 0s "" [] "now"`},
		{"lab", nil, 2, job.Request{Queue: "debug"}, "the job asks for 2 GPUs, but the user u in the queue debug"},
		{"lab", nil, 9, job.Request{}, "the job asks for 9 GPUs, but the user u may hold at most 8"},
		{"lab", nil, 0, job.Request{CPUs: 17_000}, "these machines are for GPU work"},
		{"lab", nil, 1, job.Request{Account: "vision"}, "the account vision is for @vision"},
		{"render-farm", nil, 2, job.Request{Array: members(240)}, `default 0s "" [] "between"`},
		{"render-farm", nil, 8, job.Request{}, `stills 0s "" [] "now"`},
		{"render-farm", []string{"leads"}, 8, job.Request{Queue: "rush"}, `rush 0s "" [] ""`},
		{"render-farm", nil, 2, job.Request{Queue: "rush"}, "the queue rush is for @leads"},
		{"mixed-cluster", nil, 1, job.Request{Models: []string{"P100"}}, "pascal 12h0m0s"},
		{"mixed-cluster", nil, 1, job.Request{Models: []string{"K80"}}, "kepler 168h0m0s"},
		{"mixed-cluster", nil, 1, job.Request{Models: []string{"K80", "P100"}}, "default"},
		{"mixed-cluster", nil, 1, job.Request{Queue: "pascal"}, `pascal 12h0m0s "" [P100]`},
		{"mixed-cluster", nil, 1, job.Request{Queue: "pascal", Models: []string{"K80"}}, "the pascal queue is for P100 jobs"},
		{"mixed-cluster", nil, 1, job.Request{QOS: "devel", Models: []string{"P100"}}, "devel 1h0m0s"},
		{"mixed-cluster", nil, 1, job.Request{Queue: "devel", Time: 2 * time.Hour}, "the job asks for 2h, but the queue devel"},
	} {
		config, err := configs.Load(test.file + ".toml")
		if err != nil {
			t.Fatal(err)
		}
		test.request.Nodes, test.request.GPUs = 1, test.gpus*inventory.WholeGPU
		r, err := config.Scheduler.Admit(test.request, &policy.Person{Name: "u", Groups: test.groups}, literal{})
		got := fmt.Sprintf("%s %s %q %v %q", r.Queue, r.Time, r.Account, r.Models, config.Queue(r.Queue).Yield(r.Preemptible))
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s, %+v:\n got %s\nwant %s", test.file, test.request, got, test.want)
		}
	}
}
