package doctor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
)

// cards queries each card as a shim would. Adjacent cards with the same result share one finding.
func (c *checker) cards(node daemon.Node, driver *nvml.Child, cards []nvml.Card, trial *fence.Trial) {
	results := make([]result, len(cards))
	for i := range cards {
		results[i] = checkCard(driver, &cards[i], trial)
	}
	first := 0
	for last := range cards {
		if last+1 < len(cards) && results[last+1] == results[first] {
			continue
		}
		subject := fmt.Sprintf("%s:%d", node.Name, cards[first].Index)
		if last > first {
			subject += fmt.Sprint("-", cards[last].Index)
		}
		c.add(checkGPU, subject, results[first].status, results[first].text, results[first].remedy)
		first = last + 1
	}
}

type result struct {
	status       finding.Status
	text, remedy string
}

func checkCard(driver *nvml.Child, card *nvml.Card, trial *fence.Trial) result {
	const reset = "see `dmesg`; drain it, and reboot, or run `tessel down --shim`, `nvidia-smi -r` and `tessel up`"
	if card.Problem != "" {
		return result{finding.Failed, card.Problem, reset}
	}
	// Naming any slot has the driver say whether it can measure instances.
	partitioned, scope := card.MIG != nil && card.MIG.Enabled, nvml.Scope{Metered: true, PerProcess: true}
	if partitioned {
		scope.Slots = []int{0}
	}
	sample, err := driver.Sample(card.UUID, scope)
	if err != nil {
		return result{finding.Failed, err.Error(), reset}
	}
	switch {
	case sample.Recovery == nvml.RecoveryReboot:
		return result{finding.Failed, "the driver asks for a reboot of the machine", "reboot it when its jobs have ended; it takes no new ones until then"}
	case sample.Recovery == nvml.RecoveryReset || sample.Recovery == nvml.RecoveryDrainAndReset:
		return result{finding.Failed, "the driver says that it needs a reset", reset}
	case sample.Condition.Problem != "":
		problem, remedy, _ := strings.Cut(sample.Condition.Problem, "; ")
		return result{finding.Failed, problem, remedy}
	}
	v := result{status: finding.OK}
	var measured, unmeasured []string
	note := func(what string, can bool) {
		if can {
			measured = append(measured, what)
		} else {
			unmeasured = append(unmeasured, what)
		}
	}
	if partitioned {
		note("each instance's utilisation", sample.HasGPM)
		if !sample.HasGPM {
			v.remedy = "for the utilisation of instances, run dcgm-exporter and set dcgm_exporter"
		}
	} else {
		note("utilisation", sample.Card.SM != nil)
		note("each process's utilisation", sample.ByProcess != nil)
	}
	note("energy", sample.Energy != nil)
	note("power", sample.Watts != nil)
	parts := []string{string(card.Model)}
	if len(measured) > 0 {
		parts = append(parts, "measures "+strings.Join(measured, ", "))
	}
	if len(unmeasured) > 0 {
		parts = append(parts, "cannot measure "+strings.Join(unmeasured, ", "))
	}
	if sample.ByProcess == nil && !partitioned {
		parts = append(parts, "a shard has no figure for utilisation, since "+sample.NotByProcess)
	}
	switch {
	case partitioned:
		parts = append(parts, "an instance's memory limit is hard")
	case trial == nil:
		parts = append(parts, "whether a shard's memory can be capped shows only under a fence")
	default:
		capped := checkMemoryCap(driver, card, trial.Group)
		v.status, v.remedy, parts = capped.status, capped.remedy, append(parts, capped.text)
	}
	if card.MIG != nil && !partitioned {
		parts = append(parts, "MIG is off")
	}
	if sample.Condition.ExclusiveMode && !partitioned {
		parts = append(parts, "its compute mode is exclusive, so it takes no shards")
		v.status, v.remedy = finding.Warning, "for shards, run `nvidia-smi -c DEFAULT`, also wherever the mode is set at boot"
	}
	v.text = strings.Join(parts, "; ")
	return v
}

// checkMemoryCap sets a limit on an empty cgroup, and lifts it again. group is empty without cgroup v2.
func checkMemoryCap(driver *nvml.Child, card *nvml.Card, group string) result {
	const watched = "a shard's memory is watched, not capped"
	if group == "" {
		return result{finding.OK, watched, "a cap needs cgroup v2 and driver R615"}
	}
	switch err := driver.CapMemory(card.UUID, group, inventory.GiB); {
	case err == nil:
		_ = driver.CapMemory(card.UUID, group, 0) // At worst the driver keeps an entry for a group that is gone.
		return result{finding.OK, "a shard's memory is capped", ""}
	case errors.Is(err, nvml.ErrNoMemoryCaps):
		return result{finding.OK, watched, "a cap needs driver R615"}
	default:
		return result{finding.Warning, watched + ", since the driver refused: " + err.Error(),
			"from Linux 6.14 on, add +dmem to cgroup.subtree_control in each cgroup above Tessel's, or load the driver with NVreg_RegistryDwords=RmMemacctMode=1"}
	}
}
