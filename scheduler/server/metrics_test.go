package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

type fakeSource struct {
	nodes []link.NodeView
	cards map[inventory.UUID]controller.CardStats
	// during, if set, runs in the middle of each scrape.
	during func()
}

func (s fakeSource) Nodes() []link.NodeView                               { return s.nodes }
func (s fakeSource) Cards() map[inventory.UUID]controller.CardStats       { return s.cards }
func (fakeSource) Groups() map[controller.JobGroup]*controller.GroupStats { return nil }
func (fakeSource) Budgets() []*budget.Standing                            { return nil }
func (fakeSource) LicensesNow() []policy.LicenseUse                       { return nil }
func (fakeSource) Stats() *controller.Stats                               { return controller.NewStats() }

func (s fakeSource) CountLive() map[job.State]int {
	if s.during != nil {
		s.during()
	}
	return map[job.State]int{job.Queued: 3}
}

func nodeWith(name inventory.NodeName, gpus ...inventory.GPU) link.NodeView {
	return link.NodeView{Node: link.Node{Name: name, Hardware: inventory.Hardware{GPUs: gpus}}, Connected: true}
}

func scrape(handler http.Handler) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response
}

func TestMetricsDescribeNodesAndGPUsAndLeaveOutWhatIsUnknown(t *testing.T) {
	busy := nodeWith("a", inventory.GPU{UUID: "g0", Model: "T4"}, inventory.GPU{UUID: "g1", Index: 1, Model: "T4", Problem: "it fell off the bus"})
	busy.Temperatures = inventory.Temperatures{"g0": 61}
	drained, away, reserved := nodeWith("b", inventory.GPU{UUID: "g2", Model: "L4"}), nodeWith("c"), nodeWith("d")
	drained.Drains, away.Connected, reserved.Maintenance = []link.Drain{{Text: "a new fan"}}, false, "a new driver"
	source := fakeSource{nodes: []link.NodeView{busy, drained, away, reserved}, cards: map[inventory.UUID]controller.CardStats{
		"g0": {
			Gauge:   link.Gauge{Recent: []int32{10, 80}, Watts: new(65.0)},
			Holders: map[controller.Holder]inventory.Share{{User: "ann"}: inventory.WholeGPU / 4, {User: "bob", Account: "lab"}: inventory.WholeGPU / 2},
		},
		"g2": {Gauge: link.Gauge{Recent: []int32{-1}}},
	}}
	page := scrape(metricsHandler(source)).Body.String()
	var series []string
	for line := range strings.Lines(page) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") && !strings.HasSuffix(line, " 0") && !strings.HasPrefix(line, "tessel_gpu_info") {
			series = append(series, line)
		}
	}
	if diff := cmp.Diff([]string{
		`tessel_gpu_allocated_ratio{model="T4",node="a",uuid="g0"} 0.75`,
		`tessel_gpu_faulty{model="T4",node="a",uuid="g1"} 1`,
		`tessel_gpu_held_ratio{account="",model="T4",node="a",user="ann",uuid="g0"} 0.25`,
		`tessel_gpu_held_ratio{account="lab",model="T4",node="a",user="bob",uuid="g0"} 0.5`,
		`tessel_gpu_in_service{model="T4",node="a",uuid="g0"} 1`,
		`tessel_gpu_power_watts{model="T4",node="a",uuid="g0"} 65`,
		`tessel_gpu_temperature_celsius{model="T4",node="a",uuid="g0"} 61`,
		`tessel_gpu_utilization_ratio{model="T4",node="a",uuid="g0"} 0.8`,
		`tessel_jobs{state="queued"} 3`,
		`tessel_node_maintenance{node="b"} 1`,
		`tessel_node_maintenance{node="d"} 1`,
		`tessel_node_state{node="a",state="up"} 1`,
		`tessel_node_state{node="b",state="drained"} 1`,
		`tessel_node_state{node="c",state="unknown"} 1`,
		`tessel_node_state{node="d",state="maintenance"} 1`,
		`tessel_node_up{node="a"} 1`,
	}, series); diff != "" {
		t.Error(diff)
	}
	if count := strings.Count(page, "\ntessel_gpu_utilization_ratio{"); count != 1 {
		t.Errorf("%d GPUs have a utilisation, and only one has a reading", count)
	}
}

func BenchmarkScrapeOf8000GPUs(b *testing.B) {
	source := fakeSource{cards: map[inventory.UUID]controller.CardStats{}}
	for i := range 1000 {
		n := nodeWith(inventory.NodeName(fmt.Sprint("node", i)))
		n.Temperatures = inventory.Temperatures{}
		for index := range 8 {
			uuid := inventory.UUID(fmt.Sprintf("GPU-%036d", 8*i+index))
			n.Hardware.GPUs, n.Temperatures[uuid] = append(n.Hardware.GPUs, inventory.GPU{UUID: uuid, Index: index, Model: "H100", Memory: 80 << 30}), 60
			source.cards[uuid] = controller.CardStats{
				Gauge:   link.Gauge{Recent: []int32{90}, Watts: new(500.0), Memory: new(inventory.Bytes(60 << 30))},
				Holders: map[controller.Holder]inventory.Share{{User: fmt.Sprint("user", i%200)}: inventory.WholeGPU},
			}
		}
		source.nodes = append(source.nodes, n)
	}
	handler := metricsHandler(source)
	for b.Loop() {
		b.ReportMetric(float64(scrape(handler).Body.Len())/1e6, "MB")
	}
}

func TestBadReportOfOneNodeHidesNoOtherMetrics(t *testing.T) {
	twice := inventory.GPU{UUID: "g0"}
	response := scrape(metricsHandler(fakeSource{nodes: []link.NodeView{nodeWith("a", twice, twice, inventory.GPU{UUID: "\xff"}), nodeWith("b")}}))
	if response.Code != http.StatusOK || !strings.Contains(response.Body.String(), `tessel_node_up{node="b"} 1`) {
		t.Errorf("got %d: %s", response.Code, response.Body)
	}
}

func TestScrapesBeyondTheLimitAreRefused(t *testing.T) {
	began, release := make(chan struct{}, maxScrapes+2), make(chan struct{})
	handler := metricsHandler(fakeSource{during: func() {
		began <- struct{}{}
		<-release
	}})
	var scrapes sync.WaitGroup
	for range maxScrapes {
		scrapes.Go(func() { scrape(handler) })
		<-began
	}
	if code := scrape(handler).Code; code != http.StatusServiceUnavailable {
		t.Errorf("a scrape over the limit got %d", code)
	}
	close(release)
	scrapes.Wait()
	if code := scrape(handler).Code; code != http.StatusOK {
		t.Errorf("a scrape after the others ended got %d", code)
	}
}
