package slurmout

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Record is the lines of KEY=VALUE words that `scontrol show` prints of one thing.
type Record []string

func (r *Record) add(format string, values ...any) {
	*r = append(*r, job.Printable(fmt.Sprintf(format, values...)))
}

// PrintRecords puts each on one line, or on several with an empty one after them.
func PrintRecords(to io.Writer, records []Record, oneLine bool) error {
	between, after := "\n   ", "\n\n"
	if oneLine {
		between, after = " ", "\n"
	}
	for _, record := range records {
		if _, err := io.WriteString(to, strings.Join(record, between)+after); err != nil {
			return err
		}
	}
	return nil
}

// Record describes a job.
func (j *Job) Record() (r Record) {
	request, array := &j.Request, ""
	if j.ID.Member || j.some != nil {
		array = fmt.Sprintf(" ArrayJobId=%d ArrayTaskId=%s", j.ID.Number, j.indices())
	}
	if request.Array.Throttle > 0 {
		array += fmt.Sprint(" ArrayTaskThrottle=", request.Array.Throttle)
	}
	r.add("JobId=%s%s JobName=%s", j.rawID(), array, request.Name)
	r.add("UserId=%s(%d) GroupId=%s(%d) MCS_label=N/A", j.Owner.Name, j.Owner.UID, j.groups.of(j.Owner.GID), j.Owner.GID)
	r.add("Priority=%d Nice=0 Account=%s QOS=%s", j.priority(), orNull(request.Account), j.qos())
	r.add("JobState=%s Reason=%s Dependency=%s", j.State.Long, j.reason(), j.dependency())
	r.add("Requeue=%s Restarts=%d BatchFlag=%s Reboot=0 ExitCode=%s", bit(!request.NoRerun), j.restarts(), bit(!request.Interactive), j.exitCode())
	r.add("RunTime=%s TimeLimit=%s TimeMin=N/A", clock(j.elapsed()), limit(request.Time, clock, "UNLIMITED"))
	r.add("SubmitTime=%s EligibleTime=%s", Moment(j.SubmittedAt, "Unknown"), Moment(j.eligible(), "Unknown"))
	r.add("StartTime=%s EndTime=%s Deadline=N/A", Moment(j.startOrExpected(), "Unknown"), Moment(j.endOrExpected(), "Unknown"))
	r.add("Partition=%s", request.Queue)
	r.add("ReqNodeList=%s ExcNodeList=%s", orNull(slurm.HostRanges(request.On)), orNull(slurm.HostRanges(request.NotOn)))
	r.add("NodeList=%s", j.nodeList())
	if j.parts() != nil {
		r.add("BatchHost=%s", j.firstNode())
	}
	r.add("NumNodes=%d NumCPUs=%d NumTasks=%d CPUs/Task=%d ReqB:S:C:T=0:0:*:*", request.Nodes, j.cpus(), j.tasksPerNode()*request.Nodes, j.cpusPerTask())
	r.add("TRES=%s", j.heldOrAskedTRES().format(j.Units))
	r.add("ReqTRES=%s", j.askedTRES().format(j.Units))
	r.add("AllocTRES=%s", orNull(j.heldTRES().format(j.Units)))
	r.add("MinCPUsNode=%d MinMemoryNode=%s MinTmpDiskNode=0", j.cpusPerTask(), j.Units.format(request.Memory))
	r.add("Features=(null) OverSubscribe=%s Contiguous=0 Licenses=%s", j.oversubscribe(), j.licenses())
	r.add("Command=%s", j.command())
	r.add("WorkDir=%s", orNull(string(j.Files.Folder)))
	if request.Comment != "" {
		r.add("Comment=%s", request.Comment)
	}
	if j.Files.Stdout != "" {
		r.add("StdErr=%s", j.path(j.Files.Stderr))
		r.add("StdIn=%s", j.input())
		r.add("StdOut=%s", j.path(j.Files.Stdout))
	}
	if request.Devices() > 0 {
		r.add("TresPerNode=%s", j.gresPerNode())
	}
	return r
}

// DetailedRecord also has the GPUs that a job has on each node.
func (j *Job) DetailedRecord() Record {
	r := j.Record()
	for _, part := range j.parts() {
		var indices []string
		for _, device := range part.Devices {
			indices = append(indices, fmt.Sprint(device.Index))
		}
		held := ""
		if len(indices) > 0 {
			held = fmt.Sprintf("%s(IDX:%s)", gres{"gpu", strings.ToLower(string(part.Devices[0].Model)), len(indices)}, indexRanges(indices))
		}
		r.add("Nodes=%s Mem=%d GRES=%s", part.Node, megabytes(part.Memory), held)
	}
	return r
}

// Record describes a node.
func (n Node) Record(partitions []*Partition) (r Record) {
	var names []string
	for _, p := range partitions {
		if p.Uses(n.Name) {
			names = append(names, string(p.Name))
		}
	}
	var all, used tres
	n.addTRES(&all, &used)
	r.add("NodeName=%s CoresPerSocket=%d", n.Name, n.cpus())
	r.add("CPUAlloc=%d CPUEfctv=%d CPUTot=%[2]d CPULoad=N/A", n.bookedCPUs(), n.cpus())
	r.add("AvailableFeatures=%s", n.features())
	r.add("ActiveFeatures=%s", n.features())
	r.add("Gres=%s", n.gres())
	r.add("GresUsed=%s", n.usedGres())
	r.add("NodeAddr=%s NodeHostName=%s Version=%s", cmp.Or(n.Address, string(n.Name)), n.Name, Version)
	r.add("RealMemory=%d AllocMem=%d FreeMem=N/A Sockets=1 Boards=1", megabytes(n.Hardware.Memory), megabytes(n.BookedMemory))
	r.add("State=%s ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A", strings.ToUpper(n.flags()))
	r.add("Partitions=%s", strings.Join(names, ","))
	r.add("CfgTRES=%s", all.format(0))
	r.add("AllocTRES=%s", used.format(0))
	if reason, _ := n.Reason(); reason != "" {
		r.add("Reason=%s", reason)
	}
	return r
}

// Record describes a partition. No value is empty or has a space, since tools split it into words.
func (p *Partition) Record() (r Record) {
	all := tres{nodes: len(p.Nodes)}
	for _, n := range p.Nodes {
		n.addTRES(&all, &tres{})
	}
	r.add("PartitionName=%s", p.Name)
	r.add("AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL")
	r.add("AllocNodes=ALL Default=%s QoS=N/A", map[bool]string{false: "NO", true: "YES"}[p.IsDefault])
	r.add("DefaultTime=%s DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO", limit(time.Duration(p.DefaultTime), clock, "NONE"))
	r.add("MaxNodes=UNLIMITED MaxTime=%s MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED", limit(time.Duration(p.MaxTime), clock, "UNLIMITED"))
	r.add("Nodes=%s", orNull(nodeList(p.Nodes)))
	r.add("PriorityJobFactor=1 PriorityTier=1 RootOnly=NO ReqResv=NO OverSubscribe=NO")
	r.add("OverTimeLimit=NONE PreemptMode=%s", p.preemptMode())
	r.add("State=UP TotalCPUs=%d TotalNodes=%d SelectTypeParameters=NONE", all.cpus, len(p.Nodes))
	r.add("JobDefaults=(null)")
	r.add("DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED")
	r.add("TRES=%s", orNull(all.format(0)))
	return r
}

// ReservationRecord describes what `tessel reserve` made.
func ReservationRecord(s *job.SetAside, now time.Time) (r Record) {
	var nodes []string
	for _, part := range s.Parts {
		nodes = append(nodes, string(part.Node))
	}
	state, flags := "ACTIVE", "SPEC_NODES"
	if s.From.After(now) {
		state = "INACTIVE"
	}
	if s.Maintenance() {
		flags = "MAINT," + flags
	}
	r.add("ReservationName=%d StartTime=%s EndTime=%s Duration=%s", s.ID, Moment(s.From, "Unknown"), Moment(s.To, "Unknown"), clock(s.To.Sub(s.From)))
	r.add("Nodes=%s NodeCnt=%d Flags=%s", slurm.HostRanges(nodes), len(nodes), flags)
	r.add("Users=%s Accounts=%s State=%s", orNull(strings.Join(s.Users, ",")), orNull(strings.Join(s.Accounts, ",")), state)
	return r
}
