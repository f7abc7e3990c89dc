package slurmout

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// AccountingState is as sacct shows it, where a job runs until it has ended.
func (j *Job) AccountingState() State {
	switch _, signal := j.Exit(); {
	case j.State == Completing:
		return Running
	case j.isBatchStep && (j.State == timedOut || j.State == failed && signal != 0):
		return cancelled
	}
	return j.State
}

func (j *Job) accountingExit() string {
	if _, signal := j.Exit(); !j.isAnyStep() && j.State != failed && signal != 0 {
		return "0:0"
	}
	return j.exitCode()
}

// records are those of its latest attempt, on its hosts or on its GPUs. A numbered step has none.
func (j *Job) records(ofGPUs bool) (records []usage.Record) {
	for _, record := range j.Usage {
		if last := j.attempt(); j.step == nil && last != nil && job.AttemptNumber(record.Attempt) == last.Number && (record.GPU != "") == ofGPUs {
			records = append(records, record)
		}
	}
	return records
}

func (j *Job) host() usage.Measured {
	if j.step != nil {
		return usage.Measured{CPU: j.step.CPUTime, Peak: j.step.Peak}
	}
	if records := j.records(false); records != nil {
		return records[0].Measured
	}
	return usage.Measured{}
}

func (j *Job) cpuTime() string {
	used := *cmp.Or(j.host().CPU, new(time.Duration))
	if used == 0 || used >= time.Hour {
		return clock(used)
	}
	return fmt.Sprintf("%s.%03d", clock(used)[len("00:"):], used.Milliseconds()%1000)
}

func (j *Job) peakMemory() string {
	if peak := j.host().Peak; peak != nil {
		return cmp.Or(j.Units, 'K').format(*peak)
	}
	return ""
}

// energy is that of its GPUs, in joules.
func (j *Job) energy() string {
	var total *usage.Joules
	for _, record := range j.records(true) {
		if record.Energy != nil {
			total = new(*cmp.Or(total, new(usage.Joules)) + *record.Energy)
		}
	}
	if total == nil {
		return ""
	}
	return fmt.Sprintf("%.0f", *total)
}

// use has the names that later versions of Slurm give to a step's GPU memory and utilisation.
func (j *Job) use() string {
	var items []string
	if cpu := j.host().CPU; cpu != nil {
		items = append(items, "cpu="+clock(*cpu))
	}
	var memory inventory.Bytes
	utilisation := math.NaN()
	for _, record := range j.records(true) {
		memory += *cmp.Or(record.Peak, new(inventory.Bytes))
		if percent := record.SM.Percent(); percent != nil && math.IsNaN(utilisation) {
			utilisation = *percent
		} else if percent != nil {
			utilisation += *percent
		}
	}
	if memory > 0 {
		items = append(items, "gres/gpumem="+cmp.Or(j.Units, 'M').format(memory))
	}
	if !math.IsNaN(utilisation) {
		items = append(items, fmt.Sprintf("gres/gpuutil=%.0f", utilisation))
	}
	if peak := j.peakMemory(); peak != "" {
		items = append(items, "mem="+peak)
	}
	return strings.Join(items, ",")
}

func ofJob(value func(*Job) string) func(*Job) string {
	return func(j *Job) string {
		if j.isAnyStep() {
			return ""
		}
		return value(j)
	}
}

func ofStep(value func(*Job) string) func(*Job) string {
	return func(j *Job) string {
		if j.isAnyStep() {
			return value(j)
		}
		return ""
	}
}

func accountField(title string, width int, value func(*Job) string) *jobField {
	return &jobField{Names: strings.ToLower(title), Title: title, Width: width, Value: value}
}

func needing(detail job.Detail, field *jobField) *jobField {
	field.Needs = detail
	return field
}

// AccountFields are those of sacct. Of two that a short name begins, the one that Slurm takes is first.
func AccountFields() fields.Table[*Job] {
	moment := func(of func(*Job) time.Time) func(*Job) string {
		return func(j *Job) string { return Moment(of(j), "Unknown") }
	}
	nodes, cpuSeconds := number((*Job).nodeCount), func(j *Job) time.Duration { return j.elapsed() * time.Duration(j.cpus()) }
	table := fields.Table[*Job]{
		accountField("JobID", -12, func(j *Job) string { return j.id() + j.stepSuffix() }),
		accountField("JobIDRaw", -12, func(j *Job) string { return j.rawID() + j.stepSuffix() }),
		accountField("JobName", 10, (*Job).name),
		accountField("Partition", 10, ofJob(func(j *Job) string { return string(j.Request.Queue) })),
		accountField("Account", 10, func(j *Job) string { return j.Request.Account }),
		accountField("User", 9, ofJob(func(j *Job) string { return j.Owner.Name })),
		accountField("UID", 6, ofJob(number(func(j *Job) job.UID { return j.Owner.UID }))),
		accountField("Group", 9, ofJob(func(j *Job) string { return j.groups.of(j.Owner.GID) })),
		accountField("GID", 6, ofJob(number(func(j *Job) job.GID { return j.Owner.GID }))),
		accountField("Cluster", 10, fields.Constant[*Job](job.Server)),
		accountField("QOS", 10, ofJob((*Job).qos)),
		accountField("Comment", 14, ofJob(func(j *Job) string { return j.Request.Comment })),
		accountField("Priority", 10, ofJob(number((*Job).priority))),
		accountField("State", 10, func(j *Job) string { return j.AccountingState().Long }),
		accountField("ExitCode", 8, (*Job).accountingExit),
		accountField("DerivedExitCode", 15, ofJob((*Job).derivedExit)),
		accountField("Reason", 22, ofJob((*Job).reason)),
		accountField("Restarts", 8, ofJob(number((*Job).restarts))),
		accountField("Submit", 19, moment(func(j *Job) time.Time { return j.SubmittedAt })),
		accountField("Eligible", 19, moment((*Job).eligible)),
		accountField("Start", 19, moment((*Job).Started)),
		accountField("End", 19, moment((*Job).Ended)),
		accountField("Elapsed", 10, func(j *Job) string { return clock(j.elapsed()) }),
		accountField("ElapsedRaw", 10, number(func(j *Job) int { return int(j.elapsed().Seconds()) })),
		accountField("Reserved", 10, ofJob(func(j *Job) string { return clock(j.waited()) })),
		accountField("Planned", 10, ofJob(func(j *Job) string { return clock(j.waited()) })),
		accountField("Suspended", 10, fields.Constant[*Job](clock(0))),
		accountField("Timelimit", 10, ofJob(func(j *Job) string { return limit(j.Request.Time, clock, "UNLIMITED") })),
		accountField("TimelimitRaw", 10, ofJob(func(j *Job) string {
			return limit(j.Request.Time, func(d time.Duration) string { return fmt.Sprint(math.Ceil(d.Minutes())) }, "UNLIMITED")
		})),
		accountField("AllocCPUS", 10, number((*Job).cpus)),
		accountField("NCPUS", 10, number((*Job).cpus)),
		accountField("ReqCPUS", 8, number(func(j *Job) int { return j.askedCPUsPerNode() * j.Request.Nodes })),
		accountField("CPUTime", 10, func(j *Job) string { return clock(cpuSeconds(j)) }),
		accountField("CPUTimeRAW", 10, number(func(j *Job) int { return int(cpuSeconds(j).Seconds()) })),
		accountField("NNodes", 8, nodes),
		accountField("ReqNodes", 8, nodes),
		accountField("AllocNodes", 10, number(func(j *Job) int { return len(j.Nodes()) })),
		accountField("NTasks", 8, ofStep(number((*Job).tasks))),
		accountField("NodeList", 15, func(j *Job) string { return cmp.Or(j.nodeList(), "None assigned") }),
		accountField("ReqMem", 10, ofJob(func(j *Job) string { return j.Units.format(j.askedTRES().memory) })),
		accountField("ReqTRES", 10, ofJob(func(j *Job) string { return j.askedTRES().formatSorted(j.Units) })),
		accountField("AllocTRES", 10, func(j *Job) string { return j.heldTRES().formatSorted(j.Units) }),
		needing(withUsage, accountField("TotalCPU", 10, (*Job).cpuTime)),
		needing(withUsage, accountField("AveCPU", 10, ofStep((*Job).cpuTime))),
		needing(withUsage, accountField("MaxRSS", 10, ofStep((*Job).peakMemory))),
		needing(withUsage, accountField("AveRSS", 10, ofStep((*Job).peakMemory))),
		needing(withUsage, accountField("ConsumedEnergy", 14, (*Job).energy)),
		needing(withUsage, accountField("ConsumedEnergyRaw", 17, (*Job).energy)),
		needing(withUsage, accountField("TRESUsageInAve", 14, ofStep((*Job).use))),
		needing(withUsage, accountField("TRESUsageInMax", 14, ofStep((*Job).use))),
		needing(withUsage, accountField("TRESUsageInTot", 14, ofStep((*Job).use))),
		needing(withFiles, accountField("WorkDir", 20, ofJob(func(j *Job) string { return string(j.Files.Folder) }))),
		needing(withFiles, accountField("StdOut", 20, ofJob(func(j *Job) string { return string(j.Files.Stdout) }))),
		needing(withFiles, accountField("StdErr", 20, ofJob(func(j *Job) string { return string(j.Files.Stderr) }))),
	}
	return append(table, emptyFields[*Job](unmeasured)...)
}

// unmeasured are the fields that stay empty, each with its width.
const unmeasured = `AdminComment:15 AssocID:7 AveCPUFreq:10 AveDiskRead:14 AveDiskWrite:14 AvePages:10 AveVMSize:10 Constraints:19 Container:19
	Flags:19 Layout:9 MaxDiskRead:12 MaxDiskReadNode:15 MaxDiskReadTask:15 MaxDiskWrite:12 MaxDiskWriteNode:16 MaxDiskWriteTask:16
	MaxPages:8 MaxPagesNode:12 MaxPagesTask:14 MaxRSSNode:10 MaxRSSTask:10 MaxVMSize:10 MaxVMSizeNode:14 MaxVMSizeTask:14 MinCPU:10
	MinCPUNode:10 MinCPUTask:10 ReqCPUFreq:10 ReqCPUFreqGov:13 ReqCPUFreqMax:13 ReqCPUFreqMin:13 Reservation:20 SubmitLine:20
	SystemComment:15 SystemCPU:10 UserCPU:10 TRESUsageInMin:14 TRESUsageOutAve:15 TRESUsageOutMax:15 TRESUsageOutTot:15 WCKey:10`

func emptyFields[T any](items string) (table fields.Table[T]) {
	for item := range strings.FieldsSeq(items) {
		title, digits, _ := strings.Cut(item, ":")
		width, _ := strconv.Atoi(digits)
		table = append(table, &fields.Field[T]{Names: strings.ToLower(title), Title: title, Width: width, Value: fields.Constant[T]("")})
	}
	return table
}
