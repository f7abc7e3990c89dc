package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// maxScrapes bounds the requests under way, since the page is open to anyone.
const maxScrapes = 4

// metricsHandler has a registry of its own, since the default one also describes the Go runtime and the process.
func metricsHandler(source metricsSource) http.Handler {
	registry := prometheus.NewRegistry()
	stats := source.Stats()
	registry.MustRegister(collector{source}, stats.PassTimes, stats.CommitTimes, stats.AlertFailures)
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
