package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// These make the calls that each tool's source makes to Slurm, and read the answers as it does. The tools themselves are not run.

// startWithTwoJobs has job 1 running, and the array 2 waiting for its GPU.
func startWithTwoJobs(t *testing.T) *cluster {
	c := prepare(t, "n=1xT4").withCommandsOf("--slurm")
	c.configure("[[account]]\nname = 'lab'\n[[queue]]\nname = 'gpu'")
	c.start()
	c.line("sbatch -J one -G 1 -t 90 --mem=2G --wrap '" + gate("end") + "'; sbatch -J many -a 0-1 -G 1 --wrap true")
	c.reach("1", "running")
	c.prints("squeue -h -j 2 -o %r", "Resources")
	return c
}

func TestNextflowCallsSlurm(t *testing.T) {
	c := startWithTwoJobs(t)
	c.write(".command.run", "#!/bin/bash\n#SBATCH -J nf-task_(1)\n#SBATCH -o "+c.work+"/.command.log\n#SBATCH --no-requeue\n#SBATCH --signal B:USR2@30\n"+
		"#SBATCH -c 2\n#SBATCH -t 01:00:00\n#SBATCH --mem 100M\n#SBATCH -p gpu\n#SBATCH -A lab\ntrue\n")
	equal(t, c.line("sbatch .command.run 2>&1"), "Submitted batch job 3")
	c.prints("squeue --noheader -o '%i %t' -t all -p gpu -u $(id -un)", "3 CD")
	c.line("scancel 2_0")
	equal(t, sorted(c.line("squeue --noheader -o '%i %t' -t all --only-job-state")), "1 R|2_0 CA|2_[1] PD|3 CD")
}

func TestSnakemakesPluginCallsSlurm(t *testing.T) {
	c := startWithTwoJobs(t)
	contains(t, c.line("sinfo -o %P"), "default*\n")
	contains(t, c.line("scontrol show config"), "MinJobAge", "MaxArraySize")
	equal(t, strings.TrimSpace(c.line("sacctmgr -n -s list user $(id -un) format=account%256")), "lab")
	equal(t, words(c.line("sshare -U --format Account%256 --noheader"))[0], "lab")
	equal(t, c.line("sbatch --parsable --job-name 7c1f --output logs/%j.log --export=ALL --comment rule_a -D $PWD -A lab -p gpu -t 5 --mem 1000 --ntasks=1 --cpus-per-task=1 "+
		"--wrap='srun -n1 --cpu-bind=q --cpus-per-task 1 false' 2>&1"), "3")
	c.prints("sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --starttime $(date -d -2days +%FT%H:00) --endtime now --name 7c1f", "3|FAILED")
	equal(t, c.line("squeue '--format=%i|%T' --states=all --noheader --name 7c1f"), "3|FAILED")
	equal(t, strings.TrimSpace(c.line("sacct -j 3 -n -X -o nodelist%-256")), "n")
	report := c.line("sacct --name=7c1f --parsable2 --noheader --format=JobID,JobName,Comment,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem")
	if !regexp.MustCompile(`^3\|7c1f\|rule_a\|00:00:\d\d\|00:\d\d[.:]\d+\|1\|1\|\|1000M\n3.batch\|`).MatchString(report) {
		t.Error(report)
	}
}

func TestPSIJCallsSlurm(t *testing.T) {
	c := startWithTwoJobs(t)
	c.write("job", "#!/bin/bash\n#SBATCH --job-name=\"a job\"\n#SBATCH --chdir=\""+c.work+"\"\n#SBATCH --mem=102400K\n#SBATCH --time=1-0:5:0\n#SBATCH --export=NONE\nscontrol show hostnames >hosts\n")
	equal(t, c.line("sbatch job 2>&1"), "Submitted batch job 3")
	equal(t, c.await("hosts"), "n")
	c.reach("3", "succeeded")
	equal(t, sorted(c.line("squeue -O JobArrayID,StateCompact,Reason -t all --me | tail -n +2 | tr -s ' ' ,")), "1,R,None,|2_[0-1],PD,Resources,|3,CD,None,")
	equal(t, sorted(c.line("scancel -Q 3; squeue --me -o %i -h -r -t all")), "1|2_0|2_1|3")
}

func TestOpenOnDemandCallsSlurm(t *testing.T) {
	c := startWithTwoJobs(t)
	c.write("input", "")
	equal(t, c.line("printf '#!/bin/sh\\ntrue' | sbatch --parsable --export NONE -H -D $PWD -J desk -i input -o o -e e -p gpu -A lab -t 01:00:00 -n 1 --qos normal "+
		"--gpus-per-node 1 --begin 2020-01-01T00:00:00 --priority 1 --requeue --mail-type BEGIN -d afterany:1"), "3")
	names := words(`JobID JobArrayID StateCompact Name UserName Account Partition NumCPUs NumNodes NodeList SchedNodes TimeUsed TimeLimit SubmitTime StartTime
		tres-alloc tres-per-node BatchHost MinCpus MinTmpDisk EndTime Dependency Feature ArrayJobID GroupName GroupID OverSubscribe Sockets Cores Threads Comment
		ArrayTaskID TimeLeft MinMemory ReqNodes Command Contiguous QOS PriorityLong Reason State UserID Reservation WCKey Licenses ExcNodes CoreSpec Nice SCT WorkDir`)
	rows := strings.Split(c.line("squeue --all --states=all --noconvert -O '"+strings.Join(names, ":\x1f,")+":\x1f,' -j 1"), "\n")
	for _, row := range rows {
		equal(t, strings.Count(row, "\x1f"), len(names))
	}
	contains(t, rows[1], "1\x1f1\x1fR\x1fone\x1f", "\x1f1:30:00\x1f", "mem=2048M")
	contains(t, c.line("sacct -P --delimiter $'\\x1f' -n --units G --allocations -j 1 -o User,Group,JobId,JobName,Elapsed,ReqMem,AllocCPUS,ReqCPUS,Timelimit,State,"+
		"TotalCPU,MaxRSS,Partition,Submit,Start,End,ReqTRES"), "\x1f2G\x1f", "\x1f01:30:00\x1fRUNNING\x1f")
	equal(t, len(strings.Split(c.line("sinfo '-aho %F/%C'"), "/")), 8)
	equal(t, strings.Join(words(c.line("sinfo -ahNO nodehost:100,gres:512,gresused:512,statelong | uniq")), " "), "n gpu:t4:1 gpu:t4:1(IDX:0) mixed")
	equal(t, c.line("sacctmgr -nP show users withassoc format=account,qos where user=$(id -un) cluster=tessel"), "lab|normal")
	for _, word := range words(c.line("scontrol show part -o")) {
		if key, value, _ := strings.Cut(word, "="); key == "" || value == "" {
			t.Errorf("%q is not Key=Value", word)
		}
	}
	equal(t, c.line("scontrol release 3; scontrol hold 3; squeue -h -j 3 -o %r; scancel 3"), "JobHeldUser")
}

func TestBatchspawnerCallsSlurm(t *testing.T) {
	c := startWithSlurmCommands(t, "n=1xT4")
	c.write("job", "#!/bin/bash\n#SBATCH --output=hub_%j.log\n#SBATCH --job-name=spawner-jupyterhub\n#SBATCH --chdir="+c.work+"\n#SBATCH --export=PATH,TOKEN\n"+
		"#SBATCH --get-user-env=L\nset -euo pipefail\ntrap 'echo SIGTERM received' TERM\nsrun sh -c 'echo $TOKEN >token; "+gate("end")+"'\n")
	equal(t, c.line("TOKEN=abc sbatch --parsable <job"), "1")
	equal(t, c.await("token"), "abc")
	equal(t, c.line("squeue -h -j 1 -o '%T %B'; scancel 1"), "RUNNING n")
	c.prints("squeue -h -j 1 -o '%T %B'", "")
}

func TestTurmCallsSlurm(t *testing.T) {
	c := startWithTwoJobs(t)
	names := words("jobid name state username timeused timelimit StartTime tres-alloc partition nodelist stdout stderr command statecompact reason ArrayJobID ArrayTaskID NodeList WorkDir")
	rows := strings.Split(c.line("scontrol update JobId=1 TimeLimit=2:00:00; squeue --array --noheader --Format '"+strings.Join(names, ":###turm###,")+":###turm###' | sort"), "\n")
	equal(t, len(rows), 3)
	cells := strings.Split(rows[0], "###turm###")
	equal(t, len(cells), len(names)+1)
	equal(t, strings.Join([]string{cells[1], cells[5], cells[10], cells[14], cells[16], cells[18]}, " "), "one 2:00:00 "+c.work+"/slurm-1.out None N/A "+c.work)
}

func TestTorchxCallsSlurm(t *testing.T) {
	c := startWithSlurmCommands(t, "n=1xT4,mem=64G")
	equal(t, c.line("sinfo --version; sinfo --format %P,%m --noconvert"), "slurm 23.02.0\nPARTITION,MEMORY\ndefault*,65536")
	c.write("job", "#!/bin/bash\n#SBATCH --job-name=w-0 --requeue --ntasks-per-node=1 --cpus-per-task=1 --mem=1024 --gpus-per-task=1\n"+
		"srun --output=slurm-$SLURM_JOB_ID-w-0.out --error=slurm-$SLURM_JOB_ID-w-0.err --wait=60 --kill-on-bad-exit=1 --export=ALL,K=v printenv K\n")
	c.reach(c.line("sbatch --parsable job"), "succeeded")
	equal(t, c.read("slurm-1-w-0.out"), "v\n")
	c.lineFails(1, "squeue --json -j 1")
	contains(t, c.line("sacct --parsable2 -j 1"), "JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n1|w-0|default||1|COMPLETED|0:0")
}
