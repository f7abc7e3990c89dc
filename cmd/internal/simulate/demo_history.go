package simulate

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// history makes up the demo's past day, as a controller would have stored it. It is the same in each demo.
type history struct {
	controller.Batch
	random   *rand.Rand
	runs     *forecast.History
	readings []link.UsageSample
}

// storeHistory writes it into a new instance.
func storeHistory(ctx context.Context, in instance.Instance, nodes []daemon.Node, now time.Time) (err error) {
	h, began := &history{random: rand.New(rand.NewPCG(1, 2))}, now.Add(-job.Day) //nolint:gosec // It is only sample data.
	h.Uses = rank.Uses{}
	for _, node := range nodes {
		var cards []job.Device
		for index := range node.Simulated.GPUs {
			card := job.Device{Kind: job.KindGPU, GPU: node.Simulated.UUID(in.SimRoot(node.Name), index), Index: index, Model: node.Simulated.Model, Share: inventory.WholeGPU}
			card.Memory = demoMemory[card.Model]
			cards = append(cards, card)
			h.GPUStates = append(h.GPUStates, controller.GPUStateChange{At: began, Node: node.Name, GPU: card.GPU, Index: index, Model: card.Model, State: controller.Idle})
		}
		h.fill(node.Name, cards, began, now)
	}
	slices.SortFunc(h.Events, func(a, b *job.Event) int { return a.At.Compare(b.At) })
	h.Readings = []link.UsageSamples{{Spool: "history", List: h.readings}}

	database, err := store.Open(ctx, in.Database())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	saved, err := database.TakeOver(ctx, began)
	if err != nil {
		return err
	}
	h.Epoch = saved.Epoch
	return database.Commit(ctx, &h.Batch)
}

// fill gives each of a node's cards one job after another, with short gaps.
func (h *history) fill(node inventory.NodeName, cards []job.Device, from, to time.Time) {
	kinds := slices.DeleteFunc(samples(), func(s sample) bool {
		return s.state == job.Failed || !strings.HasPrefix(strings.ToLower(string(cards[0].Model)), s.request.Models[0])
	})
	free := slices.Repeat([]time.Time{from}, len(cards))
	for {
		s := kinds[h.random.IntN(len(kinds))]
		width := s.request.Devices()
		first := slices.Index(free, slices.MinFunc(free, time.Time.Compare)) / width * width
		began := slices.MaxFunc(free[first:first+width], time.Time.Compare).Add(time.Duration(1+h.random.IntN(12)) * time.Minute)
		ended := began.Add(time.Duration(float64(s.request.Time) * (0.6 + 0.2*h.random.Float64())))
		if ended.After(to) {
			if ended = to.Add(-time.Minute); ended.Sub(began) < s.request.Time/3 {
				return
			}
		}
		for i := range width {
			free[first+i] = ended
		}
		h.add(&s, job.Part{Node: node, CPUs: 4 * inventory.OneCPU, Devices: cards[first : first+width]}, began, ended)
	}
}

func (h *history) add(s *sample, part job.Part, began, ended time.Time) {
	reason := job.Reason{Code: job.ReasonExit, Text: "exited with status 0"}
	j := &job.Job{
		ID: job.ID{Number: job.Number(len(h.Jobs) + 1)}, State: job.Succeeded, Reason: reason, SubmittedAt: began.Add(-time.Minute), EndedAt: ended,
		Submission: job.Submission{Owner: job.User{UID: job.UID(os.Getuid()), Name: s.owner}, Request: s.request},
		Attempts:   []job.Attempt{{Number: 1, AssignedAt: began, StartedAt: began, Parts: []job.Part{part}, Exit: &job.Exit{At: ended, Code: new(job.ExitCode(0)), Reason: reason}}},
	}
	j.Request.Nodes, j.Request.Queue = 1, job.DefaultQueue
	h.Jobs, h.Spent = append(h.Jobs, j), append(h.Spent, budget.SpentBy(j, ended)...)
	h.Events = append(h.Events, &job.Event{Notice: job.Notice{At: began, Kind: job.EventAssigned, Job: j.ID, Node: part.Node, Text: part.Place()}},
		&job.Event{Notice: job.Notice{At: ended, Kind: job.EventEnded, Job: j.ID, Node: part.Node, Text: reason.Text}, Reason: reason})
	var learnt []forecast.Record
	h.runs, learnt = h.runs.Learn(j)
	h.Runs = append(h.Runs, learnt...)
	h.Uses[rank.PayerOf(j)] = h.Uses[rank.PayerOf(j)].Plus(j.Last(), ended, policy.Default().Priority.HalfLife, usage.Rates{}.Weigher())

	memory, _ := inventory.ParseBytes(s.memory) // The samples' own sizes are sound.
	for minute := range int(ended.Sub(began) / time.Minute) {
		// It warms up, and then dips as it saves.
		warmth := min(float64(minute+1)/5, 1)
		busy := float64(s.busy) / 100 * warmth * (1 - 0.1*h.random.Float64() - 0.5*math.Pow(math.Sin(float64(minute)/3), 20))
		for _, device := range part.Devices {
			r := link.UsageSample{
				Number: link.ReadingNumber(len(h.readings) + 1), Attempt: j.AttemptID(), GPU: device.GPU, End: began.Add(time.Duration(minute+1) * time.Minute),
				Length: time.Minute, Busy: usage.GPUSeconds(60 * busy), Sampled: 60,
			}
			r.SM.Add(&busy, time.Minute)
			r.Peak = new(inventory.Bytes(float64(memory) * warmth))
			h.readings = append(h.readings, r)
		}
	}
}
