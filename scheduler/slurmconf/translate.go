package slurmconf

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Translation is a cluster's settings in Tessel's terms.
type Translation struct {
	// Untranslated are the settings whose effect is lost or changed.
	Untranslated []Omission
	// Unneeded are the keys that only set up Slurm's own daemons and plugins.
	Unneeded []string

	file file
}

// translator keeps the first error, so that its steps read as a list.
type translator struct {
	*Cluster
	Translation
	err error
}

// Translate gives the settings that come nearest to Slurm's.
func (c *Cluster) Translate() (*Translation, error) {
	t := &translator{Cluster: c}
	t.translatePartitions()
	t.translatePriority()
	t.translateShards()
	t.translateLicenses()
	t.file.Scheduler.KeepCPUsPerGPU = t.number(c.general.take("DefCpuPerGPU"))
	t.file.Scheduler.KeepMemoryPerGPU = mebibytes(t.number(c.general.take("DefMemPerGPU")))
	t.listTheRest()
	return &t.Translation, t.err
}

func (t *translator) translateLicenses() {
	s := t.general.take("Licenses")
	if s == nil || s.value == "" {
		return
	}
	licenses, err := job.AppendList(nil, strings.ReplaceAll(s.value, "*", ":"), job.ParseLicense)
	if err != nil {
		t.err = cmp.Or(t.err, s.errorf(err))
	}
	for _, license := range licenses {
		t.file.Licenses = append(t.file.Licenses, licenseTable(license))
	}
}

// number gives 0 for a key that is not set.
func (t *translator) number(s *setting) int64 {
	if s == nil {
		return 0
	}
	value, err := s.number()
	t.err = cmp.Or(t.err, err)
	return value
}

// length gives 0 for a key that is not set, and for no limit.
func (t *translator) length(s *setting) time.Duration {
	if s == nil || strings.EqualFold(s.value, "NONE") {
		return 0
	}
	value, err := slurm.ParseTime(s.value)
	if err != nil {
		t.err = cmp.Or(t.err, s.errorf(err))
	}
	return value
}

func isYes(text string) bool {
	return slices.Contains([]string{"YES", "UP", "TRUE", "1"}, strings.ToUpper(text))
}

// translatePriority keeps Slurm's weights. They are scaled down only if one is over Tessel's limit.
func (t *translator) translatePriority() {
	weight := func(name string) float64 { return float64(t.number(t.general.take("PriorityWeight" + name))) }
	age, fairShare, size, partition := weight("Age"), weight("Fairshare"), weight("JobSize"), weight("Partition")
	maxAge := cmp.Or(t.length(t.general.take("PriorityMaxAge")), 7*job.Day)
	smallFirst := isYes(t.general.text("PriorityFavorSmall"))
	if halfLife := t.general.peek("PriorityDecayHalfLife"); t.length(halfLife) > 0 {
		t.file.Priority.HalfLife = exactly(t.length(t.general.take(halfLife.key)))
	}
	if strings.EqualFold(t.general.text("PriorityType"), "priority/basic") {
		// The order "fifo" would pass over the queues' tiers.
		t.file.Priority.FairShare, t.file.Priority.RunTime = new(job.Points(0)), new(job.Points(0))
		t.rankQueues(0, 0)
		return
	}
	largest := max(age, fairShare, size, partition)
	scale := min(1, mostWeight/max(largest, 1))
	t.rankQueues(partition*scale, largest*scale)
	if largest == 0 {
		return
	}
	points := func(value float64) *job.Points { return new(job.Points(math.Round(value * scale))) }
	// Age is what bounds a wait in Tessel, so it is never 0.
	t.file.Priority.Age = new(max(1, *points(cmp.Or(age, largest) * float64(job.Day) / float64(max(maxAge, time.Hour)))))
	t.file.Priority.FairShare, t.file.Priority.RunTime = points(fairShare), points(largest)
	gpus := 0
	for _, node := range t.Nodes {
		gpus += len(node.GPUModels)
	}
	if smallFirst {
		size = -size
	}
	if size != 0 {
		t.file.Priority.Size = points(size / float64(max(gpus, 1)))
	}
}

// mostWeight leaves room for many tiers within job.MaxPoints.
const mostWeight = 1_000_000

func (t *translator) translateShards() {
	byCount := map[int]map[inventory.NodeName]bool{}
	for _, node := range t.Nodes {
		if node.shards == 0 || len(node.GPUModels) == 0 {
			continue
		}
		asked := max(node.shards/len(node.GPUModels), 1)
		count := min(asked, 1000)
		for new(policy.Shards).UnmarshalTOML(int64(count)) != nil {
			count--
		}
		if byCount[count] == nil {
			byCount[count] = map[inventory.NodeName]bool{}
		}
		byCount[count][node.Name] = true
		if count != asked {
			t.omit(Omission{Setting: fmt.Sprint(asked, " shards for each GPU"), Reason: fmt.Sprint("a GPU cannot be cut into exactly that many, so it has ", count)})
		}
	}
	for _, count := range slices.Sorted(maps.Keys(byCount)) {
		for _, pattern := range patternsFor(byCount[count]) {
			t.file.Nodes = append(t.file.Nodes, nodeTable{Name: pattern, ShardsPerGPU: count})
		}
	}
}

// patternsFor gives patterns that match exactly these names, such as gpu0[1-9] and gpu1[0-6].
func patternsFor(nodes map[inventory.NodeName]bool) (patterns []string) {
	names := job.Texts[string](slices.SortedFunc(maps.Keys(nodes), slurm.CompareHosts))
	for len(names) > 0 {
		stem, first := names[0][:len(names[0])-1], names[0][len(names[0])-1]
		count := 1
		for first >= '0' && first+byte(count) <= '9' && count < len(names) && names[count] == stem+string(rune(first+byte(count))) {
			count++
		}
		if count == 1 {
			patterns = append(patterns, names[0])
		} else {
			patterns = append(patterns, fmt.Sprintf("%s[%c-%c]", stem, first, first+byte(count-1)))
		}
		names = names[count:]
	}
	return patterns
}
