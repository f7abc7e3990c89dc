package server

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// metricsSource is the part of the controller that the metrics describe.
type metricsSource interface {
	CountLive() map[job.State]int
	Nodes() []link.NodeView
	Cards() map[inventory.UUID]controller.CardStats
	Groups() map[controller.JobGroup]*controller.GroupStats
	Budgets() []*budget.Standing
	LicensesNow() []policy.LicenseUse
	Stats() *controller.Stats
}

// collector has no label that a user can make up. Its series are bounded by the hardware and the configuration.
type collector struct{ source metricsSource }

// Describe lists nothing, which lets each family be declared where it is collected.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	scrape, nodes := families{out}, c.source.Nodes()
	scrape.nodes(nodes)
	scrape.gpus(nodes, c.source.Cards())
	scrape.jobs(c.source.CountLive(), c.source.Groups())
	scrape.budgets(c.source.Budgets())
	scrape.licenses(c.source.LicensesNow())
}

// families writes one scrape.
type families struct{ out chan<- prometheus.Metric }

// series writes one value of a family, with the values of its labels.
type series func(value float64, labels ...string)

func (f families) family(kind prometheus.ValueType, name, help string, labels []string) series {
	desc := prometheus.NewDesc("tessel_"+name, help, labels, nil)
	return func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil { // Labels come from what nodes report, so a bad one must not panic.
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		f.out <- metric
	}
}

func (f families) gauge(name, help string, labels ...string) series {
	return f.family(prometheus.GaugeValue, name, help, labels)
}

func (f families) counter(name, help string, labels ...string) series {
	return f.family(prometheus.CounterValue, name, help, labels)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (f families) nodes(nodes []link.NodeView) {
	up := f.gauge("node_up", "Whether the node takes jobs.", "node")
	inState := f.gauge("node_state", "Whether the node is in this state.", "node", "state")
	maintenance := f.gauge("node_maintenance", "Whether the node is drained or reserved for maintenance, whatever else holds.", "node")
	for i := range nodes {
		n := &nodes[i]
		up(oneIf(n.State() == link.NodeUp), string(n.Name))
		maintenance(oneIf(n.Maintenance != "" || n.Drained("") != ""), string(n.Name))
		for _, state := range link.NodeStates() {
			inState(oneIf(n.State() == state), string(n.Name), string(state))
		}
	}
}

// gpus leaves out a reading that is unknown.
func (f families) gpus(nodes []link.NodeView, cards map[inventory.UUID]controller.CardStats) {
	names := []string{"model", "node", "uuid"}
	var (
		info        = f.gauge("gpu_info", "Always 1. It gives the GPU's index.", "model", "node", "uuid", "index")
		inService   = f.gauge("gpu_in_service", "Whether the GPU takes jobs.", names...)
		faulty      = f.gauge("gpu_faulty", "Whether the GPU is out of service for a fault of its own.", names...)
		allocated   = f.gauge("gpu_allocated_ratio", "The share of the GPU that jobs hold.", names...)
		held        = f.gauge("gpu_held_ratio", "The share of the GPU that one user's jobs hold.", "model", "node", "uuid", "user", "account")
		utilization = f.gauge("gpu_utilization_ratio", "The part of the latest interval in which a kernel ran.", names...)
		memory      = f.gauge("gpu_memory_used_bytes", "The GPU's memory that is in use.", names...)
		capacity    = f.gauge("gpu_memory_bytes", "The GPU's memory that jobs can use.", names...)
		power       = f.gauge("gpu_power_watts", "The GPU's mean power over the latest interval.", names...)
		temperature = f.gauge("gpu_temperature_celsius", "The GPU's temperature.", names...)
		xids        = f.counter("gpu_errors_total", "The XID errors that the GPU has had.", names...)
	)
	for i := range nodes {
		n := &nodes[i]
		for _, gpu := range n.Hardware.GPUs {
			model, node, uuid, card := string(gpu.Model), string(n.Name), string(gpu.UUID), cards[gpu.UUID]
			info(1, model, node, uuid, strconv.Itoa(gpu.Index))
			inService(oneIf(n.State() == link.NodeUp && gpu.Problem == ""), model, node, uuid)
			faulty(oneIf(gpu.Fault() != ""), model, node, uuid)
			xids(float64(gpu.Errors.Total()), model, node, uuid)
			var all inventory.Share
			for holder, share := range card.Holders {
				all += share
				held(share.Float(), model, node, uuid, holder.User, holder.Account)
			}
			allocated(all.Float(), model, node, uuid)
			if percent, known := card.Percent(); known {
				utilization(float64(percent)/100, model, node, uuid)
			}
			if card.Memory != nil {
				memory(float64(*card.Memory), model, node, uuid)
			}
			if gpu.Memory > 0 {
				capacity(float64(gpu.Memory), model, node, uuid)
			}
			if card.Watts != nil {
				power(*card.Watts, model, node, uuid)
			}
			if degrees, known := n.Temperatures[gpu.UUID]; known {
				temperature(float64(degrees), model, node, uuid)
			}
		}
	}
}

func (f families) jobs(counts map[job.State]int, groups map[controller.JobGroup]*controller.GroupStats) {
	var (
		live    = f.gauge("jobs", "Jobs that have not ended.", "state")
		waiting = f.gauge("jobs_waiting", "Jobs that wait for resources, and not for a hold, another job or their time to begin.", "queue", "account")
		running = f.gauge("jobs_running", "Jobs that hold resources.", "queue", "account")
		oldest  = f.gauge("oldest_wait_seconds", "The longest that any of the waiting jobs has waited.", "queue", "account")
		gpuTime = f.counter("gpu_seconds_total", "The GPU time that jobs have held.", "queue", "account")
		ends    = f.counter("job_ends_total", "Attempts and jobs that have ended, by the code of the reason.", "queue", "account", "reason")
	)
	for _, state := range job.States() {
		if !state.Ended() {
			live(float64(counts[state]), string(state))
		}
	}
	for group, stats := range groups {
		queue := string(group.Queue)
		waiting(float64(stats.Waiting), queue, group.Account)
		running(float64(stats.Running), queue, group.Account)
		oldest(stats.OldestWait.Seconds(), queue, group.Account)
		gpuTime(float64(stats.GPUTime), queue, group.Account)
		for reason, count := range stats.Ends {
			ends(float64(count), queue, group.Account, string(reason))
		}
	}
}

func (f families) budgets(standings []*budget.Standing) {
	size := f.gauge("budget_gpu_seconds", "The weighted GPU time that may be spent in each period.", "user", "account")
	used := f.gauge("budget_used_gpu_seconds", "The weighted GPU time that has been spent in this period.", "user", "account")
	for _, s := range standings {
		size(float64(*s.GPUTime), s.User, s.Account)
		used(float64(s.Used), s.User, s.Account)
	}
}

func (f families) licenses(uses []policy.LicenseUse) {
	count := f.gauge("licenses", "How many of the license the cluster has.", "license")
	inUse := f.gauge("licenses_in_use", "How many of the license jobs hold.", "license")
	for _, l := range uses {
		count(float64(l.Count), string(l.Name))
		inUse(float64(l.InUse), string(l.Name))
	}
}
