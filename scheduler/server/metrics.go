package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// maxScrapes bounds the requests under way, since the page is open to anyone.
const maxScrapes = 4

// metricsSource is the part of the controller that the metrics describe.
type metricsSource interface {
	CountLive() map[job.State]int
	Nodes() []link.NodeView
}

// collector has no label that a user can choose, so its series are bounded by the hardware.
type collector struct {
	source                                   metricsSource
	jobs, nodeUp, gpuInService, gpuAllocated *prometheus.Desc
}

func newCollector(source metricsSource) *collector {
	gpuLabels := []string{"model", "node", "uuid"}
	return &collector{
		source:       source,
		jobs:         prometheus.NewDesc("tessel_jobs", "Jobs that have not ended.", []string{"state"}, nil),
		nodeUp:       prometheus.NewDesc("tessel_node_up", "Whether the node takes jobs.", []string{"node"}, nil),
		gpuInService: prometheus.NewDesc("tessel_gpu_in_service", "Whether the GPU takes jobs.", gpuLabels, nil),
		gpuAllocated: prometheus.NewDesc("tessel_gpu_allocated_ratio", "The share of the GPU that jobs hold.", gpuLabels, nil),
	}
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.jobs, c.nodeUp, c.gpuInService, c.gpuAllocated} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	counts := c.source.CountLive()
	for _, state := range job.States() {
		if !state.Ended() {
			out <- gauge(c.jobs, float64(counts[state]), string(state))
		}
	}
	for _, node := range c.source.Nodes() {
		up := node.Connected && node.Problem == "" && node.Drained("") == ""
		out <- gauge(c.nodeUp, oneIf(up), string(node.Name))
		for _, gpu := range node.Hardware.GPUs {
			allocated := 0.0
			for _, tenant := range node.Tenants {
				if tenant.GPU == gpu.UUID {
					allocated += tenant.Share.Float()
				}
			}
			labels := []string{string(gpu.Model), string(node.Name), string(gpu.UUID)}
			out <- gauge(c.gpuInService, oneIf(up && gpu.Problem == ""), labels...)
			out <- gauge(c.gpuAllocated, allocated, labels...)
		}
	}
}

// gauge does not panic on a bad label, since labels come from what nodes report.
func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// metricsHandler has a registry of its own, since the default one also describes the Go runtime and the process.
func metricsHandler(source metricsSource) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(newCollector(source))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		// One node's bad report must not hide the other nodes.
		ErrorHandling: promhttp.ContinueOnError,
		// Compressing would let anyone spend more of the controller's CPU time.
		DisableCompression: true,
	})
}

// serveMetrics listens until ctx ends.
func serveMetrics(ctx context.Context, address string, source metricsSource) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve metrics: %w; change listen under [metrics]", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metricsHandler(source))
	web := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, MaxHeaderBytes: 1 << 14}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	go web.Serve(listener) //nolint:errcheck // It ends only when it is closed.
	return nil
}
