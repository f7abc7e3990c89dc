package server

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

type fakeSource struct {
	nodes []link.NodeView
	// during, if set, runs in the middle of each scrape.
	during func()
}

func (s fakeSource) Nodes() []link.NodeView { return s.nodes }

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

func TestMetricsDescribeNodesAndGPUsAndNothingElse(t *testing.T) {
	busy := nodeWith("a", inventory.GPU{UUID: "g0", Model: "T4"}, inventory.GPU{UUID: "g1", Model: "T4", Problem: "it fell off the bus"})
	busy.Tenants = []link.Tenant{{GPU: "g0", Share: inventory.WholeGPU / 4}, {GPU: "g0", Share: inventory.WholeGPU / 2}}
	drained, away := nodeWith("b", inventory.GPU{UUID: "g2", Model: "L4"}), nodeWith("c")
	drained.Drains, away.Connected = []link.Drain{{Text: "a new fan"}}, false

	var series []string
	for line := range strings.Lines(scrape(metricsHandler(fakeSource{nodes: []link.NodeView{busy, drained, away}})).Body.String()) {
		line = strings.TrimSpace(line)
		isEmptyState := strings.HasPrefix(line, "tessel_jobs{") && strings.HasSuffix(line, " 0")
		if !strings.HasPrefix(line, "#") && !isEmptyState {
			series = append(series, line)
		}
	}
	if diff := cmp.Diff([]string{
		`tessel_gpu_allocated_ratio{model="L4",node="b",uuid="g2"} 0`,
		`tessel_gpu_allocated_ratio{model="T4",node="a",uuid="g0"} 0.75`,
		`tessel_gpu_allocated_ratio{model="T4",node="a",uuid="g1"} 0`,
		`tessel_gpu_in_service{model="L4",node="b",uuid="g2"} 0`,
		`tessel_gpu_in_service{model="T4",node="a",uuid="g0"} 1`,
		`tessel_gpu_in_service{model="T4",node="a",uuid="g1"} 0`,
		`tessel_jobs{state="queued"} 3`,
		`tessel_node_up{node="a"} 1`,
		`tessel_node_up{node="b"} 0`,
		`tessel_node_up{node="c"} 0`,
	}, series); diff != "" {
		t.Error(diff)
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
