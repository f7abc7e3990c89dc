package slurmout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

type jobField = fields.Field[*Job]

var (
	brief     = job.Detail{Brief: true}
	withFiles = job.Detail{Files: true}
	withUsage = job.Detail{Usage: true}
)

func number[T ~int | ~int32 | ~int64 | ~uint32](of func(*Job) T) func(*Job) string {
	return func(j *Job) string { return strconv.FormatInt(int64(of(j)), 10) }
}

// timeField sorts the times that are not known last.
func timeField(letter byte, names, title string, of func(*Job) time.Time) *jobField {
	return &jobField{Letter: letter, Names: names, Title: title, Value: func(j *Job) string { return Moment(of(j), "N/A") }, Key: func(j *Job) int64 {
		if of(j).IsZero() {
			return math.MaxInt64
		}
		return of(j).UnixMilli()
	}}
}

func (j *Job) limitKey() int64 { return cmp.Or(int64(j.Request.Time), math.MaxInt64) }

// IDKey keeps an array's members together.
func (j *Job) IDKey() int64 {
	if j.some != nil {
		return int64(j.ID.Number)<<31 | math.MaxInt32
	}
	return int64(j.ID.Number)<<31 | int64(j.ID.Index)
}

// priority is never 0 but for a job that is held, and never below it, as in Slurm.
func (j *Job) priority() job.Points {
	const base = 100_000
	if j.State == Pending && j.Reason.Code == job.ReasonHeld {
		return 0
	}
	return max(base+j.Priority, 1)
}

// QueueFields are those of squeue.
func QueueFields() fields.Table[*Job] {
	stateKey := func(j *Job) int64 { return int64(slices.Index(statesByShortName, j.State)) }
	table := fields.Table[*Job]{
		{Letter: 'i', Names: "jobarrayid", Title: "JOBID", Needs: brief, Value: (*Job).id, Key: (*Job).IDKey},
		{Letter: 'A', Names: "jobid", Title: "JOBID", Value: (*Job).rawID},
		{Letter: 'F', Names: "arrayjobid", Title: "ARRAY_JOB_ID", Needs: brief, Value: number(func(j *Job) job.Number { return j.ID.Number })},
		{Letter: 'K', Names: "arraytaskid", Title: "ARRAY_TASK_ID", Needs: brief, Value: (*Job).indices},
		{Letter: 'j', Names: "name", Title: "NAME", Needs: brief, Value: func(j *Job) string { return j.Request.Name }},
		{Letter: 'P', Names: "partition", Title: "PARTITION", Needs: brief, Value: func(j *Job) string { return string(j.Request.Queue) }},
		{Letter: 'u', Names: "username", Title: "USER", Needs: brief, Value: func(j *Job) string { return j.Owner.Name }},
		{Letter: 'U', Names: "userid", Title: "UID", Needs: brief, Value: number(func(j *Job) job.UID { return j.Owner.UID })},
		{Letter: 'g', Names: "groupname", Title: "GROUP", Needs: brief, Value: func(j *Job) string { return j.groups.of(j.Owner.GID) }},
		{Letter: 'G', Names: "groupid", Title: "GROUP", Needs: brief, Value: number(func(j *Job) job.GID { return j.Owner.GID })},
		{Letter: 't', Names: "statecompact", Title: "ST", Needs: brief, Value: func(j *Job) string { return j.State.Short }, Key: stateKey},
		{Letter: 'T', Names: "state", Title: "STATE", Needs: brief, Value: func(j *Job) string { return j.State.Long }},
		{Letter: 'r', Names: "reason", Title: "REASON", Needs: brief, Value: (*Job).reason},
		{Letter: 'R', Names: "reasonlist", Title: "NODELIST(REASON)", Needs: brief, Value: (*Job).nodesOrReason},
		{Letter: 'N', Names: "nodelist", Title: "NODELIST", Needs: brief, Value: (*Job).nodeList},
		{Letter: 'B', Names: "batchhost", Title: "EXEC_HOST", Needs: brief, Value: (*Job).firstNode},
		{Letter: 'D', Names: "numnodes maxnodes", Title: "NODES", Needs: brief, Value: number(func(j *Job) int { return j.Request.Nodes })},
		{Letter: 'M', Names: "timeused", Title: "TIME", Uncut: true, Needs: brief, Value: func(j *Job) string { return shortClock(j.elapsed()) }, Key: func(j *Job) int64 { return int64(j.elapsed()) }},
		{Letter: 'l', Names: "timelimit", Title: "TIME_LIMIT", Uncut: true, Needs: brief, Value: func(j *Job) string { return limit(j.Request.Time, shortClock, "UNLIMITED") }, Key: (*Job).limitKey},
		{Letter: 'L', Names: "timeleft", Title: "TIME_LEFT", Uncut: true, Needs: brief, Value: (*Job).timeLeft, Key: func(j *Job) int64 { return j.limitKey() - int64(j.elapsed()) }},
		timeField('V', "submittime", "SUBMIT_TIME", func(j *Job) time.Time { return j.SubmittedAt }),
		timeField('S', "starttime", "START_TIME", (*Job).startOrExpected),
		timeField('e', "endtime", "END_TIME", (*Job).endOrExpected),
		timeField(0, "eligibletime", "ELIGIBLE_TIME", (*Job).eligible),
		timeField(0, "accruetime", "ACCRUE_TIME", (*Job).eligible),
		{Names: "pendingtime", Title: "PENDING_TIME", Value: number(func(j *Job) int { return int(max(j.waited(), 0).Seconds()) })},
		{Letter: 'a', Names: "account", Title: "ACCOUNT", Value: func(j *Job) string { return orNull(j.Request.Account) }},
		{Letter: 'q', Names: "qos", Title: "QOS", Value: (*Job).qos},
		{Letter: 'W', Names: "licenses", Title: "LICENSES", Value: (*Job).licenses},
		{Letter: 'k', Names: "comment", Title: "COMMENT", Value: func(j *Job) string { return orNull(j.Request.Comment) }},
		{Letter: 'Q', Names: "prioritylong", Title: "PRIORITY", Value: number((*Job).priority)},
		{Letter: 'p', Names: "priority", Title: "PRIORITY", Value: func(j *Job) string { return fmt.Sprintf("%.14f", float64(j.priority())/math.MaxUint32) }, Key: func(j *Job) int64 { return int64(j.priority()) }},
		{Letter: 'C', Names: "numcpus maxcpus", Title: "CPUS", Value: number((*Job).cpus)},
		{Letter: 'c', Names: "mincpus", Title: "MIN_CPUS", Value: number((*Job).cpusPerTask)},
		{Names: "cpus-per-task", Title: "CPUS_PER_TASK", Value: number((*Job).cpusPerTask)},
		{Names: "numtasks", Title: "TASKS", Value: number(func(j *Job) int { return j.tasksPerNode() * j.Request.Nodes })},
		{Names: "ntpernode", Title: "NTASKS_PER_NODE", Value: number(func(j *Job) int { return j.Request.Origin.Slots })},
		{Letter: 'm', Names: "minmemory", Title: "MIN_MEMORY", Value: func(j *Job) string { return j.Units.format(j.Request.Memory) }, Key: func(j *Job) int64 { return int64(j.Request.Memory) }},
		{Letter: 'b', Names: "tres-per-node gres", Title: "TRES_PER_NODE", Value: (*Job).gresPerNode},
		{Names: "tres-alloc", Title: "TRES_ALLOC", Value: func(j *Job) string { return j.heldOrAskedTRES().format(j.Units) }},
		{Letter: 'E', Names: "dependency", Title: "DEPENDENCY", Value: (*Job).dependency},
		{Letter: 'n', Names: "reqnodes", Title: "REQ_NODES", Value: func(j *Job) string { return slurm.HostRanges(j.Request.On) }},
		{Letter: 'x', Names: "excnodes", Title: "EXC_NODES", Value: func(j *Job) string { return slurm.HostRanges(j.Request.NotOn) }},
		{Letter: 'h', Names: "oversubscribe", Title: "OVER_SUBSCRIBE", Value: (*Job).oversubscribe},
		{Names: "requeue", Title: "REQUEUE", Value: func(j *Job) string { return bit(!j.Request.NoRerun) }},
		{Names: "restartcnt", Title: "RESTART_COUNT", Value: number((*Job).restarts)},
		{Names: "batchflag", Title: "BATCH_FLAG", Value: func(j *Job) string { return bit(!j.Request.Interactive) }},
		{Names: "exit_code", Title: "EXIT_CODE", Value: number((*Job).waitStatus)},
		{Letter: 'o', Names: "command", Title: "COMMAND", Needs: withFiles, Value: (*Job).command},
		{Letter: 'Z', Names: "workdir", Title: "WORK_DIR", Needs: withFiles, Value: func(j *Job) string { return orNull(string(j.Files.Folder)) }},
		{Names: "stdout", Title: "STDOUT", Needs: withFiles, Value: func(j *Job) string { return j.path(j.Files.Stdout) }},
		{Names: "stdin", Title: "STDIN", Needs: withFiles, Value: (*Job).input},
		{Names: "stderr", Title: "STDERR", Needs: withFiles, Value: func(j *Job) string { return j.path(j.Files.Stderr) }},
	}
	return append(table, constantFields[*Job](queueConstants)...)
}

var statesByShortName = slices.SortedFunc(slices.Values(AllStates()), func(a, b State) int { return cmp.Compare(a.Short, b.Short) })

func (j *Job) oversubscribe() string {
	if j.Request.Exclusive {
		return "NO"
	}
	return "OK"
}

func (j *Job) waitStatus() int {
	status, signal := j.Exit()
	return status<<8 | signal
}

// queueConstants are the fields for what Tessel does not have, each with the value of a job that did not ask for it.
const queueConstants = `d mintmpdisk MIN_TMP_DISK 0; f feature FEATURES (null); v reservation RESERVATION (null); w wckey WCKEY (null);
	y nice NICE 0; z sct S:C:T *:*:*; H sockets SOCKETS_PER_NODE *; I cores CORES_PER_SOCKET *; J threads THREADS_PER_CORE *;
	O contiguous CONTIGUOUS 0; X corespec CORE_SPEC N/A; Y schednodes SCHEDNODES (null);
	- cluster CLUSTER tessel; - deadline DEADLINE N/A; - mintime TIME_MIN 0:00; - preempttime PREEMPT_TIME N/A;
	- admin_comment ADMIN_COMMENT (null); - system_comment SYSTEM_COMMENT (null); - derivedec DERIVED_EC 0; - network NETWORK (null);
	- tres-per-job TRES_PER_JOB N/A; - tres-per-task TRES_PER_TASK N/A; - tres-per-socket TRES_PER_SOCKET N/A;
	- cpus-per-tres CPUS_PER_TRES N/A; - mem-per-tres MEM_PER_TRES N/A; - hetjobid HET_JOB_ID N/A; - hetjoboffset HET_JOB_OFFSET N/A`

// constantFields reads items with semicolons between them. Each has a letter or a dash, a name, a title and a value.
func constantFields[T any](items string) (table fields.Table[T]) {
	for item := range strings.SplitSeq(items, ";") {
		words := strings.Fields(item)
		field := &fields.Field[T]{Names: words[1], Title: words[2], Value: fields.Constant[T](words[3]), Needs: brief}
		if words[0] != "-" {
			field.Letter = words[0][0]
		}
		table = append(table, field)
	}
	return table
}

func (j *Job) licenses() string { return cmp.Or(j.Request.LicenseList(), "(null)") }
