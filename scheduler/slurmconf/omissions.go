package slurmconf

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Omission is a setting of Slurm's whose effect is lost or changed.
type Omission struct {
	// Place is a file and a line, or "" for what follows from several.
	Place   string
	Setting string
	Reason  string
}

func (o Omission) String() string {
	return job.Printable(strings.TrimPrefix(o.Place+": "+o.Setting+": "+o.Reason, ": "))
}

func (t *translator) omit(omission Omission) {
	if !slices.Contains(t.Untranslated[max(len(t.Untranslated)-100, 0):], omission) {
		t.Untranslated = append(t.Untranslated, omission)
	}
}

var secretKey = script.Regexp(`(?i)pass|key|token|JobCompLoc|JobCompParams`)

func (t *translator) omitSetting(s *setting, reason string) {
	shown := s.key + "=" + s.value
	if secretKey().MatchString(s.key) {
		shown = s.key
	}
	t.omit(Omission{Place: s.String(), Setting: shown, Reason: reason})
}

// Keys of Slurm's own machinery: its daemons, plugins and records, and what Tessel finds out by itself.
var unneededKey = script.Regexp(`(?i)^(ClusterName|Slurm(ctld|d)?(Host|Addr|Port|User|Debug|LogFile|PidFile|SpoolDir|Timeout|SyslogDebug|Parameters)|` +
	`(Control|Backup)(Machine|Addr|Controller)|Auth\w+|Cred\w+|CryptoType|Communication\w+|StateSaveLocation|Plugin\w+|Proctrack\w+|TaskPlugin\w*|` +
	`Select\w+|SwitchType|SchedulerType|FastSchedule|GresTypes|AccountingStor(age(Type|Host|BackupHost|Port|User|Pass|Loc|TRES|Parameters)|e\w+)|` +
	`JobAcctGather\w+|AcctGather\w+|DebugFlags|LogTimeFormat|SlurmSchedLog\w+|\w*Timeout|ReturnToService|TreeWidth|MinJobAge|MaxJobCount|` +
	`MaxArraySize|PriorityCalcPeriod|EnforcePartLimits|SrunPortRange|NodeAddr|NodeHostname|Port|AutoDetect|Cores|Links|TmpDisk|TmpFS)$`)

// Values that ask for what Tessel does anyway.
var idleSetting = script.Regexp(`(?i)^(\w+=(0|no|off|none|\w+/none|unlimited|infinite|)|State=(unknown|idle|up)|Allow\w+=all|AllocNodes=all|Qos=n/a)$`)

// reasons gives the nearest thing in Tessel. The first pattern that matches a key counts.
var reasons = []struct{ keys, reason string }{
	{`(Prolog|Epilog)`, "[hooks] can run it, but gives it TESSEL_* variables in place of SLURM_* ones; check the script before you add it"},
	{`\w+(Prolog|Epilog)|(Prolog|Epilog)\w+`, "Tessel has one prolog and one epilog, in [hooks], which run as root on the job's node"},
	{`(JobSubmit|CliFilter)Plugins`, "write the plugin's checks as [[rule]] tables"},
	{`AccountingStorageEnforce|\w*Qos|PriorityWeight(Assoc|TRES)`, "accounts, QOS and their limits are in Slurm's database; write them as [[account]], [[user]] and [[queue]] tables"},
	{`PreemptType|PreemptMode`, "only preemption between partitions is translated; give a queue `preempts`, or `preemptible = true`"},
	{`Def(Mem|Cpu)Per\w+|MaxMemPerCPU`, "a job has no limit on an amount that it does not ask for; a [[rule]] can set one"},
	{`GraceTime|KillWait`, "each job has its own, which --grace sets"},
	{`OverSubscribe|Shared|ExclusiveUser`, "jobs share a node unless they ask for --exclusive, and share a GPU only as shards"},
	{`Features?`, "Tessel has no features; jobs choose with --model and --on, and --constraint counts only where it names a GPU model"},
	{`Weight`, "Tessel chooses nodes by how well a job fits them"},
	{`State|DownNodes|Reason`, "take a node out of service with `tessel drain`"},
	{`Gres|Name|GresTypes`, "Tessel counts only GPUs and their shards"},
	{`Health\w+`, "Tessel checks its GPUs by itself; run other checks in the prolog"},
	{`PriorityDecayHalfLife|PriorityUsageResetPeriod|PriorityFlags|FairShareDampeningFactor`, "in Tessel, past use always fades, by half_life in [priority]"},
	{`SchedulerParameters`, "Tessel always backfills; [scheduler] has its settings"},
	{`Topology\w+`, "Tessel knows the links between a node's GPUs, but not the network's switches"},
	{`Suspend\w+|Resume\w+`, "Tessel does not power nodes off"},
}

func (t *translator) listTheRest() {
	patterns := make([]*regexp.Regexp, len(reasons))
	for i, known := range reasons {
		patterns[i] = regexp.MustCompile(`(?i)^(` + known.keys + `)$`)
	}
	for _, s := range slices.Concat(t.lines...) {
		switch {
		case s.handled:
		case unneededKey().MatchString(s.key):
			if !slices.ContainsFunc(t.Unneeded, s.is) {
				t.Unneeded = append(t.Unneeded, s.key)
			}
		case idleSetting().MatchString(s.key+"="+s.value) && !s.is("PriorityDecayHalfLife") && !s.is("JobRequeue"):
		default:
			reason := "Tessel has no such setting"
			if i := slices.IndexFunc(patterns, func(keys *regexp.Regexp) bool { return keys.MatchString(s.key) }); i >= 0 {
				reason = reasons[i].reason
			}
			t.omitSetting(s, reason)
		}
	}
}
