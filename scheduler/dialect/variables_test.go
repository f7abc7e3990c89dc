package dialect_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// started is job 12, or its member 3 with the number 57, on nodes n1 and up.
func started(r *job.Request) *link.Start {
	start := &link.Start{Request: *r}
	start.Attempt.Job, start.Attempt.Number = job.ID{Number: 12}, 1
	if r.Array.Count() > 0 {
		start.Attempt.Job.Index, start.Attempt.Job.Member, start.Alias = 3, true, 57
	}
	for _, node := range []inventory.NodeName{"n1", "n2"}[:r.Nodes] {
		start.Parts = append(start.Parts, job.Part{Node: node, CPUs: r.CPUs})
	}
	return start
}

// checkVariables takes NAME=VALUE, or a NAME that must be unset, with commas between them.
func checkVariables(t *testing.T, r *script.Directives, want string) {
	t.Helper()
	caller := script.Caller{Host: "desk", Folder: "/fir", Env: job.Environment{"HOME=/elm"}}
	got := slices.Concat(dialect.AtSubmission(&r.Request, caller), r.Derived(), r.Variables, dialect.AtLaunch(started(&r.Request), "/nodes"))
	for variable := range strings.SplitSeq(want, ", ") {
		named := slices.ContainsFunc(got, func(other string) bool { return strings.HasPrefix(other, variable+"=") })
		if named || strings.Contains(variable, "=") && !slices.Contains(got, variable) {
			t.Errorf("want %s, in %q", variable, got)
		}
	}
}

func TestVariables(t *testing.T) {
	for _, c := range []struct{ prefix, directives, want, nodeFile string }{
		{"#PBS", "-N ash -l nodes=2:ppn=2,walltime=60", "PBS_JOBID=12.tessel, PBS_JOBNAME=ash, PBS_O_WORKDIR=/fir, PBS_O_HOME=/elm, PBS_NODEFILE=/nodes, PBS_NP=4, NCPUS=2, PBS_WALLTIME=60, PBS_ARRAYID, PBS_O_TZ, SLURM_JOB_ID", "n1 n1 n2 n2 "},
		{"#PBS", "-J 1-5 -l select=1:ncpus=4:ompthreads=4", "PBS_JOBID=12[3].tessel, PBS_ARRAY_ID=12[].tessel, PBS_ARRAY_INDEX=3, PBS_ARRAYID=3, OMP_NUM_THREADS=4", "n1 "},
		{"#SBATCH", "-N 2 --ntasks-per-node=2 -c 3 --mem=1G", "SLURM_JOB_ID=12, SLURM_NTASKS=4, SLURM_CPUS_PER_TASK=3, SLURM_JOB_CPUS_PER_NODE=6(x2), SLURM_JOB_NODELIST=n1,n2, SLURM_JOB_NUM_NODES=2, SLURM_MEM_PER_NODE=1024, SLURM_RESTART_COUNT, PBS_JOBID", ""},
		{"#SBATCH", "-a 1-7:2", "SLURM_JOB_ID=57, SLURM_ARRAY_JOB_ID=12, SLURM_ARRAY_TASK_ID=3, SLURM_ARRAY_TASK_COUNT=4, SLURM_ARRAY_TASK_MAX=7, SLURM_SUBMIT_DIR=/fir, SLURM_NTASKS, SLURM_CPUS_PER_TASK", ""},
		{"#BSUB", "-J ash[1-5] -n 4 -R span[ptile=2]", "LSB_JOBID=12, LSB_JOBINDEX=3, LSB_JOBINDEX_END=5, LSB_JOBNAME=ash[3], LSB_DJOB_NUMPROC=4, LSB_MCPU_HOSTS=n1 2 n2 2, LS_SUBCWD=/fir", "n1 n1 n2 n2 "},
		{"#$", "-pe smp 3", "JOB_ID=12, NSLOTS=3, SGE_TASK_ID=undefined, SGE_O_WORKDIR=/fir, SGE_TASK_LAST", ""},
		{"#$", "-t 1-5:2", "NSLOTS=1, SGE_TASK_ID=3, SGE_TASK_LAST=5, SGE_TASK_STEPSIZE=2", ""},
	} {
		r := mustRead(t, header(c.prefix, c.directives))
		checkVariables(t, r, c.want)
		if got := strings.ReplaceAll(dialect.NodeFile(started(&r.Request)), "\n", " "); got != c.nodeFile {
			t.Errorf("%s: the nodes are %q, want %q", c.directives, got, c.nodeFile)
		}
	}
}

func TestVariablesFollowFlags(t *testing.T) {
	edit := &job.Edit{Fields: []job.Field{"cpus", "gpus", "mem"}, Values: job.Request{CPUs: 4 * inventory.OneCPU, Memory: inventory.GiB}}
	for _, c := range []struct{ prefix, directives, want string }{
		{"#SBATCH", "-n 2 -c 9 -G 2 --mem-per-cpu=1G", "SLURM_NTASKS=2, SLURM_CPUS_PER_TASK=2, SLURM_GPUS, SLURM_MEM_PER_CPU"},
		{"#SBATCH", "-n 1", "SLURM_NTASKS=1, SLURM_CPUS_ON_NODE=4"},
		{"#PBS", "-l nodes=1:ppn=9", "PBS_NP=4"},
		{"#PBS", "-l select=1:ncpus=9:mpiprocs=2", "PBS_NP=2"},
		{"#BSUB", "-n 2", "LSB_DJOB_NUMPROC=4"},
		{"#$", "-pe smp 9", "NSLOTS=4"},
	} {
		r := mustRead(t, header(c.prefix, c.directives))
		if err := r.Override(edit); err != nil {
			t.Fatal(err)
		}
		checkVariables(t, r, c.want)
	}
}

func TestMemoryForEachCPUStaysSetWhenAFlagAddsCPUs(t *testing.T) {
	r := mustRead(t, header("#SBATCH", "-c 2 --mem-per-cpu=1G"))
	if err := r.Override(&job.Edit{Fields: []job.Field{"cpus"}, Values: job.Request{CPUs: 4 * inventory.OneCPU}}); err != nil {
		t.Fatal(err)
	}
	checkVariables(t, r, "SLURM_MEM_PER_CPU=1024, SLURM_CPUS_PER_TASK=4, SLURM_MEM_PER_NODE=4096")
}
