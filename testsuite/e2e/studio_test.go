package e2e

import (
	"encoding/json"
	"fmt"
	"image/png"
	"os"
	"strings"
	"testing"
)

func (c *cluster) lines(name string) string {
	return strings.Join(strings.Split(strings.TrimSpace(c.read(name)), "\n"), "; ")
}

func (c *cluster) awaitSizes(want string) {
	c.t.Helper()
	until(c.t, "the sizes are "+want, func() bool { return c.lines("sizes") == want })
}

func TestFlexibleJobShrinksAndGrowsWithItsWarning(t *testing.T) {
	c := prepare(t, "n=8xT4")
	c.configure("[scheduler]\ngrow_after = '1s'\n")
	c.start()
	still := c.submit("-g 8,4,2 --preemptible --signal USR1@30s", "trap 'echo saved >>sizes; exit' USR1; echo {gpus} $TESSEL_GPUS >>sizes; "+gate("done"))
	c.awaitSizes("8 8")
	c.reach(c.submit("-g 2", gate("end")), "running")
	c.awaitSizes("8 8; saved; 4 4")
	contains(t, c.ok("show", still), "--gpus 8,4,2")
	c.crash("controller")
	c.up()
	c.open("end")
	c.awaitSizes("8 8; saved; 4 4; saved; 8 8")
	c.open("done")
	j := c.reach(still, "succeeded")
	equal(t, j.history(), "preempted resized exit")
	equal(t, len(j.Attempts[1].Devices), 4)

	c.ok("requeue", still, "-g", "2")
	c.awaitSizes("8 8; saved; 4 4; saved; 8 8; 2 2")
}

func TestBadSizesAndLicensesAreRefusedWithTheCause(t *testing.T) {
	c := prepare(t, "n=4xT4")
	c.configure("[[license]]\nname = 'Nuke'\ncount = 2\n[[license]]\nname = 'redshift'\ncount = 1\nper = 'node'\n")
	c.start()
	for flags, cause := range map[string]string{
		"-g 4,,2": "is empty", "-g 4,4": "twice", "-g 2,0.5": "whole GPUs", "-g 2-4": "as in 8,4,2", "-g 8,4": "take 8 GPUs out of its sizes",
		"--license maya": "the licenses are: nuke and redshift", "--license nuke:3": "the cluster has 2", "--license redshift:2": "with no count",
		"--license nuke,nuke": "named twice", "--license nuke:x": "not a count",
	} {
		c.fails(2, words("submit "+flags+" true"), cause)
	}
	contains(t, c.run(words("submit -g 2,4 true")...).said(), "list the largest first")
}

func TestRangeOfNodesTakesWhatTheClusterHas(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4", "c=1xT4")
	c.reach(c.submit("-g 1", gate("end")), "running")
	c.write("job.sh", "#!/bin/sh\n#SBATCH -N 1-100 --gres=gpu:1 --ntasks-per-node=1 -o out\necho $SLURM_NNODES $SLURM_NTASKS $(srun echo task)\n")
	c.ok("submit", "--wait", "job.sh")
	equal(t, c.read("out"), "2 2 task task\n")
}

func TestLicensesAreCountedInEveryDialectAndReported(t *testing.T) {
	c := prepare(t, "n=8xT4")
	c.configure("[[license]]\nname = 'nuke'\ncount = 1\n")
	c.start()
	holder := c.submit("--license nuke", gate("end"))
	c.reach(holder, "running")
	var waiting []string
	for _, line := range []string{"#SBATCH -L nuke:1", "#PBS -l nuke=1", "#BSUB -R rusage[nuke_lic=1]", "#$ -l nuke=1"} {
		c.write("job.sh", "#!/bin/sh\n"+line+"\n")
		id := strings.TrimSpace(c.ok("submit", "job.sh"))
		until(t, line+" waits", func() bool { return c.show(id).Reason.Code == "license" })
		waiting = append(waiting, id)
	}
	contains(t, c.ok("why", waiting[0]), "holds 1 nuke license")
	var listed []struct {
		Name           string
		Count, Waiting int
		InUse          int      `json:"in_use"`
		Jobs           []string `json:"jobs"`
		Peak           int
		Held           float64 `json:"held_s"`
	}
	check(t, json.Unmarshal([]byte(c.ok("licenses", "--json")), &listed))
	if l := listed[0]; l.InUse != 1 || l.Waiting != 4 || l.Jobs[0] != holder {
		t.Errorf("got %+v", l)
	}
	c.open("end")
	c.ok(append([]string{"wait"}, waiting...)...)
	check(t, json.Unmarshal([]byte(c.ok("licenses", "--json")), &listed))
	if l := listed[0]; l.InUse != 0 || l.Peak != 1 || l.Held <= 0 {
		t.Errorf("got %+v", l)
	}
}

func TestFramesStartInOrderAndOneCanBeRequeued(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("-g 1 --array 1,12,6,1-12 --chunk 3", "echo {index:02}-{end} >>ran; [ {index} != 7 ] || [ -e mended ]")
	c.reach(id, "failed")
	const first = "01-1; 12-12; 06-6; 02-4; 05-5; 07-9; 10-11"
	equal(t, c.lines("ran"), first)
	contains(t, c.ok("show", id), "9 of 12 frames", "Each frame")

	c.ok("requeue", id+"_3")
	c.reach(id+"_2", "succeeded")
	c.ok("requeue", id, "--frames", "8")
	contains(t, c.reach(id+"_7", "failed").Reason.Text, "the rest of 7-9 has not succeeded")
	c.open("mended")
	c.ok("requeue", "--failed", id)
	c.reach(id, "succeeded")
	equal(t, c.lines("ran"), first+"; 03-3; 08-8; 07-9")
	c.fails(2, []string{"requeue", id, "--frames", "2,4"}, "would also run those between")
	c.fails(2, []string{"requeue", id, "--frames", "13"}, "no frame among 13")
}

func TestBlenderRendersEveryFrameThroughAPreemption(t *testing.T) {
	if os.Getenv("TESSEL_TEST_BLENDER") == "" {
		skip(t, "needs Debian's Blender; run make test-blender")
	}
	c := start(t, "n=2xRTX4090")
	const scene = "import bpy; s = bpy.context.scene; s.render.engine = 'CYCLES'; s.cycles.samples = 128; s.cycles.use_denoising = False; " +
		"s.render.resolution_percentage = 20; s.render.use_overwrite = False; bpy.ops.wm.save_as_mainfile(filepath='%s/shot.blend')"
	c.succeeds("blender", "-b", "--factory-startup", "--python-expr", fmt.Sprintf(scene, c.work))
	id := strings.TrimSpace(c.ok(words("submit -g 2,1 --preemptible --array 1,12,2-11 --chunk 5 -- blender -b shot.blend -o //frames/#### -s {index} -e {end} -a")...))
	until(t, "a chunk is half done", func() bool { return c.read("frames/0003.png") != "" })
	c.reach(c.submit("-g 1", gate("end")), "running")
	c.ok("wait", id)
	equal(t, c.show(id+"_2").history(), "preempted exit")
	for frame := 1; frame <= 12; frame++ {
		if _, err := png.Decode(strings.NewReader(c.read(fmt.Sprintf("frames/%04d.png", frame)))); err != nil {
			t.Errorf("frame %d: %v", frame, err)
		}
	}
	t.Log(c.ok("show", id))
}
