package srun_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm/srun"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// layOut places a step in an idle job of three nodes, each with eight CPUs and four GPUs.
func layOut(line, variables string) (*srun.Step, error) {
	env := job.Environment(job.Texts[job.Raw](strings.Fields("TESSEL_NODES=a,b,c SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=4 " + variables)))
	command, err := srun.Parse(strings.Fields(line), env)
	if err != nil {
		return nil, err
	}
	s, err := command.Layout(env)
	if err != nil {
		return nil, err
	}
	var parts []job.Part
	for _, node := range s.JobNodes {
		parts = append(parts, job.Part{Node: node, CPUs: 8 * inventory.OneCPU, Devices: []job.Device{{Index: 4}, {Index: 5}, {Index: 6}, {Index: 7}}})
	}
	table := step.NewTable(&job.Request{}, parts)
	if err := table.Check(&s.Request); err != nil {
		return nil, err
	}
	return s, s.Place(*table.Take(3, &s.Request))
}

type layoutCase struct{ line, variables, want string }

func checkLayouts(t *testing.T, describe func(srun.Task) string, cases []layoutCase) {
	t.Helper()
	for _, test := range cases {
		s, err := layOut(test.line, test.variables)
		if err != nil {
			t.Errorf("%+v: %v", test, err)
			continue
		}
		var got []string
		for _, task := range s.Tasks {
			got = append(got, describe(task))
		}
		if text := strings.Join(got, " "); text != test.want {
			t.Errorf("%+v: got %q", test, text)
		}
	}
}

func TestNodesOfTasks(t *testing.T) {
	checkLayouts(t, func(task srun.Task) string { return string(task.Node) }, []layoutCase{
		{"x", "", "a b c"},
		{"x", "SLURM_NTASKS=6", "a a b b c c"},
		{"-n4 x", "SLURM_NTASKS=6", "a a b c"},
		{"-n 2 x", "", "a b"},
		{"-N1 x", "SLURM_NTASKS=6", "a a"},
		{"--nodes=1 --ntasks=1 -w c x", "SLURM_NTASKS=6", "c"},
		{"-N2 -w c x", "", "a c"},
		{"-N1 -r 1 x", "", "b"},
		{"-x a --ntasks-per-node 2 x", "", "b b c c"},
		{"-n 4 --tasks-per-node=2 x", "", "a a b b"},
		{"-n 5 -m cyclic x", "", "a b c a b"},
		{"-n 7 x", "SLURM_DISTRIBUTION=plane=2", "a a b b c c a"},
		{"--pty x", "SLURM_NTASKS=6", "a"},
		{"-ul -K1 --cpu_bind=none --mpi=none --gres=gpu:4 -c 2 x -n 9", "", "a b c"},
	})
}

func TestGPUsOfTasks(t *testing.T) {
	checkLayouts(t, func(task srun.Task) string { return fmt.Sprint(task.GPUs) }, []layoutCase{
		{"-N1 -n2 x", "", "[0 1 2 3] [0 1 2 3]"},
		{"-N1 -n2 --gres=gpu:2 x", "", "[0 1] [0 1]"},
		{"-N1 --gres=none x", "", "[]"},
		{"-N2 -G3 x", "", "[0 1] [0]"},
		{"-N1 -n2 --gpus-per-task=2 x", "", "[0 1] [2 3]"},
		{"-N1 -n2 --gpus-per-task=1 --gpu-bind=none x", "", "[0 1] [0 1]"},
		{"-N1 -n2 x", "SLURM_GPUS_PER_TASK=1", "[0] [1]"},
		{"-N1 -n2 x", "SLURM_GPUS_PER_TASK=1 SLURM_GPU_BIND=none", "[0 1] [0 1]"},
		{"-N1 -n2 x", "SLURM_GPUS_PER_TASK=4", "[0 1 2 3] [0 1 2 3]"},
		{"-N1 -n4 --gpu-bind=single:2 x", "", "[0] [0] [1] [1]"},
		{"-N1 -n2 --gpu-bind=verbose,per_task:2 x", "", "[0 1] [2 3]"},
		{"-N1 -n4 --gpu-bind=map_gpu:3*2,1 x", "", "[3] [3] [1] [3]"},
		{"-N1 -n2 --gpu-bind=mask_gpu:0x5,a x", "", "[0 2] [1 3]"},
		{"-N1 -n2 --tres-bind=gres/gpu:per_task:1 x", "", "[0] [1]"},
		{"-N1 -G2 --ntasks-per-gpu=2 x", "", "[0] [0] [1] [1]"},
		{"-N1 -n4 x", "SLURM_NTASKS_PER_GPU=2", "[0] [0] [1] [1]"},
	})
}

func TestCPUsOfTasks(t *testing.T) {
	checkLayouts(t, func(task srun.Task) string { return fmt.Sprint(task.CPUs) }, []layoutCase{
		{"-n1 x", "", "[0 1 2 3 4 5 6 7]"},
		{"-n1 --exact x", "", "[0]"},
		{"-n1 x", "SLURM_EXACT=1 SLURM_CPUS_PER_TASK=3", "[0 1 2]"},
		{"-N1 -n2 -c2 x", "", "[0 1 2 3] [0 1 2 3]"},
		{"-N1 -n2 -c2 --cpu-bind=cores x", "", "[0 1] [2 3]"},
		{"-N1 -n3 -c3 --cpu-bind=cores x", "", "[0 1] [2 3] [4 5]"},
		{"-N1 -n9 --cpu-bind=cores x", "", "[0] [1] [2] [3] [4] [5] [6] [7] [0]"},
	})
}

func TestVariablesStandForFlagsThatWereNotGiven(t *testing.T) {
	s, err := layOut("-W 3 x", "SLURM_WAIT=9 SLURM_KILL_BAD_EXIT=1 SLURM_TIMELIMIT=2 SLURM_OVERLAP=1 SLURM_LABELIO=0")
	if err != nil || s.Wait != 3*time.Second || !s.KillOnFailure || s.Limit != 2*time.Minute || !s.Request.Overlap || s.Label {
		t.Errorf("got %+v, %v", s, err)
	}
	if _, err := layOut("x", "SLURM_TASK_PROLOG=setup"); err == nil || !strings.Contains(err.Error(), "SLURM_TASK_PROLOG") {
		t.Errorf("a variable for a flag that is refused gave %v", err)
	}
}

func TestDaemonsOfMPIRunHoldNothingAndSeeAll(t *testing.T) {
	s, err := layOut("--ntasks-per-node=1 /usr/bin/orted", "SLURM_GPUS_PER_TASK=1 SLURM_GPU_BIND=single:1")
	if err != nil || !s.Request.Overlap || len(s.Tasks[1].GPUs) != 4 || s.PMIName() != "" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"": "nothing to run", "-N4 x": "needs 4 nodes", "-w d x": "no node d", "-n0 x": "1 or more", "-x a,b,c x": "needs 1 node",
		"-w a -x a x": "leaves none", "--mpi=pmix x": "mpirun PROGRAM", "--multi-prog x": "--multi-prog", "--colour x": "srun --help", "--pty -n2 x": "one task",
		"-n9 --ntasks-per-node=2 x": "do not fit", "-n6 --gpus-per-task=3 x": "needs 6 GPUs", "-i file x": "--input",
		"-N1 -n 90000 x": "at most", "-m arbitrary x": "--distribution", "--cpu-bind=map_cpu:1 x": "cannot be listed", "--gpu-bind=map_gpu:4 x": "GPU",
		"--gpu-bind=sideways x": "--gpu-bind", "--container-mounts=/a x": "need an image",
	} {
		if _, err := layOut(line, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestWhatATaskIsGiven(t *testing.T) {
	s, err := layOut("-n5 -G6 -o %J_%2t.%n.%N%% --export=KEPT,SET=a=b x -K1", "KEPT=1 DROPPED=1")
	if err != nil {
		t.Fatal(err)
	}
	output, errors := s.Files(s.Tasks[3])
	env := s.Exported().With(job.Texts[string](s.Variables(s.Tasks[3]))...)
	got := []string{output, errors, strings.Join(s.Args, " ")}
	for name := range strings.FieldsSeq("KEPT DROPPED SET SLURM_JOB_ID SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_TASKS_PER_NODE SLURM_GTIDS SLURM_STEP_GPUS PMI_RANK") {
		got = append(got, env.Get(name))
	}
	if text := strings.Join(got, "|"); text != "7.3_03.1.b%|7.3_03.1.b%|x -K1|1||a=b|7|3|1|1|2(x2),1|2,3|4,5|3" {
		t.Errorf("got %s", text)
	}
}

func FuzzFlags(f *testing.F) {
	f.Add("-n4 -N2 --gpus-per-task=1 --gpu-bind=map_gpu:0*2,1 -m plane=2 --exact -w a[1-2] -K -W 3 ./program")
	f.Fuzz(func(t *testing.T, line string) {
		if command, err := srun.Parse(strings.Fields(line), nil); err == nil && command == nil {
			t.Error("there is neither a command nor an error")
		}
	})
}
