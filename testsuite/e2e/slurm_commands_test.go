package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/replay"
)

// The transcript has what Slurm itself can be compared on. These cover the rest.

func startWithSlurmCommands(t *testing.T, nodes ...string) *cluster {
	return start(t, nodes...).withCommandsOf("--slurm")
}

// line runs shell text, and gives what it printed without the last line end.
func (c *cluster) line(text string) string {
	c.t.Helper()
	return strings.TrimSuffix(c.shell(text), "\n")
}

func (c *cluster) lineFails(status int, text string, parts ...string) {
	c.t.Helper()
	result := finish(c.program("bash", "-c", text))
	if result.status != status || result.stdout != "" {
		c.t.Errorf("%s: want status %d and no output, got %+v", text, status, result)
	}
	contains(c.t, result.said(), parts...)
}

func (c *cluster) prints(text, want string) {
	c.t.Helper()
	until(c.t, fmt.Sprintf("%s prints %q", text, want), func() bool { return c.line(text) == want })
}

func TestEveryCommandTakesAMembersOwnJobID(t *testing.T) {
	c := startWithSlurmCommands(t, "n=2xT4")
	equal(t, c.line("sbatch --parsable -a 9999998-9999999 -G 1 -o %j.out --wrap 'echo $SLURM_JOB_ID >id$SLURM_ARRAY_TASK_ID; echo hi; "+gate("end")+"'"), "1")
	first, second := c.await("id9999998"), c.await("id9999999")
	equal(t, sorted(first+"\n"+second), "2|3")
	c.await(first + ".out")
	c.crash("controller")
	c.up()
	c.reach("1_9999998", "running")
	c.reach("1_9999999", "running")
	equal(t, c.line("squeue -h -j "+first+" -o '%i %A %F %K'"), "1_9999998 "+first+" 1 9999998")
	contains(t, c.line("scontrol show job "+first), "JobId="+first+" ArrayJobId=1 ArrayTaskId=9999998")
	equal(t, c.line("srun --jobid "+first+" printenv SLURM_ARRAY_TASK_ID"), "9999998")
	equal(t, c.show(first).ID, "1[9999998]")
	equal(t, c.ok("logs", first), c.read(first+".out"))
	equal(t, c.ok("exec", first, "--", "printenv", "SLURM_JOB_ID"), first+"\n")
	equal(t, c.line("qstat -f "+first+" | head -1"), "Job Id: 1[9999998].tessel")
	c.line("scontrol update JobId=" + first + " TimeLimit=30; rm id9999998; scontrol requeue " + first)
	equal(t, c.await("id9999998"), first)
	after := c.line("sbatch --parsable -d afterany:" + second + " --wrap true")
	if must(strconv.Atoi(after)) <= 3 {
		t.Errorf("the number %s was given out twice", after)
	}
	c.line("scancel " + second)
	c.reach(after, "succeeded")
	c.open("end")
	c.reach(first, "succeeded")
	c.ok("down")
	c.up()
	equal(t, c.line("sacct -nXP -j "+first+","+second+" -o JobID,State,Timelimit | sort"), "1_9999998|COMPLETED|00:30:00\n1_9999999|CANCELLED|UNLIMITED")
}

func TestAJobHasSlurmsCommandsAheadOfAnyOthers(t *testing.T) {
	c := start(t, "n=1xT4")
	check(t, os.Mkdir(filepath.Join(c.work, "real"), 0o755))
	check(t, os.WriteFile(filepath.Join(c.work, "real/squeue"), []byte("#!/bin/sh\necho the real one\n"), 0o755))
	c.write(".bash_profile", "PATH="+c.work+"/real:/usr/bin:/bin\n")
	c.env = append(c.env, "HOME="+c.work, "PATH="+c.work+"/real:"+bin+":/usr/bin:/bin")
	for _, test := range []struct{ command, header, want string }{
		{"sbatch", "#!/bin/sh", "RUNNING"}, {"sbatch --export=NONE", "#!/bin/sh", "RUNNING"}, {"sbatch", "#!/bin/bash -l", "RUNNING"},
		{"submit", "#!/bin/bash -l\n#SBATCH -t 5", "RUNNING"}, {"qsub", "#!/bin/bash --login\n#SBATCH -t 5", "RUNNING"}, {"submit", "#!/bin/sh", "the real one"},
	} {
		c.write("job.sh", test.header+"\nsqueue -h -j $SLURM_JOB_ID -o %T >seen\n")
		c.line("rm -f seen; tessel " + test.command + " job.sh")
		equal(t, test.command+test.header+c.await("seen"), test.command+test.header+test.want)
	}
}

func TestAnUnreachableControllerIsNeverAnEmptyList(t *testing.T) {
	c := startWithSlurmCommands(t, "n=1xT4").withCommandsOf("--lsf")
	c.line("sbatch -H --wrap true")
	c.crash("controller")
	defer c.up()
	var waiting []func()
	for status, lines := range map[int][]string{
		1:   {"squeue -h", "squeue -j 1", "sacct -n", "sinfo", "scancel 1", "scancel --me", "scontrol show job", "sbatch --wrap true", "srun true", "salloc true", "sshare", "sacctmgr show user", "sreport cluster utilization"},
		255: {"bjobs", "bjobs -json -o jobid", "bkill 0", "bacct", "bsub true"},
	} {
		for _, line := range lines {
			client := c.begin(c.program(append([]string{filepath.Join(bin, "tessel")}, words(line)...)...))
			waiting = append(waiting, func() {
				client.exits(status, map[int]string{1: "Unable to contact slurm controller", 255: "Cannot connect to the batch system"}[status])
				equal(t, line+client.stdout.String(), line)
			})
		}
	}
	for _, wait := range waiting {
		wait()
	}
}

func TestFlagsThatWouldChangeTheResultAreRefusedByName(t *testing.T) {
	c := startWithSlurmCommands(t, "a=1xT4", "b=1xV100").withCommandsOf("--lsf")
	for _, flag := range words("--deadline=18:00 --reboot --tmp=1T --no-kill --uid=5 --bb=x --propagate=STACK") {
		name, _, _ := strings.Cut(flag, "=")
		c.lineFails(255, "sbatch "+flag+" --wrap true", name)
	}
	c.lineFails(1, "sbatch -G 1 -C nvlink --wrap true", "Invalid feature specification: -C nvlink")
	c.lineFails(1, "squeue --json", "--json is not supported")
	c.lineFails(1, "sacct -T", "-T (--truncate) is not supported")
	c.lineFails(1, "scancel -i 1", "-i (--interactive) is not supported")
	c.lineFails(1, "scontrol suspend 1", "invalid keyword: suspend")
	c.lineFails(1, "sacctmgr add user x", "tessel.toml")
	c.lineFails(255, "srun --multi-prog file", "--multi-prog")
	c.lineFails(255, "bjobs -sum", "-sum is not supported")
	equal(t, c.listed("--all"), "")
	equal(t, c.line("srun -Q -G 1 -C 'h100|v100' printenv SLURMD_NODENAME 2>&1"), "b")
}

func TestSlurmsCommandsKeepOtherUsersSecrets(t *testing.T) {
	needRoot(t)
	c := startWithSlurmCommands(t, "n=1xT4")
	c.write("secret.sh", "#!/bin/sh\n"+gate("end")+"\n")
	c.line("sbatch -J open -o secret.out secret.sh secret-argument")
	c.reach("1", "running")
	other := c.as(nobody)
	seen := other.line("squeue -o %all; scontrol -d show job 1; sacct -a -o all -P; tessel bjobs -u all -l")
	contains(t, seen, "open")
	if strings.Contains(seen, "secret") || strings.Contains(seen, c.work) {
		t.Error(seen)
	}
	other.lineFails(1, "scancel 1", "Access/permission denied")
	other.lineFails(1, "scontrol requeue 1", "Access/permission denied")
	other.lineFails(1, "scontrol update JobId=1 TimeLimit=1", "Access/permission denied")
	other.lineFails(1, "srun --jobid 1 true", "belongs to root")
	other.lineFails(1, "scontrol update NodeName=n State=DRAIN Reason=x", "operator")
	equal(t, other.line("scancel -n open; sacct -n"), "")
	equal(t, c.show("1").State, "running")
}

func TestAJobRequeuesItselfOnItsWarning(t *testing.T) {
	c := startWithSlurmCommands(t, "n=1xT4")
	c.write("job.sh", `#!/bin/bash
#SBATCH --signal=B:USR1@3599 -t 120
[ -n "$SLURM_RESTART_COUNT" ] && exit
trap 'scontrol requeue $SLURM_JOB_ID; echo $? >status; exit 1' USR1
trap '' TERM
echo >ready
while :; do sleep 0.05; done
`)
	c.line("sbatch job.sh; sbatch -d afterok:1 --wrap true")
	// A warning that finds no handler is not sent again, so it is made due only once the traps are set.
	c.await("ready")
	c.reach("1", "running")
	c.line("scontrol update JobId=1 TimeLimit=60")
	c.reach("2", "succeeded")
	equal(t, c.read("status"), "0\n")
	equal(t, len(c.show("1").Attempts), 2)
}

func TestAPreemptedJobIsPendingToSlurmsTools(t *testing.T) {
	c := prepare(t, "n=1xT4").withCommandsOf("--slurm")
	c.configure("[[queue]]\nname = 'spare'\npreemptible = true")
	c.start()
	c.line("sbatch -p spare -G 1 --wrap '" + gate("end") + "'")
	c.reach("1", "running")
	c.line("sbatch -G 1 --wrap '" + gate("go") + "'")
	c.reach("2", "running")
	equal(t, c.line("squeue -h -j 1 -o %T; sacct -nXP -j 1 -o State,End"), "PENDING\nPENDING|Unknown")
}

func TestSreportCountsAGPUWithShardsAsAllocated(t *testing.T) {
	c := prepare(t, "n=1xT4", "v=1xV100").withCommandsOf("--slurm")
	began := time.Now()
	c.start()
	c.line("sbatch -W -a 1-2 --gres=shard:t4:4 --wrap 'sleep 2'")
	seconds := func(model string) (allocated, idle, whole float64) {
		row := strings.Split(c.line("sreport -nP -t seconds -T gres/gpu:"+model+" cluster utilization start=now-1day end=now format=allocated,idle,reported"), "|")
		return must(strconv.ParseFloat(row[0], 64)), must(strconv.ParseFloat(row[1], 64)), must(strconv.ParseFloat(row[2], 64))
	}
	unused, _, _ := seconds("v100")
	allocated, idle, whole := seconds("t4")
	// Each figure is rounded to a second.
	if unused != 0 || allocated < 2 || allocated+idle > whole+1 || whole > time.Since(began).Seconds()+1 {
		t.Errorf("the T4 has %v s allocated and %v s idle of %v s; the V100 has %v s allocated", allocated, idle, whole, unused)
	}
}

func TestSrunAndSallocOnATerminal(t *testing.T) {
	c := startWithSlurmCommands(t, "a=1xT4", "b=1xT4")
	shell := c.onTerminal(c.command(words("salloc -N 2 --gres=gpu:1")...))
	shell.shows("Granted job allocation 1")
	shell.send("srun printenv SLURMD_NODENAME | sort | paste -sd+\n")
	shell.shows("a+b")
	waiting := c.begin(c.command(words("srun -G 1 true")...))
	waiting.shows("srun: job 2 queued and waiting for resources")
	waiting.signal(syscall.SIGINT)
	c.reach("2", "cancelled")
	next := c.onTerminal(c.command(words("srun -G 1 --pty bash")...))
	next.shows("job 3 queued")
	shell.send("exit 3\n")
	shell.exits(3, "Relinquishing job allocation 1")
	next.shows("job 3 has been allocated resources")
	next.send("echo $SLURM_JOB_ID-$SLURM_GPUS_ON_NODE; exit\n")
	next.exits(0, "3-1")
}

func TestTasksThatNoNodeHoldsAreSpread(t *testing.T) {
	c := start(t, "a=4xT4,cpus=8", "b=4xT4,cpus=8", "c=4xT4,cpus=8").withCommandsOf("--slurm")
	for flags, want := range map[string]string{
		"-n 8": "1 8 0", "-n 20 --mem-per-cpu=10": "3 7 0 70", "-G 6": "2 3", "-n 6 --gpus-per-task=2": "3 2 4", "-n 9 --gres=gpu:1 --mem=30": "2 5 1 30",
	} {
		show := "echo $SLURM_NNODES $SLURM_CPUS_ON_NODE $TESSEL_GPUS $SLURM_MEM_PER_NODE"
		if !strings.Contains(flags, "-n") {
			show = "echo $SLURM_NNODES $TESSEL_GPUS"
		}
		equal(t, c.line("sbatch -W -Q -o out "+flags+" --wrap '"+show+"'; grep -v ^tessel: out"), want)
	}
	equal(t, c.line("srun -Q -n 20 printenv SLURM_PROCID | sort -u | wc -l"), "20")
	c.lineFails(1, "sbatch -N1 -n 20 --wrap true", "20 CPUs")
}

func TestAJobsInputFile(t *testing.T) {
	c := startWithSlurmCommands(t, "n=1xT4").withCommandsOf("--lsf")
	c.write("in.4", "four\n")
	equal(t, c.line("sbatch -QW -a 4 -i in.%a -o one --wrap cat; bsub -K -J 'j[4]' -i in.%I -o two cat >/dev/null; cat one two"), "four\nfour")
	c.line("mkfifo pipe")
	for path, cause := range map[string]string{"missing": "no such file", "pipe": "not a plain file"} {
		contains(t, c.reach(c.line("sbatch --parsable -i "+path+" --wrap cat"), "failed").Reason.Text, "cannot open the input file", cause)
	}
}

func TestImportThenReplayFromSacct(t *testing.T) {
	c := startWithSlurmCommands(t, "n=2xT4")
	c.write("slurm.conf", "NodeName=n CPUs=16 Gres=gpu:t4:2\nPartitionName=gpu Nodes=n Default=YES MaxTime=60\nJobSubmitPlugins=lua\n")
	imported := c.run("import", "slurm", "slurm.conf")
	contains(t, imported.said(), "1 setting could not be translated", "slurm.conf:3: JobSubmitPlugins=lua")
	c.write("tessel.toml", imported.stdout)
	c.line("sbatch -W -a 1-3 -G 1 -J 'a|b' --wrap true; " + replay.SacctCommand + " >month")
	contains(t, c.ok(words("replay --nodes slurm.conf --jobs month --config tessel.toml")...), "Replayed 3 jobs on 1 node: 3 started", "RECORDED")
}

func TestJobGoesToTheFirstOfItsPartitionsThatAcceptsIt(t *testing.T) {
	c := prepare(t, "a=1xT4", "b=2xT4").withCommandsOf("--slurm")
	c.configure("[[queue]]\nname = 'short'\nmax_time = '1h'\nnodes = ['a']\n[[queue]]\nname = 'long'\nmax_time = '1d'\n")
	c.start()
	for flags, queue := range map[string]string{"-t 30": "short", "-t 120": "long", "-t 30 -G 2": "long"} {
		equal(t, c.show(c.line("sbatch --parsable -H -p absent,short,long --wrap true "+flags)).Queue, queue)
	}
	c.lineFails(1, "sbatch -p short,long -t 2-0 --wrap true", "In short: ", "In long: ")
	held := c.line("sbatch --parsable -H -p short -t 30 --wrap true")
	c.line("scontrol update JobId=" + held + " Partition=long,short")
	equal(t, c.show(held).Queue, "long")
}

func TestSqueueNamesTheKindOfLimitThatHoldsAJobBack(t *testing.T) {
	c := prepare(t, "n=2xT4").withCommandsOf("--slurm")
	c.configure("[[queue]]\nname = 'jobs'\njobs_per_user = 1\n[[queue]]\nname = 'cpus'\ncpus_per_user = 1\n")
	c.start()
	for queue, reason := range map[string]string{"jobs": "AssocMaxJobsLimit", "cpus": "AssocGrpCpuLimit"} {
		c.reach(c.submit("-c 1 -q "+queue, gate("end")), "running")
		c.prints("squeue -h -o %r -j "+c.submit("-c 1 -q "+queue, "true"), reason)
	}
}
