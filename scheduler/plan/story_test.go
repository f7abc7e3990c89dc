package plan_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func gpus(count int) *policy.GPUs { return new(policy.GPUs(inventory.GPUs(count))) }

func someQueues() []policy.Queue {
	return []policy.Queue{
		{Name: "urgent", Priority: 100_000},
		{Name: "high", Preempts: []job.QueueName{"low"}},
		{Name: "low"},
		{Name: "spot", Preemptible: job.PreemptNow, MinRun: policy.Duration(20 * time.Minute)},
		{Name: "capped", InAll: policy.InAll{MaxGPUs: gpus(3)}, PerUser: policy.PerUser{GPUsPerUser: gpus(2)}},
		{Name: "stills", Preemptible: job.PreemptNow, Turn: policy.Duration(time.Hour)},
		{Name: "edge", Nodes: []policy.Glob{"b*"}},
	}
}

// play runs a story, in which the cluster settles after each line. A line submits jobs ("FLAGS; FLAGS"),
// or begins with a verb: leave, end, after, ran, reserve, avoid, restart, is or why.
func (w *world) play(t *testing.T, story string) {
	t.Helper()
	w.rules.Queues = someQueues()
	for line := range strings.Lines(strings.TrimSpace(story)) {
		line = strings.TrimSpace(line)
		verb, rest, _ := strings.Cut(line, " ")
		words := strings.Fields(rest)
		switch verb {
		case "leave":
			for _, word := range words {
				w.leave(job.Number(must(strconv.Atoi(word))))
			}
		case "end":
			w.finish(must(job.ParseID(rest)))
		case "after":
			w.now = w.now.Add(must(job.ParseDuration(rest)))
		case "ran": // COUNT LENGTH FLAGS
			w.teach(must(strconv.Atoi(words[0])), must(job.ParseDuration(words[1])), strings.Join(words[2:], " "))
		case "restart":
			w.Reservations = nil
		case "reserve": // NODE GPUS FROM FOR [USER]
			if _, err := w.setAside(words); err != nil {
				t.Fatal(err)
			}
		case "avoid": // USER NODE
			w.Avoided = append(w.Avoided, plan.Avoidance{Owner: job.UID(words[0][0]), Node: inventory.NodeName(words[1]), Until: w.now.Add(time.Hour), Evidence: "jobs failed"})
		case "is":
			for claim := range strings.SplitSeq(rest, "; ") {
				number, want, _ := strings.Cut(claim, " ")
				if got := w.outcome(job.Number(must(strconv.Atoi(number)))); got != want {
					t.Fatalf("%s: job %s is %q", line, number, got)
				}
			}
		case "why":
			j := w.job(job.Number(must(strconv.Atoi(words[0]))))
			e := plan.Explain(w.Snapshot, w.rules, w.now, j, w.admit)
			got := fmt.Sprint(e.Reason.Code, ": ", e.Reason.Text, " ", e.Reason.BlockedBy, " ", e.Details)
			if listed := w.plan().Wait(j).Reason; !strings.Contains(got, strings.Join(words[1:], " ")) || listed.Text != e.Reason.Text {
				t.Fatalf("%s: got %s, and in a list %s", line, got, listed.Text)
			}
		default:
			w.submit(strings.Split(line, "; ")...)
		}
		w.settle()
	}
}

func (w *world) setAside(words []string) ([]job.ID, error) {
	s := job.SetAside{ID: job.SetAsideID(len(w.SetAsides) + 1), From: w.now.Add(must(job.ParseDuration(words[2]))), Users: words[4:]}
	s.To = s.From.Add(must(job.ParseDuration(words[3])))
	inTheWay, err := plan.SetAside(w.Snapshot, &w.rules, &s, job.Texts[inventory.NodeName](words[:1]), must(strconv.Atoi(words[1])), w.now)
	if err == nil {
		w.SetAsides = append(w.SetAsides, s)
	}
	return inTheWay, err
}

func TestStories(t *testing.T) {
	for name, story := range map[string][2]string{
		"one wide worker gives way to four narrow ones, and returns": {"n=8xT4", `
			-g 8 --yield now
			-g 2; -g 2; -g 2; -g 2
			is 1 stopping; 2 n:0,1 in 30s; 5 n:6,7 in 30s
			why 2 resources: preempts job 1 [1] [It starts as soon as
			leave 1
			is 2 n:0,1; 5 n:6,7
			end 2
			end 3
			end 4
			is 1 n:0,1,2,3,4,5,6,7 open
			end 5
			is 1 n:0,1,2,3,4,5,6,7`},
		"the victim that has done least goes, on whichever node": {"a=1xT4 b=1xT4", `
			-g 1 --yield now
			after 1h
			-g 1 --yield now
			-g 1
			is 1 a:0; 2 stopping`},
		"shards give way to a whole GPU, and a whole GPU to a shard": {"a=1xT4 b=1xT4", `
			-g 0.5 --on a --yield now; -g 0.25 --on a --yield now; -g 1 --yield now
			-g 1 --on a; -g 0.1 --on b
			is 1 stopping; 2 stopping; 3 stopping
			leave 1 2 3
			is 4 a:0; 5 b:0`},
		"a shard stops only as many shards as it must": {"n=1xT4", `
			-g 0.5 --yield now; -g 0.25 --yield now; -g 0.125 --yield now
			-g 0.3
			is 1 n:0; 2 stopping; 3 n:0`},
		"jobs are stopped for their CPUs and memory too": {"n=4xT4", `
			-g 1 -c 28 --yield now; -g 1 -c 1 --mem 200G --yield now; -g 1 -c 1 --yield now
			-g 1 -c 8 --mem 100G
			is 1 stopping; 2 stopping; 3 n:2`},
		"a job on two nodes pays once for a victim on two": {"a=1xT4 b=1xT4 c=1xT4", `
			-g 1 --nodes 2 --not-on b --yield now
			after 1m
			-g 1 --yield now
			-g 1 --nodes 2 --not-on b
			is 1 stopping; 2 b:0; 3 a:0 c:0 in 30s
			leave 1
			is 3 a:0 c:0`},
		"nothing is stopped for a job that still could not start": {"a=2xT4 b=2xT4", `
			-g 1 --on a -t 1h; -g 1 --on a --yield now; -g 2 --yield now
			-g 2 --nodes 2
			is 2 a:1; 3 b:0,1; 4 a:0,1 b:0,1 in 1h
			why 4 resources: needs 2 GPUs; a has 0 free [1]
			end 1
			is 2 stopping; 3 stopping`},
		"what victims free one by one goes to nobody else": {"n=2xT4", `
			-g 1 --yield now; -g 1 --yield now
			-g 2
			-g 1 -t 1s -q urgent
			leave 1
			is 1 n:1 open; 3 n:0,1 in 30s
			leave 2
			is 3 n:0,1`},
		"a claim outlasts a restart": {"n=1xT4", `
			-g 1 --yield now
			-g 1
			-g 1 -q urgent
			restart
			leave 1
			is 2 n:0`},
		"one claimant does not take what another's victims free": {"a=1xT4 b=3xT4", `
			-g 1 --on a --yield now; -g 1 --yield now; -g 1 --yield now
			after 1h
			-g 1 --on b -t 9h
			-g 1 --yield now -q high
			-g 1; -g 2
			is 1 stopping; 2 stopping; 3 stopping; 6 a:0 in 30s
			leave 2
			is 6 a:0 in 30s; 7 b:0,1 in 30s`},
		"a claimant starts elsewhere rather than wait for a slow victim": {"a=1xT4 b=1xT4", `
			-g 1 --yield now --grace 1h
			-g 1
			-g 1
			is 3 a:0 in 1h
			end 2
			is 3 b:0`},
		"a CPU job too large to keep anything does not lose its place to its victim": {"n=2xT4", `
			-g 1 -c 8 --yield now
			-c 14
			leave 1
			is 2 n; 1 n:0 open`},
		"preemptible jobs do not preempt each other, nor does --now": {"n=1xT4", `
			-g 1 --yield now
			-g 1 --yield now -q urgent; -g 1 --now
			is 1 n:0; 2 n:0 open`},
		"a job goes after those that it gives way to": {"n=1xT4", `
			-g 1 -t 1h
			-g 1 -t 1h --yield now -q urgent; -g 1 -t 1h
			is 3 n:0 in 1h; 2 n:0 in 2h
			why 2 It goes after the waiting jobs that it gives way to`},
		"a preemptible job fills reserved GPUs, unless it is slow to go or must run long": {"n=4xT4", `
			-g 1 -t 10m; -g 4 -t 1h
			-g 1 --yield now --grace 6m; -g 1 -q spot; -g 1 --yield now
			is 5 n:3; 2 n:0,1,2,3 in 10m; 3 n:1 in 1h10m; 4 n:2 in 1h10m
			end 1
			is 5 stopping
			leave 5
			is 2 n:0,1,2,3`},
		"min_run is waited out": {"n=1xT4", `
			-g 1 -q spot -t 2h
			after 5m
			-g 1; -g 1 --yield now
			is 1 n:0; 2 n:0 in 15m
			why 2 cannot be preempted for 15m more
			end 2
			why 3 for up to 1h55m more
			-g 1
			after 15m
			is 1 stopping`},
		"a queue preempts only those that it names": {"a=1xT4 b=1xT4", `
			-g 1; -g 1 -q low
			-g 1 -q urgent
			is 2 b:0
			-g 1 -q high --on b
			is 1 a:0; 2 stopping`},
		"a named queue gives way": {"n=1xT4", `
			-g 1 -q low
			-g 1 -q high
			leave 1
			is 2 n:0`},
		"a queue keeps to its nodes": {"a=1xT4 b=1xT4", `
			-g 1 -q edge; -g 1 -q edge
			is 1 b:0; 2 b:0 open`},
		"an array gives way between members": {"n=4xT4", `
			-g 2 --array 1-9 --yield between
			-g 4
			end 1_1
			is 1 1 running, 7 waiting, 1 failed
			why 1 reservation: would delay job 2
			end 1_2
			is 2 n:0,1,2,3
			end 2
			is 1 2 running, 5 waiting, 2 failed`},
		"an array that gives way between members fills nothing that would cost it one": {"n=2xT4", `
			-g 1 -t 1h; -g 2 -q high
			-g 1 --array 1-9 --yield between -q low
			is 3 9 waiting`},
		"a slow victim stays if the job could not end in time after it": {"n=2xT4", `
			-g 1 --yield now
			after 1h
			-g 1 --yield now --grace 1h
			reserve n 0 90m 1h
			-g 1 -t 1h
			is 1 stopping; 2 n:1`},
		"a job that a limit holds back reserves no GPUs": {"n=4xT4", `
			-g 2 -q capped -u ann; -g 1 -q capped -u ann; -g 2 -q capped -u bob; -g 2
			is 2 waits; 3 waits; 4 n:2,3
			why 2 limit: would pass the limit of 2 GPUs for the user ann in the queue capped, with 2 held or reserved [1] [It is next under
			why 3 limit of 3 GPUs for the queue capped`},
		"a later job cannot use up the limit under an earlier one's reservation": {"n=2xT4", `
			-g 1 -t 1h; -g 2 -q capped; -g 1 -t 1m -q capped
			is 2 n:0,1 in 1h; 3 waits`},
		"a job that a limit holds back preempts nothing": {"n=3xT4", `
			-g 2 -q capped; -g 1 --yield now
			-g 1 -q capped
			is 2 n:2`},
		"a throttle counts members": {"n=4xT4", `
			-g 1 --array 1-1000000%2; -g 2
			is 1 2 running, 999998 waiting; 2 n:2,3
			why 1 limit: may run only 2 members at once [1[1] 1[2]]
			end 1_2
			is 1 2 running, 999997 waiting, 1 failed`},
		"GPUs that are set aside go to their user, and to jobs that end in time or give way": {"n=4xT4", `
			reserve n 3 1h 2h ann
			-g 1 -u ann; -g 1; -g 1; -g 1 -t 1h; -g 1 --yield now
			is 1 n:0; 2 n:3; 3 n:2 in 3h; 4 n:1; 5 n:2
			after 1h
			-g 1 -u ann
			is 5 stopping`},
		"a reservation for after a set-aside does not keep its user out": {"n=1xT4", `
			reserve n 1 0 2h ann
			-g 1
			-g 1 -u ann
			is 2 n:0`},
		"nothing fills maintenance": {"n=1xT4", `
			reserve n 0 0 2h
			-g 1 --yield now -t 1h; -c 1 -t 1m
			is 1 n:0 in 2h; 2 n in 2h
			why 2 reservation: needs CPUs that are reserved for maintenance, for 2h more
			after 2h
			is 1 n:0`},
		"a user keeps off a node for a while, and others do not": {"a=2xT4 b=1xT4", `
			avoid ann a
			-g 1 -u ann; -g 1 -u ann; -g 1
			is 1 b:0; 2 b:0 open; 3 a:0
			why 2 keeps off a for 1h more, where jobs failed
			after 1h
			is 2 a:1`},
		"a job never keeps off its last node": {"a=2xT4 b=1xT4", `
			avoid ann a
			-g 2 -u ann
			is 1 a:0,1`},
	} {
		t.Run(name, func(t *testing.T) { newWorld(strings.Fields(story[0])...).play(t, story[1]) })
	}
}
