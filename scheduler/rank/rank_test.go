package rank_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func waiting(number int, user string, gpus int, waited time.Duration) *job.Job {
	j := &job.Job{ID: job.ID{Number: job.Number(number)}, State: job.Queued, SubmittedAt: noon.Add(-waited)}
	j.Owner = job.User{Name: user, UID: job.UID(user[0])}
	j.Request = job.Request{Queue: job.DefaultQueue, Nodes: 1, Time: time.Hour, GPUNeed: job.GPUNeed{GPUs: inventory.GPUs(gpus)}}
	return j
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-3*want }

func TestUseCountsSharesAndFadesByHalf(t *testing.T) {
	rules := policy.Default()
	j := waiting(1, "ann", 0, time.Minute)
	j.State, j.Attempts = job.Running, []job.Attempt{{AssignedAt: j.SubmittedAt, Parts: []job.Part{{Devices: []job.Device{{Share: inventory.WholeGPU / 4}}}}}}
	if use := rank.New(rank.Past{}, []*job.Job{j}, &rules, noon).Shares.Users[0].Use; !near(float64(use), 15) {
		t.Errorf("a minute of a quarter is %v", use)
	}
	past := rank.Uses{{User: "ann"}: rank.Use{}.Plus(j.Last(), noon, rules.Priority.HalfLife, rules.ModelWeights.Weigher())}
	if use := rank.New(rank.Past{Uses: past}, nil, &rules, noon.Add(14*job.Day)).Shares.Users[0].Use; !near(float64(use), 15.0/4) {
		t.Errorf("two half-lives later it is %v", use)
	}
}

func TestFairShareGoesByWeightAndAccount(t *testing.T) {
	rules, use := policy.Default(), rank.Use{Amount: 1e9, At: noon}
	rules.Users = []policy.User{{Party: policy.Party{Name: "ann", Share: 3}}}
	past, payer := rank.Uses{{User: "ann", Account: "lab"}: use, {User: "bob", Account: "lab"}: use}, rank.Payer{User: "ann", Account: "lab"}
	shares := rank.New(rank.Past{Uses: past}, nil, &rules, noon).Shares
	own := math.Exp2(-0.5 / 0.75)
	if ann, bob := shares.Factor(payer), shares.Factor(rank.Payer{User: "bob"}); !near(ann, own) || !near(bob, 0.25) {
		t.Error(ann, bob)
	}
	rules.Accounts = []policy.Account{{Party: policy.Party{Name: "lab"}}}
	if got := rank.New(rank.Past{Uses: past}, nil, &rules, noon).Shares.Factor(payer); !near(got, (own+0.5)/2) {
		t.Error(got)
	}
}

func TestTermsAddUp(t *testing.T) {
	for order, want := range map[policy.Order]string{
		policy.ByPriority: "[700 3000 10000 20 0 -3] 13717", policy.FIFO: "[0 0 0 0 0 -3] -3", policy.SmallFirst: "[700 0 0 0 0 -3] 697",
	} {
		rules, j := policy.Default(), waiting(1, "ann", 0, 12*time.Hour)
		rules.Order, rules.Priority.Size, rules.Queues = order, 40, []policy.Queue{{Name: job.DefaultQueue, Priority: 700}}
		j.Request.Shards, j.Place = 4, job.Place{Own: -8, Given: 4, Traded: 1}
		priority := rank.New(rank.Past{}, []*job.Job{j}, &rules, noon).Explain(j, []*job.Job{j})
		var points []job.Points
		for _, term := range priority.Terms {
			points = append(points, term.Points)
		}
		if got := fmt.Sprint(points, priority.Total); got != want {
			t.Errorf("%s: %s", order, got)
		}
	}
}

func TestALongLineupAgreesWithCompare(t *testing.T) {
	rules, chance := policy.Default(), rand.New(rand.NewPCG(1, 2))
	lineup, jobs := rank.NewLineup(rank.Past{Uses: rank.Uses{{User: "3"}: {Amount: 500, At: noon}}}, &rules, noon, 0), make([]*job.Job, 5000)
	for i := range jobs {
		jobs[i] = waiting(i+1, fmt.Sprint(chance.IntN(9)), 1, time.Duration(chance.IntN(300))*time.Second)
		jobs[i].Place.Given = []job.Points{0, 0, -3, job.MaxPoints}[chance.IntN(4)]
		lineup.Add(jobs[i], 0)
	}
	ranker, order := lineup.Close()
	for i := 1; i < len(order); i++ {
		if ranker.Compare(jobs[order[i-1]], jobs[order[i]]) >= 0 {
			t.Fatalf("out of order at %d", i)
		}
	}
	if !slices.Equal(order, ranker.Order(jobs)) {
		t.Error("Order differs")
	}
}
