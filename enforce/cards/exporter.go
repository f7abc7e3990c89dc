package cards

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/meter"
	"github.com/tessel-scheduler/tessel/inventory"
)

const (
	scrapeEvery = 2 * time.Second
	// exporterRefresh is how often dcgm-exporter reads the GPUs by default. Its page does not say when it last did.
	exporterRefresh = 30 * time.Second
)

// scrape is the exporter's last answer. Each figure on a page is a mean since the refresh before.
type scrape struct {
	meter.ExporterPage
	err error
	at  time.Time
	// The exporter refreshed this page at some time after refreshedAfter, and its figures cover no time before coversFrom.
	// Each is zero while that is not known.
	refreshedAfter, coversFrom time.Time
}

// followedBy works out how old a new answer's figures can be. s may be nil.
func (s *scrape) followedBy(next scrape) *scrape {
	if s != nil && s.err == nil && next.err == nil {
		next.refreshedAfter, next.coversFrom = s.refreshedAfter, s.coversFrom
		if next.Digest != s.Digest {
			next.refreshedAfter, next.coversFrom = s.at, s.refreshedAfter
		}
	}
	// A refresh need not change any figure.
	if limit := next.at.Add(-2 * exporterRefresh); next.coversFrom.Before(limit) {
		next.coversFrom = limit
	}
	return &next
}

// exported gives an instance's activity, or why there is none, for a job that has had it since some time.
func (m *Manager) exported(key meter.InstanceKey, since time.Time) (inventory.Activity, string) {
	last := m.scraped.Load()
	switch {
	case m.Exporter() == "":
		return inventory.Activity{}, "NVML has no utilisation for MIG on this card; run dcgm-exporter, and set dcgm_exporter for the node"
	case last == nil:
		return inventory.Activity{}, "dcgm-exporter had yet to answer"
	case last.err != nil:
		return inventory.Activity{}, fmt.Sprintf("dcgm-exporter gave no figures: %v; check dcgm_exporter for the node", last.err)
	case last.Instances[key].SM == nil:
		return inventory.Activity{}, "dcgm-exporter has no DCGM_FI_PROF_GR_ENGINE_ACTIVE for this instance; restart it, so that it sees new instances"
	case last.coversFrom.Before(since):
		return inventory.Activity{}, "dcgm-exporter had no sample yet of this job alone; a shorter --collect-interval gives short jobs one"
	}
	return last.Instances[key], ""
}

// scrapeExporter has its own goroutine, so that an exporter that does not answer delays no card's sampling.
func (m *Manager) scrapeExporter(ctx context.Context) {
	for ticks := time.Tick(quotaEvery); ctx.Err() == nil; <-ticks {
		if m.Exporter() == "" {
			time.Sleep(scrapeEvery)
			continue
		}
		if !slices.ContainsFunc(m.list(), func(c *card) bool { return len(c.currentState().Slots) > 0 && len(m.Tenants(c.uuid)) > 0 }) {
			m.scraped.Store(nil)
			continue
		}
		next := scrape{at: time.Now()}
		next.ExporterPage, next.err = FetchExporter(m.Exporter())
		m.scraped.Store(m.scraped.Load().followedBy(next))
		time.Sleep(scrapeEvery)
	}
}

// FetchExporter reads dcgm-exporter's metrics once. It goes through no proxy.
func FetchExporter(url string) (meter.ExporterPage, error) {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: scrapeEvery}
	response, err := client.Get(url)
	if err != nil {
		return meter.ExporterPage{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return meter.ExporterPage{}, fmt.Errorf("it answered %d", response.StatusCode)
	}
	return meter.ReadExporter(response.Body)
}
