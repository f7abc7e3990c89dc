package e2e

import "testing"

func TestIgnoredDirectiveThatMattersGetsAWarning(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("job.pbs", "#PBS -W group_list=oak\n#PBS -j oe\ntrue\n")
	c.fails(0, words("submit job.pbs"), "warning: ignored line 1: -W group_list=oak")
	equal(t, c.run("qsub", "job.pbs"), result{stdout: "2.tessel\n"})
	c.ok("wait", "2")
	contains(t, c.ok("logs", "2"), "tessel: ignored line 1: -W group_list=oak")
}

func TestScriptThatNeedsAnUnknownKindOfContainerIsReadAndNotRun(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("job.sh", "#SBATCH --container=/bundle\ntrue\n")
	contains(t, c.ok("parse", "job.sh"), "Refused")
	for _, command := range []string{"submit", "submit --dry-run", "qsub", "run"} {
		c.fails(2, words(command+" job.sh"), "line 1: --container", "would run on the host")
	}
}

func TestScriptForWholeNodesGetsTheirGPUsOrIsTold(t *testing.T) {
	c := start(t, "a=2xT4", "b=2xT4", "c=4xT4")
	for directives, want := range map[string]string{
		"-N1 --exclusive": "4\n", "-N2 --exclusive": "2\n",
		"-N2": "tessel: this job has no GPUs, since it asks for none; add #SBATCH --gpus-per-node=N, or submit it with -g N\n0\n",
	} {
		id := c.bash("#SBATCH " + directives + "\necho $TESSEL_GPUS")
		c.ok("wait", id)
		equal(t, c.ok("logs", id), want)
	}
}
