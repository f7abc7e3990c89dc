package dialect_test

import (
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func TestEachDialectCanForbidARerun(t *testing.T) {
	checkRequests(t, "#SBATCH", map[string]string{"--no-requeue": "no-rerun=true", "--no-requeue ; --requeue": ""})
	checkRequests(t, "#PBS", map[string]string{"-r n": "no-rerun=true", "-r y": ""})
	checkRequests(t, "#BSUB", map[string]string{"-rn": "no-rerun=true", "-r": ""})
	checkRequests(t, "#$", map[string]string{"-r no": "no-rerun=true", "-r y": ""})
}

func TestWhatAJobCannotDoWithoutIsRefused(t *testing.T) {
	const host = "would run on the host"
	checkRefusals(t, "#SBATCH", map[string]string{
		"--container=/bundle": host, "--image=ubuntu": host, "--uenv=pytorch": host,
		"--bbf=stage.txt": "copy the files",
	})
	checkRefusals(t, "#PBS", map[string]string{
		"-l container_image=centos": host, "-l prologue=setup.sh": "from the script",
	})
	checkRefusals(t, "#BSUB", map[string]string{"-a docker(x)": host, "-app singularity": host, "-data in.txt": "copy the files"})
	checkRefusals(t, "#$", map[string]string{"-l docker,docker_images=*centos*": host})
}

func TestOnlyWhatMayMatterGetsAWarning(t *testing.T) {
	for prefix, table := range map[string]map[string]bool{
		"#SBATCH": {
			"--mail-type=TIME_LIMIT_80": true, "--deadline=18:00": true, "-C epyc": true, "--x11": true,
			"--hint=nomultithread": false,
		},
		"#PBS":  {"-l select=1:ncpus=2:infiniband=1": true, "-W group_list=oak": true, "-k oe": false},
		"#BSUB": {"-Q 1": true, "-M 9000": true, "-sp 50": false},
		"#$":    {"-l rt_F=1": true, "-dl 01011200": true, "-terse": false},
	} {
		for directive, want := range table {
			notes := mustRead(t, header(prefix, directive)).Ignored
			if got := slices.ContainsFunc(notes, func(n script.Note) bool { return n.Matters }); got != want || len(notes) == 0 {
				t.Errorf("%s %s: %+v", prefix, directive, notes)
			}
		}
	}
}

func TestExclusiveSlurmJobGetsItsNodesGPUsUnlessItChose(t *testing.T) {
	for directives, want := range map[string]bool{
		"-N1 --exclusive": true, "--exclusive --gres=tmp:9G": true,
		"--exclusive=user": false, "--exclusive --gres=gpu:1": false, "--exclusive --gres=none": false, "--exclusive --gpus=0": false,
	} {
		if got := mustRead(t, header("#SBATCH", directives)).Request.Origin.AllGPUs; got != want {
			t.Errorf("%s: %t", directives, got)
		}
	}
}

func TestMemoryForEachCPUGrowsWithAFlagThatAddsCPUs(t *testing.T) {
	for prefix, directives := range map[string]string{
		"#SBATCH": "-c 2 --mem-per-cpu=1G", "#PBS": "-l ncpus=2,pmem=1gb", "#BSUB": "-n 2 -R rusage[mem=1GB]", "#$": "-pe smp 2 -l h_vmem=1G",
	} {
		parsed := mustRead(t, header(prefix, directives))
		err := parsed.Override(&job.Edit{Fields: []job.Field{"cpus"}, Values: job.Request{CPUs: 8 * inventory.OneCPU}})
		if err != nil || parsed.Request.Memory != 8*inventory.GiB {
			t.Errorf("%s %s: %s, %v", prefix, directives, parsed.Request.Memory, err)
		}
	}
}
