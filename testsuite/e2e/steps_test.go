package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// steps has a job's, as in "1.0 sh failed 3|1.1 true running".
func (c *cluster) steps(id string) string {
	var all []string
	for _, attempt := range c.show(id).Attempts {
		for _, step := range attempt.Steps {
			text := fmt.Sprint(step.ID, " ", step.Name, " ", step.State)
			if step.ExitCode != nil {
				text += fmt.Sprint(" ", *step.ExitCode)
			}
			all = append(all, text)
		}
	}
	return strings.Join(all, "|")
}

func (c *cluster) awaitSteps(id, want string) {
	c.t.Helper()
	until(c.t, fmt.Sprintf("job %s has the steps %q", id, want), func() bool { return c.steps(id) == want })
}

// takeTurns holds its GPU until four steps have had one, and notes if it was held already.
const takeTurns = `own=$TESSEL_NODE.$CUDA_VISIBLE_DEVICES; mkdir $own || echo $own >>shared; echo $own >>seen
echo $MASTER_PORT >>ports
until [ $(wc -l <seen) -ge 4 ]; do sleep 0.02; done; rmdir $own`

func TestStepsHaveGPUsOfTheirOwnAndTakeTurns(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"srun":        "#SBATCH -N2 -n4 --gpus-per-task=1\nfor i in $(seq 12); do srun --exact -N1 -n1 --gpus-per-task=1 sh turn.sh & done; wait",
		"exec in PBS": "#PBS -l select=2:ngpus=2\nfor i in $(seq 12); do tessel exec -g 1 -- sh turn.sh & done; wait",
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "a=2xT4", "b=2xT4")
			c.write("turn.sh", takeTurns)
			id := c.script(script)
			c.ends(id, "succeeded", "exit", 0)
			seen := words(c.read("seen"))
			equal(t, len(seen), 12)
			equal(t, sorted(strings.Join(seen[:4], "\n")), "a.0|a.1|b.0|b.1")
			equal(t, c.read("shared"), "")
			equal(t, len(slices.Compact(slices.Sorted(slices.Values(words(c.read("ports")))))), 4)
			equal(t, strings.Count(c.steps(id), "sh succeeded 0"), 12)
		})
	}
}

func TestStepWaitsUnlessItOverlapsOrIsInsideTheHolder(t *testing.T) {
	c := start(t, "n=2xT4")
	id := c.script(`#SBATCH --gres=gpu:2
srun -J holder sh -c 'srun -J inner true; echo >held; ` + gate("end") + `' &
` + gate("held") + `
srun -I true; echo $? >statuses
srun -J beside --overlap --gres=gpu:t4:1 true; echo $? >>statuses
srun --gres=gpu:3 true; echo $? >>statuses
tessel exec -g 3 -- true; echo $? >>statuses
srun --overlap --gres=gpu:v100:1 true; echo $? >>statuses
srun --overlap --gpus=v100:1 true; echo $? >>statuses
echo >tried
srun -J last test -e end`)
	c.await("tried")
	c.awaitSteps(id, "1.0 holder running|1.1 inner succeeded 0|1.2 beside succeeded 0")
	c.open("end")
	c.ends(id, "succeeded", "exit", 0)
	equal(t, c.read("statuses"), "1\n0\n1\n2\n1\n1\n")
	contains(t, c.ok("logs", id), "other steps hold what this one needs", "needs 3 GPUs on a node, and the job has 2", "of the type v100, and the job has 0")
	contains(t, c.ok("show", id), "1.3 last: succeeded after", "1 task with 2 GPUs on n")
}

func TestStepGetsTheTypeOfGPUThatItNamesOrIsRefused(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xA100-40", "m=1xA100-40,mig=2g.10gb")
	tries := func(header string, flags ...string) string {
		script := header
		for _, one := range flags {
			script += "\nsrun -n1 " + one + " sh -c 'echo $SLURMD_NODENAME${CUDA_VISIBLE_DEVICES:++}' 2>/dev/null || echo refused"
		}
		id := c.script(script)
		c.ends(id, "succeeded", "exit", 0)
		return strings.Join(words(c.ok("logs", id)), " ")
	}
	equal(t, tries("#SBATCH -N2 -w a,b --gres=gpu:1", "--gpus=a100:1", "--gres=gpu:ampere:1", "--gpus-per-task=tesla_t4:1", "-w b --gres=gpu:a100_40gb:1",
		"-w a --gres=gpu:a100:1", "--gres=gpu:1g.5gb:1"), "b+ b+ a+ b+ refused refused")
	equal(t, tries("#SBATCH -w a --gres=shard:2", "--gres=shard:t4:1", "--gres=shard:a100:1"), "a+ refused")
	equal(t, tries("#SBATCH --gres=gpu:2g.10gb:1", "--gres=gpu:2g.10gb:1", "--gpus-per-task=3g.20gb:1"), "m+ refused")
}

func TestStepIsCancelledOrSignalledAlone(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4").withCommandsOf("--slurm")
	c.write("task.sh", `trap 'echo $1 >>warned' USR1; trap 'echo saved >saved.$1; exit 7' TERM; echo >ready.$1; `+gate("end"))
	id := c.script(`#SBATCH -N2 --gres=gpu:1
trap 'echo script >>warned' USR1
srun -N1 -n1 -w b sh task.sh first &
` + gate("ready.first") + `
tessel exec -g 1 -- sh task.sh second &
` + gate("end") + "; wait")
	c.await("ready.second")
	c.awaitSteps(id, "1.0 sh running|1.1 sh running")
	c.prints("squeue -s -h -o '%i %N'", "1.0 b\n1.1 a\n1.batch a,b")
	c.shell("scancel -s USR1 1")
	until(t, "both steps are warned", func() bool { return sorted(c.read("warned")) == "first|second" })
	c.as(nobody).fails(2, words("cancel 1.0"), "belongs to root")
	c.shell("scancel 1.0")
	c.awaitSteps(id, "1.0 sh cancelled 7|1.1 sh running")
	c.fails(2, words("cancel 1.0"), "no such step")
	c.fails(2, words("hold 1.1"), "is a step")
	c.ok("cancel", "1.1")
	c.awaitSteps(id, "1.0 sh cancelled 7|1.1 sh cancelled 7")
	c.open("end")
	c.ends(id, "succeeded", "exit", 0)
	equal(t, sorted(c.read("warned"))+c.read("saved.first")+c.read("saved.second"), "first|secondsaved\nsaved\n")
	c.prints("sacct -nP -j 1.1 -o JobID,State,ExitCode,NodeList", "1|COMPLETED|0:0|a,b\n1.1|CANCELLED|7:0|a")
}

func TestStepsStartAndEndWithNoDaemon(t *testing.T) {
	c := start(t, "n=2xT4")
	id := c.script(`#SBATCH -n2 --gres=gpu:2
srun -J across -n1 --exact --gres=gpu:1 sh -c 'echo >held; ` + gate("end") + `; exit 3' &
` + gate("down") + `
srun -J meanwhile -n1 --exact --gres=gpu:1 printenv CUDA_VISIBLE_DEVICES >seen
wait; srun -J after true`)
	c.await("held")
	c.crash("controller", "shim-n")
	c.open("down")
	equal(t, c.await("seen"), "1")
	c.up()
	c.open("end")
	c.ends(id, "succeeded", "exit", 0)
	equal(t, c.steps(id), "1.0 across failed 3|1.1 meanwhile succeeded 0|1.2 after succeeded 0")
}

func TestWhatAStepHeldIsHandedOnOnlyWhenItsProcessesHaveGone(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.script(`#SBATCH --gres=gpu:1
srun sh -c 'timeout 1d sleep 1d >/dev/null 2>&1 & echo $! >left'
srun sh -c 'echo $$ >pid; mv pid orphan; exec sleep 1d' &
` + gate("orphan") + `; kill -9 $!
srun sh -c 'echo >next; ` + gate("end") + "'")
	c.await("next")
	for _, name := range []string{"left", "orphan"} {
		equal(t, alive(must(strconv.Atoi(c.await(name)))), false)
	}
	c.ok("requeue", id)
	until(t, "the job runs again", func() bool { return len(c.show(id).Attempts) == 2 })
	contains(t, c.steps(id), "1.0 sh succeeded 0|1.1 sh cancelled|1.2 sh cancelled")
}

func TestStepTakesInputOnlyIfItReadsIt(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.script(`#SBATCH --gres=gpu:1 -n2
seq 5 >list
while read line; do tessel exec -g 1 -- echo $line; done <list | xargs
cat list | while read line; do srun -n1 echo $line; done | xargs
srun -n1 xargs <list
seq 100000 | srun wc -l | xargs`)
	c.ends(id, "succeeded", "exit", 0)
	equal(t, c.ok("logs", id), strings.Repeat("1 2 3 4 5\n", 3)+"100000 100000\n")
}

func TestOtherTasksEndSomeTimeAfterTheFirst(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.script("#SBATCH -n2\nsrun -W1 sh -c '[ $SLURM_PROCID = 0 ] || exec sleep 1d'")
	c.ends(id, "failed", "exit", 143)
	contains(t, c.ok("logs", id), "ending step 1.0, since the first task ended 1s ago")
}

func TestPBSDshAndBlaunch(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	id := c.script(`#PBS -l nodes=2:ppn=2
for options in "" -u "-n 2" "-c 5 -s" "-h b"; do pbsdsh $options -- sh -c 'echo $PBS_VNODENUM$TESSEL_NODE' | sort | xargs; done >seen
pbsdsh -- sh -c 'exit $PBS_VNODENUM'`)
	c.ends(id, "failed", "exit", 3)
	equal(t, c.read("seen"), "0a 1a 2b 3b\n0a 1b\n2b\n0a 1a 2b 3b 4a\n0b\n")
	id = c.script(`#BSUB -n 4 -R "span[ptile=2]"
echo b >hosts; say='echo $LSF_PM_TASKID$TESSEL_NODE'
{ blaunch -n "$say" | sort | xargs; blaunch b "$say"; blaunch -z "b a" "$say" | sort | xargs; blaunch -u hosts -no-shell echo '$HOME'; } >seen
blaunch -z elsewhere true`)
	c.ends(id, "failed", "exit", 255)
	equal(t, c.read("seen"), "1a 2a 3b 4b\n1b\n1b 2a\n$HOME\n")
	contains(t, c.ok("logs", id), "the job has no node elsewhere")
	c.fails(2, words("pbsdsh true"), "works only inside a job")
}
