package slurmconf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func (t *translator) translatePartitions() {
	if len(t.partitions) == 0 {
		return
	}
	var site policy.Site
	var defaultQueue string
	members := make([]map[inventory.NodeName]bool, len(t.partitions))
	for i, partition := range t.partitions {
		named := partition.take("PartitionName")
		site.Queues = append(site.Queues, policy.Queue{Name: job.QueueName(named.value)})
		nodes, err := t.nodesOf(partition.take("Nodes"), true)
		t.err, members[i] = cmp.Or(t.err, err), nodes
		if isYes(partition.text("Default")) {
			defaultQueue = named.value
		}
		t.file.Queues = append(t.file.Queues, t.queueFor(partition, nodes))
		t.addRulesFor(partition, named.value, len(nodes))
	}
	site.Priority = policy.Default().Priority
	if fault := site.Check(); fault != nil {
		t.err = cmp.Or(t.err, t.partitions[fault.Position].peek("PartitionName").errorf(fault.Cause))
	}
	t.file.Rules = append(routingRules(defaultQueue), t.file.Rules...)
	t.translatePreemption(members)
}

// routingRules also close Tessel's own queue "default", which would be a way around every partition's limits.
func routingRules(defaultQueue string) []ruleTable {
	if defaultQueue == "" {
		return []ruleTable{{When: `job.queue in ["", "default"]`, Reject: "there is no default partition; name one with -p, or with --queue"}}
	}
	return []ruleTable{
		{When: `job.queue == ""`, Set: &ruleSetting{Queue: defaultQueue}},
		{When: `job.queue == "default"`, Set: &ruleSetting{Queue: defaultQueue}},
	}
}

func (t *translator) queueFor(partition settings, nodes map[inventory.NodeName]bool) queueTable {
	longest, usual := t.length(partition.take("MaxTime")), t.length(partition.take("DefaultTime"))
	if longest > 0 {
		usual = min(usual, longest)
	}
	queue := queueTable{Name: partition.text("PartitionName"), MaxTime: exactly(longest), DefaultTime: exactly(usual)}
	if len(nodes) < len(t.Nodes) {
		queue.Nodes = patternsFor(nodes)
	}
	for _, group := range listOrAll(partition.text("AllowGroups")) {
		queue.Users = append(queue.Users, "@"+group)
	}
	if isYes(partition.text("RootOnly")) {
		queue.Users = []string{"root"}
	}
	return queue
}

// listOrAll gives nil for ALL.
func listOrAll(list string) []string {
	if strings.EqualFold(list, "ALL") {
		return nil
	}
	return splitCommas(list)
}

func (t *translator) addRulesFor(partition settings, name string, nodeCount int) {
	inQueue := "job.queue == " + strconv.Quote(name)
	reject := func(when, cause string) {
		t.file.Rules = append(t.file.Rules, ruleTable{When: condition(strings.TrimSuffix(inQueue+" && "+when, " && ")), Reject: "the partition " + name + " " + cause})
	}
	if state := partition.text("State"); nodeCount == 0 || state != "" && !isYes(state) {
		reject("", "takes no jobs; use another")
	}
	if most := t.number(partition.take("MaxNodes")); most > 0 {
		reject(fmt.Sprint("job.nodes > ", most), "allows at most "+job.Count(int(most), "node"))
	}
	if least := t.number(partition.take("MinNodes")); least > 1 {
		reject(fmt.Sprint("job.nodes < ", least), "needs at least "+job.Count(int(least), "node"))
	}
	if most := t.number(partition.take("MaxCPUsPerNode")); most > 0 {
		reject(fmt.Sprint("job.cpus > ", most), "allows at most "+job.Count(int(most), "CPU")+" on each node")
	}
	inherited := slices.Concat(t.general, partition)
	if usual := t.number(inherited.take("DefMemPerNode")); usual > 0 {
		t.file.Rules = append(t.file.Rules, ruleTable{When: condition(inQueue + " && job.mem_gb == 0"), Set: &ruleSetting{Memory: mebibytes(usual)}})
	}
	if most := t.number(inherited.take("MaxMemPerNode")); most > 0 {
		reject("job.mem_gb > "+strconv.FormatFloat(float64(most)/1024, 'f', -1, 64), "allows at most "+mebibytes(most)+" of memory on each node")
	}
	allowed, denied := partition.take("AllowAccounts"), partition.take("DenyAccounts")
	if accounts := listOrAll(valueOf(allowed)); len(accounts) > 0 {
		reject("job.account not in "+exprList(accounts), "is for the accounts "+strings.Join(accounts, ", ")+"; name yours with --account")
		t.omitSetting(allowed, "a rule checks the account that a job names, but who belongs to each is in Slurm's database; add [[account]] tables with their users")
	} else if accounts := splitCommas(valueOf(denied)); len(accounts) > 0 {
		reject("job.account in "+exprList(accounts), "is closed to this account; use another")
	}
}

func exprList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// factorOf gives PriorityTier or PriorityJobFactor. The older key Priority sets both.
func (t *translator) factorOf(partition settings, key string) int64 {
	older := partition.take("Priority")
	if given := cmp.Or(partition.take(key), older); given != nil {
		return t.number(given)
	}
	return 1
}

// rankQueues puts each tier so far above the last that a job would have to wait for months to cross it.
func (t *translator) rankQueues(partitionWeight, largestWeight float64) {
	var tiers []int64
	var factors []float64
	for _, partition := range t.partitions {
		tiers, factors = append(tiers, t.factorOf(partition, "PriorityTier")), append(factors, float64(t.factorOf(partition, "PriorityJobFactor")))
	}
	levels := slices.Compact(slices.Sorted(slices.Values(tiers)))
	step := max(1_000_000, 20*largestWeight)
	for i := range t.partitions {
		points := step*float64(slices.Index(levels, tiers[i])) + partitionWeight*(factors[i]-slices.Min(factors))/max(slices.Max(factors), 1)
		t.file.Queues[i].Priority = job.Points(math.Round(min(points, float64(job.MaxPoints))))
	}
}

func (t *translator) translatePreemption(members []map[inventory.NodeName]bool) {
	switch kind := t.general.peek("PreemptType"); strings.TrimPrefix(strings.ToLower(valueOf(kind)), "preempt/") {
	case "", "none":
		t.general.take("PreemptType")
		return
	case "partition_prio":
		t.general.take("PreemptType")
	default:
		return
	}
	exempt := exactly(t.length(t.general.take("PreemptExemptTime")))
	for i, victim := range t.partitions {
		mode := slices.Concat(t.general, victim).take("PreemptMode")
		modes := splitCommas(strings.ToUpper(valueOf(mode)))
		switch {
		case slices.Contains(modes, "CANCEL"):
			t.omitSetting(mode, "a job that is preempted waits again, unless it has --no-requeue")
		case slices.Contains(modes, "SUSPEND") || slices.Equal(modes, []string{"GANG"}):
			t.omitSetting(mode, "Tessel suspends no job, so these jobs are not preempted")
			continue
		case !slices.Contains(modes, "REQUEUE"):
			continue
		}
		for k, other := range t.partitions {
			if t.factorOf(other, "PriorityTier") > t.factorOf(victim, "PriorityTier") && overlap(members[i], members[k]) {
				t.file.Queues[k].Preempts = append(t.file.Queues[k].Preempts, t.file.Queues[i].Name)
				t.file.Queues[i].MinRun = exempt
			}
		}
	}
}

func overlap(a, b map[inventory.NodeName]bool) bool {
	for name := range a {
		if b[name] {
			return true
		}
	}
	return false
}
