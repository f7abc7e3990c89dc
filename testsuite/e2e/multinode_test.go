package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sorted puts lines whose order is a matter of chance into one.
func sorted(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	slices.Sort(lines)
	return strings.Join(lines, "|")
}

func (c *cluster) script(text string) string {
	c.t.Helper()
	c.write("job.sh", "#!/bin/sh\n"+text+"\n")
	return strings.TrimSpace(c.ok("submit", "job.sh"))
}

func TestEachNodeRunsTheScriptAndKeepsItsOutput(t *testing.T) {
	c := start(t, "a=2xT4", "b=2xT4")
	id := c.submit("-N 2 -g 2 --each-node", "echo $PET_NODE_RANK $PET_NNODES $PET_NPROC_PER_NODE $PET_MASTER_ADDR; echo $PET_MASTER_PORT $MASTER_PORT $TESSEL_PORT >$TESSEL_NODE")
	equal(t, sorted(c.ok("logs", "-f", id)), "a: 0 2 2 127.0.0.1|b: 1 2 2 127.0.0.1")
	c.ends(id, "succeeded", "exit", 0)
	equal(t, c.ok("logs", "--on", "b", id), c.read("tessel-1.out.b"))
	equal(t, c.read("tessel-1.out"), "0 2 2 127.0.0.1\n")
	first, second := words(c.read("a")), words(c.read("b"))
	equal(t, fmt.Sprint(first[:2], second[:2]), fmt.Sprintf("[%s %[1]s] [%[1]s %[1]s]", first[2]))

	failing := c.submit("-N 2 --each-node -o %N.log", "echo out; [ $TESSEL_NODE = a ] || exit 3; "+gate("never"))
	equal(t, c.ends(failing, "failed", "exit", 3).Reason.Text, "on node b: exited with status 3")
	equal(t, c.read("b.log"), "out\n")
	c.fails(2, words("logs --on c "+failing), "no node")
	c.fails(2, words("run -N 2 --each-node -- true"), "tessel exec --each")
}

func TestFailedPrologOnOneNodeStartsTheJobOnNone(t *testing.T) {
	c := prepare(t, "a=1xT4", "b=1xT4")
	note := "echo %s $TESSEL_NODE $TESSEL_ATTEMPT >>" + filepath.Join(c.work, "log")
	c.configure(fmt.Sprintf("[hooks]\nprolog = ['/bin/sh', '-c', '[ $TESSEL_NODE$TESSEL_ATTEMPT != b1 ]']\nepilog = ['/bin/sh', '-c', '%s']\n", fmt.Sprintf(note, "epilog")))
	c.start()
	j := c.reach(c.submit("-N 2 -g 1 --each-node", fmt.Sprintf(note, "ran")), "succeeded")
	equal(t, j.history(), "prolog_failed exit")
	contains(t, j.Attempts[0].Reason.Text, "node b")
	equal(t, strings.TrimPrefix(sorted(c.read("log")), "epilog a 1|"), "epilog a 2|epilog b 2|ran a 2|ran b 2")

	// The output of one node cannot be opened.
	check(t, os.Mkdir(filepath.Join(c.work, "out.b"), 0o755))
	j = c.ends(c.submit("-N 2 --each-node -o out", "echo ran"), "failed", "launch_failed", -1)
	contains(t, j.Reason.Text, "on node b: cannot open")
	equal(t, c.read("out"), "")
}

func TestTasksRunInEachNodesOwnFence(t *testing.T) {
	needRoot(t)
	c := start(t, "a=2xT4", "b=2xT4")
	owner := c.as(nobody)
	id := owner.submit("-N 2 -g 1", gate("end"))
	held := c.reach(id, "running").gpus()
	for i, node := range c.nodes() {
		paths := []string{node.GPUs[0].DevicePath, node.GPUs[1].DevicePath}
		result := owner.run("exec", id, "--on", node.Name, "--", "sh", "-c", "echo $(id -u) $TESSEL_GPU_UUIDS; cat "+strings.Join(paths, " "))
		equal(t, result.stdout, "65534 "+held[i]+"\n")
		equal(t, strings.Join(opened(t, result.stderr, paths), " "), c.gpu(held[i]).DevicePath)
	}
	result := owner.run("exec", "--each", "-l", id, "--", "sh", "-c", "printf $TESSEL_NODE_RANK; exit $((TESSEL_NODE_RANK + 4))")
	equal(t, fmt.Sprint(sorted(result.stdout), " ", result.status), "a: 0|b: 1 5")
	c.as(stranger).fails(125, words("exec --each 1 true"), "belongs to nobody")
	c.fails(2, words("exec --on c 1 true"), "no node")
	c.fails(2, words("exec --each -- true"), "give a job id")
	c.fails(2, words("logs --on b 1"), "--each-node")
}

func TestTroubleOnAnyNodeStopsAll(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	j := c.reach(c.submit("-N 2 -g 0.25", "tessel exec --on b -- tessel sim burn --mem 8G --for 1h; "+gate("never")), "failed")
	equal(t, j.Reason.Code, "gpu_quota")
	contains(t, j.Reason.Text, "on node b")

	j = c.reach(c.submit("-N 2 --mem 64M", "tessel exec --on b -- tail /dev/zero; true"), "failed")
	equal(t, j.Reason.Code, "out_of_memory")
	contains(t, j.Reason.Text, "on node b")

	c.ends(c.submit("-N 2 -t 1s", "exec sleep 1d"), "failed", "timeout", 143)

	id := c.reach(c.submit("-N 2 -g 1", gate("never")), "running").ID
	c.ok("sim", "fault", "b:0", "xid=79")
	until(t, "it waits again", func() bool { return c.show(id).State == "queued" })
	equal(t, c.show(id).history(), "gpu_fault")
	contains(t, c.show(id).Attempts[0].Reason.Text, "node b")
}

func TestSrun(t *testing.T) {
	c := start(t, "a=2xT4", "b=2xT4")
	id := c.script(`#SBATCH -N 2 --ntasks-per-node 2 --gres gpu:2
mkdir sub; cd sub; export OWN=1 LARGE=$(printf %0100000d 0)
scontrol show hostnames "$SLURM_JOB_NODELIST" >hosts
srun -l --cpu-bind=none sh -c 'echo $SLURM_LOCALID $SLURM_NODEID $SLURM_NTASKS $SLURMD_NODENAME $PET_NODE_RANK $OWN ${#LARGE} ${PWD##*/}' >places
srun --gpus-per-task 1 -o gpus.%N.%t sh -c 'echo $CUDA_VISIBLE_DEVICES'
srun -N1 -n1 -w b --export=NONE sh -c 'echo $TESSEL_NODE $PET_NNODES $PET_NODE_RANK $((TESSEL_PORT - PET_MASTER_PORT)) $OWN' >alone
srun sh -c 'for i in $(seq 200); do printf $SLURM_PROCID; printf "$SLURM_PROCID\n"; done' | sort -u >lines
echo in | srun -n2 cat >input
srun sh -c 'exit $SLURM_PROCID'; echo $? >statuses
srun -K sh -c '[ $SLURM_PROCID = 2 ] && exit 9; exec sleep 1d'; echo $? >>statuses
srun --multi-prog x; echo $? >>statuses
tessel submit -o nested -- sh -c 'echo $(command -v srun | grep nodes) $PET_NNODES $((TESSEL_PORT - MASTER_PORT)) $TESSEL_DIR'`)
	c.ends(id, "succeeded", "exit", 0)
	for file, want := range map[string]string{
		"hosts": "a|b", "alone": "b 1 0 0", "lines": "00|11|22|33", "input": "in|in",
		"places": "0: 0 0 4 a 0 1 100000 sub|1: 1 0 4 a 0 1 100000 sub|2: 0 1 4 b 1 1 100000 sub|3: 1 1 4 b 1 1 100000 sub",
	} {
		equal(t, sorted(c.read("sub/"+file)), want)
	}
	equal(t, c.read("sub/statuses"), "3\n9\n255\n")
	if one, other := c.read("sub/gpus.b.2"), c.read("sub/gpus.b.3"); one == other || strings.Contains(one, ",") || len(one) < 2 {
		t.Errorf("two tasks see the GPUs %q and %q", one, other)
	}
	contains(t, c.ok("logs", id), "srun: error: b: task 3: Exited with exit code 3", "--multi-prog is not supported")
	equal(t, c.await("sub/nested"), "1 0 "+c.dir)

	pbs := c.script("#PBS -l nodes=2:ppn=2 -o pbs\ntessel exec --each -- sh -c 'echo $PBS_NODENUM $(cat $PBS_NODEFILE)'")
	c.ends(pbs, "succeeded", "exit", 0)
	equal(t, sorted(c.read("pbs")), "0 a a b b|1 a a b b")
}

func TestTasksOutlastTheDaemonsAndGetEachSignalOnce(t *testing.T) {
	for name, adjust := range map[string]func(*cluster) *cluster{"as root": func(c *cluster) *cluster { return c }, "rootless": (*cluster).rootless} {
		t.Run(name, func(t *testing.T) {
			c := adjust(prepare(t, "a=1xT4", "b=1xT4"))
			c.start()
			c.write("task.sh", `trap 'echo warned $TESSEL_NODE' USR1; trap 'echo term >term.$TESSEL_NODE; exit' TERM
echo $$ >pid.$TESSEL_NODE; `+gate("down")+"; echo later $TESSEL_NODE; echo >said.$TESSEL_NODE; "+gate("never"))
			id := c.script("#SBATCH -N 2\n#TESSEL -g 0\nsrun sh task.sh")
			pids := c.await("pid.a") + " " + c.await("pid.b")
			c.crash("controller", "shim-a", "shim-b")
			c.open("down")
			c.await("said.a")
			c.await("said.b")
			c.up()
			c.ok("signal", id, "USR1")
			until(t, "both are warned", func() bool { return strings.Count(c.read("slurm-1.out"), "warned") >= 2 })
			equal(t, c.read("pid.a")+c.read("pid.b"), strings.ReplaceAll(pids, " ", "\n")+"\n")
			equal(t, sorted(strings.ReplaceAll(c.read("slurm-1.out"), "User defined signal 1\n", "")), "later a|later b|warned a|warned b")
			c.ok("cancel", id)
			c.reach(id, "cancelled")
			equal(t, c.read("term.a")+c.read("term.b"), "term\nterm\n")
		})
	}
}

func TestTasksEndWithTheirClientOrTheScript(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	const task = `tessel exec --on b -- sh -c 'echo $$ >%s; exec sleep 1d' &`
	id := c.submit("-N 2", fmt.Sprintf(task+" echo $! >client; "+task+gate("end"), "first", "second"))
	var client, first, second int
	must(fmt.Sscan(c.await("client")+" "+c.await("first")+" "+c.await("second"), &client, &first, &second))
	c.kill(client)
	until(t, "the task has followed its client", func() bool { return !alive(first) })
	equal(t, alive(second), true)
	c.open("end")
	c.ends(id, "succeeded", "exit", 0)
	equal(t, alive(second), false)

	result := c.run("run", "-N", "2", "--", "tessel", "exec", "--each", "--", "printenv", "TESSEL_NODE")
	equal(t, fmt.Sprint(sorted(result.stdout), " ", result.status), "a|b 0")

	// Neither daemon is there to end the node that only holds its fence.
	c.reach(c.submit("-N 2", gate("never")), "running")
	c.crash("controller", "shim-b")
}

func TestFolderThatItsNodeLacks(t *testing.T) {
	c := start(t, "n=1xT4")
	c.env = append(c.env, "HOME="+c.root)
	c.write("job.sh", "#SBATCH -D /no/such/folder\npwd\n")
	result := c.run("run", "job.sh")
	equal(t, result.stdout, c.root+"\n")
	contains(t, result.stderr, "node n has no folder /no/such/folder, so this runs in "+c.root)
	j := c.ends(strings.TrimSpace(c.ok("submit", "job.sh")), "failed", "launch_failed", -1)
	contains(t, j.Reason.Text, "submit from one that it has")
}
