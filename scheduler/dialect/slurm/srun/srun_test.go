package srun_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm/srun"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func layOut(line, variables string) (*srun.Step, error) {
	command, err := srun.Parse(strings.Fields(line))
	if err != nil {
		return nil, err
	}
	return command.Layout(job.Texts[job.Raw](strings.Fields("TESSEL_NODES=a,b,c SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=4 " + variables)))
}

func TestLayout(t *testing.T) {
	for _, test := range []struct{ line, variables, want string }{
		{"x", "", "a b c"},
		{"x", "SLURM_NTASKS=6", "a a b b c c"},
		{"-n4 x", "SLURM_NTASKS=6", "a a b c"},
		{"-n 2 x", "", "a b"},
		{"-N1 x", "SLURM_NTASKS=6", "a a"},
		{"--nodes=1 --ntasks=1 -w c x", "SLURM_NTASKS=6", "c"},
		{"-N2 -w c x", "", "a c"},
		{"-x a --ntasks-per-node 2 x", "", "b b c c"},
		{"-n 4 --tasks-per-node=2 x", "", "a a b b"},
		{"--pty x", "SLURM_NTASKS=6", "a"},
		{"-ul -K1 --cpu_bind=none --mpi=none --gres=gpu:4 -c 2 x -n 9", "", "a b c"},
		{"-N1 -n2 --gpus-per-task=2 x", "", "a[0 1] a[2 3]"},
		{"-N1 -n2 --gpu-bind=single:1 x", "", "a[0] a[1]"},
		{"-N1 -n2 x", "SLURM_GPUS_PER_TASK=1", "a[0] a[1]"},
		{"-N1 -n2 x", "SLURM_GPUS_PER_TASK=4", "a a"},
	} {
		step, err := layOut(test.line, test.variables)
		if err != nil {
			t.Fatalf("%+v: %v", test, err)
		}
		var got []string
		for _, task := range step.Tasks {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%s%v", task.Node, task.GPUs), "[]"))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"": "nothing to run", "-N4 x": "needs 4 nodes", "-w d x": "no node d", "-n0 x": "1 or more", "-x a,b,c x": "needs 1 node",
		"-w a -x a x": "leaves none", "--mpi=pmix x": "no MPI", "--multi-prog x": "--multi-prog", "-t 5 x": "srun --help", "--pty -n2 x": "one task",
		"-n9 --ntasks-per-node=2 x": "do not fit", "-n6 --gpus-per-task=3 x": "too many", "-i file x": "--input",
		"-n 2000000000 x": "at most", "-m cyclic x": "only block",
	} {
		if _, err := layOut(line, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestWhatATaskIsGiven(t *testing.T) {
	step, err := layOut("-n5 -o %j_%2t.%n.%N%% --export=KEPT,SET=a=b x -K1", "KEPT=1 DROPPED=1")
	if err != nil {
		t.Fatal(err)
	}
	output, errors := step.Files(step.Tasks[3])
	env := step.Exported().With(job.Texts[string](step.Variables(step.Tasks[3]))...)
	got := []string{output, errors, strings.Join(step.Args, " ")}
	for name := range strings.FieldsSeq("KEPT DROPPED SET SLURM_JOB_ID SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_TASKS_PER_NODE SLURM_GTIDS") {
		got = append(got, env.Get(name))
	}
	if text := strings.Join(got, "|"); text != "7_03.1.b%|7_03.1.b%|x -K1|1||a=b|7|3|1|1|2(x2),1|2,3" {
		t.Errorf("got %s", text)
	}
}

func TestStepIsToldIfItSeesMoreGPUsThanItAskedFor(t *testing.T) {
	for line, want := range map[string]bool{
		"--gres=gpu:1 x": true, "-G 6 x": true, "--gpu-bind=map_gpu:1,0 x": true,
		"x": false, "--gres=gpu:4 x": false, "-G 12 x": false, "--gres=gpu:1 --gpus-per-task=1 x": false,
	} {
		if step, err := layOut(line, ""); err != nil || (step.GPUWarning() != "") != want {
			t.Errorf("%s: %v", line, err)
		}
	}
}
