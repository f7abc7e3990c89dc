package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// These make the calls that Nextflow and PSI/J make, and read the answers as they do. Neither tool itself is run.

// nextflowStates reads the only two kinds of line that Nextflow does.
func (c *cluster) nextflowStates(line string) string {
	c.t.Helper()
	var states []string
	id := ""
	for line := range strings.Lines(c.pbs(line)) {
		if rest, found := strings.CutPrefix(line, "Job Id:"); found {
			id = strings.TrimSpace(rest)
		} else if _, state, found := strings.Cut(line, "job_state ="); found {
			states = append(states, id+"="+strings.TrimSpace(state))
		}
	}
	return strings.Join(states, " ")
}

func (c *cluster) nextflowSubmit(directives, body string) string {
	c.t.Helper()
	c.write(".command.run", "#!/bin/bash\n#PBS -N nf-task_1\n#PBS -j oe\n"+directives+"\n"+body+"\n")
	return strings.TrimSuffix(c.pbs("qsub -N nf-task_1 .command.run"), "\n")
}

func TestNextflowCalls(t *testing.T) {
	c := start(t, "n=2xT4")
	torque := c.nextflowSubmit("#PBS -o "+c.work+"/.command.log\n#PBS -q batch\n#PBS -P lab\n#PBS -l nodes=1:ppn=2\n#PBS -l walltime=01:00:00\n#PBS -l mem=8gb",
		"echo out; echo error >&2; "+gate("end"))
	// The user's options come first, and must win.
	pro := c.nextflowSubmit("#PBS -l select=1:ncpus=3:ngpus=1\n#PBS -o /dev/null\n#PBS -l select=1:ncpus=1:mem=1024mb", gate("end"))
	array := c.nextflowSubmit("#PBS -o /dev/null\n#PBS -J 0-1\n#PBS -l select=1:ngpus=1", gate("end"))
	equal(t, torque+" "+pro+" "+array, "1.tessel 2.tessel 3[].tessel")
	for _, id := range words("1 2 3[0]") {
		c.reach(id, "running")
	}
	jobs := c.pbsJobs(torque, pro)
	equal(t, fmt.Sprint(jobs[torque].Resources, jobs[pro].Resources), "{2 0 8gb 01:00:00} {3 1  }")
	server := words(c.pbs("qstat -B -f"))
	equal(t, server[0], "Server:")
	for _, line := range []string{"qstat -f -1", "qstat -f -1 batch", "qstat -f batch", "qstat -f @" + server[1]} {
		equal(t, c.nextflowStates(line), "1.tessel=R 2.tessel=R 3[].tessel=B 3[0].tessel=R")
	}
	until(t, "both streams are in the log", func() bool { return c.read(".command.log") == "out\nerror\n" })
	c.pbs("qdel 1.tessel 2.tessel 3[1].tessel 3[0].tessel")
	until(t, "all have ended", func() bool { return c.nextflowStates("qstat -f batch") == "" })
}

// Nextflow fails a task that has started, and is then missing from its queue or shown as Q.
func TestMovedOrPreemptedJobIsNotTakenForDead(t *testing.T) {
	c := prepare(t, "n=2xT4")
	c.configure("[[queue]]\nname = \"batch\"\npreemptible = true\n[[queue]]\nname = \"other\"")
	c.start()
	const directives = "#PBS -o /dev/null\n#PBS -q batch\n#PBS -l ngpus=1"
	preempted, array := c.nextflowSubmit(directives, resumable), c.nextflowSubmit(directives+"\n#PBS -J 0-0", resumable)
	c.reach(preempted, "running")
	c.reach("2[0]", "running")
	urgent := c.submit("-g 2", gate("end"))
	c.reach(urgent, "running")
	moved := c.nextflowSubmit(directives, "true")
	c.pbs("qmove other " + moved + " " + preempted)
	for _, line := range []string{"qstat -f batch", "qstat -f -1 batch"} {
		equal(t, c.nextflowStates(line), "1.tessel=S 2[].tessel=B 2[0].tessel=S 4.tessel=Q")
	}
	c.open("end")
	c.ok("wait", preempted, array, moved)
	equal(t, c.show(preempted).history(), "preempted exit")
	equal(t, c.show(moved).Queue, "other")
}

func TestPSIJCalls(t *testing.T) {
	c := start(t, "n=1xT4")
	submit := func(resources, body string) string {
		c.write("job.pbs", "#!/bin/bash\n\n#PBS -N=\"my job\"\n\n#PBS -V\n\n"+resources+
			"\n\n#PBS -l walltime=0:10:0\n\n#PBS -A lab\n\n#PBS -q batch\n\n#PBS -e /dev/null\n#PBS -o /dev/null\n\n"+body+"\n")
		printed := words(c.pbs("qsub job.pbs"))
		return printed[len(printed)-1]
	}
	const pro, classic = "#PBS -l select=1:ncpus=2:mpiprocs=2:mem=1073741824\n#PBS -l place=scatter:shared", "#PBS -l nodes=1:ppn=2:gpus=1:mem=1073741824"
	done, failed := submit(pro, "cat $PBS_NODEFILE >$PBS_JOBID.out"), submit(pro, "exit 3")
	running, waiting, cancelled := submit(classic, gate("end")), submit(classic+"\n#PBS -n", "true"), submit(classic, "true")
	c.ends(done, "succeeded", "exit", 0)
	c.ends(failed, "failed", "exit", 3)
	c.reach(running, "running")
	c.waitsFor(waiting, "resources")
	c.pbs("qdel " + cancelled)
	equal(t, c.read(done+".out"), "n\nn\n")

	jobs := c.pbsJobs(done, failed, running, waiting, cancelled)
	for id, want := range map[string]string{done: "F0", failed: "F3", running: "R", waiting: "Q", cancelled: "F265"} {
		got := jobs[id].State
		if jobs[id].Exit != nil {
			got += fmt.Sprint(*jobs[id].Exit)
		}
		equal(t, id+got, id+want)
		equal(t, jobs[id].Name+" "+jobs[id].Resources.Mem, "my job 1gb")
	}
	contains(t, jobs[failed].Comment, "status 3")
	var listed []string
	for _, line := range strings.Split(strings.TrimSuffix(c.pbs(fmt.Sprint("qstat -u ", os.Geteuid())), "\n"), "\n")[2:] {
		listed = append(listed, words(line)[0])
	}
	equal(t, strings.Join(listed, " "), running+" "+waiting)
}
