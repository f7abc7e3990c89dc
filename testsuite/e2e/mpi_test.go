package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// mpiCluster has two nodes with no ssh, and a user on a third machine. It needs Debian's Open MPI, MPICH and libpmi2.
type mpiCluster struct {
	*cluster
	nodes []*machine
}

func startForMPI(t *testing.T) *mpiCluster {
	n := startNetwork(t, "")
	m := &mpiCluster{nodes: []*machine{n.node("n1"), n.node("n2")}, cluster: n.login().as(author)}
	m.env = append(m.env, "HOME="+m.work)
	n.resolveNames(m.nodes...)
	return m
}

// compile gives a path that all machines have.
func (m *mpiCluster) compile(compiler, source string, flags ...string) string {
	path := filepath.Join(m.root, filepath.Base(compiler)+"-"+source)
	m.as(nil).succeeds(append([]string{compiler, "-o", path, must(filepath.Abs("testdata/mpi/" + source + ".c"))}, flags...)...)
	return path
}

var rankLine = regexp.MustCompile(`rank \d+ of (.*) pid (\d+)`)

// checkAllreduce runs four ranks. While they wait, each must be in a cgroup of its own node's; and they must end with the job.
func (m *mpiCluster) checkAllreduce(header, launch string) {
	m.t.Helper()
	id := m.script(header + "\nexport OWN=own\n" + launch + " && " + launch + " hang")
	var lines [][]string
	until(m.t, "each rank of both runs has printed: "+header+" "+launch, func() bool {
		output := m.run("logs", id).stdout
		if j := m.show(id); !j.EndedAt.IsZero() {
			m.t.Fatalf("%s %s: %s\n%s", header, launch, j.Reason.Text, m.run("logs", id).stdout)
		}
		lines = rankLine.FindAllStringSubmatch(output, -1)
		return len(lines) == 8
	})
	gpus, counts := m.show(id).gpus(), map[string]int{}
	for i, line := range lines {
		counts[line[1]]++
		for place, node := range m.nodes {
			if i >= 4 && strings.Contains(line[1], "on "+node.name) {
				contains(m.t, string(must(os.ReadFile("/proc/"+line[2]+"/cgroup"))), filepath.Base(node.cgroups()[0]), m.nodes[place].name)
			}
		}
	}
	for i, node := range m.nodes {
		want := fmt.Sprintf("4 sum 6 on %s as %[1]s with %s and own", node.name, strings.Join(gpus[2*i:][:2], ","))
		if counts[want] != 4 {
			m.t.Errorf("%s %s: want %q four times, got %v", header, launch, want, counts)
		}
	}
	m.ok("cancel", id)
	m.reach(id, "cancelled")
	for _, line := range lines[4:] {
		equal(m.t, alive(must(strconv.Atoi(line[2]))), false)
	}
}

const slurmHeaderForMPI = "#SBATCH -N2 --ntasks-per-node=2 --gres=gpu:v100:2"

var headersForMPI = []string{
	slurmHeaderForMPI, "#PBS -l select=2:ncpus=2:mpiprocs=2:ngpus=2", "#BSUB -n 4 -R 'span[ptile=2]' -gpu num=2", "#TESSEL --nodes 2 -g 2",
}

// TESSEL_TEST_MPI names the prefixes of more builds to try, with colons between them.
func TestNetworkMPIRun(t *testing.T) {
	t.Parallel()
	builds := map[string][2]string{"Open MPI": {"mpicc.openmpi", "mpirun.openmpi"}, "MPICH": {"mpicc.mpich", "mpiexec.mpich"}}
	for _, prefix := range filepath.SplitList(os.Getenv("TESSEL_TEST_MPI")) {
		builds[prefix] = [2]string{prefix + "/bin/mpicc", prefix + "/bin/mpirun"}
	}
	for name, build := range builds {
		t.Run(name, func(t *testing.T) {
			m := startForMPI(t)
			m.env = append(m.env, "OMPI_CC=cc", "MPICH_CC=cc")
			program := m.compile(build[0], "allreduce", "-Wl,-rpath,"+filepath.Dir(must(exec.LookPath(build[0])))+"/../lib")
			for _, header := range headersForMPI {
				m.checkAllreduce(header, build[1]+" "+program)
			}
		})
	}
}

func TestNetworkSrunStartsMPIPrograms(t *testing.T) {
	m := startForMPI(t)
	program := m.compile("mpicc.mpich", "allreduce")
	m.checkAllreduce(slurmHeaderForMPI, "srun "+program)
	m.ends(m.script(slurmHeaderForMPI+"\nsrun "+program+" abort"), "failed", "exit", 42)
	early := m.script(slurmHeaderForMPI + "\nsrun sh -c '[ $SLURM_PROCID = 1 ] && exit 4; exec " + program + "'")
	m.ends(early, "failed", "exit", 4)
	contains(t, m.ok("logs", early), "rank 1 ended without MPI_Finalize")

	id := m.script(slurmHeaderForMPI + "\nsrun --mpi=pmi2 " + m.compile("cc", "pmi2", "-lpmi2"))
	m.ends(id, "succeeded", "exit", 0)
	equal(t, strings.ReplaceAll(sorted(m.ok("logs", id)), " in (vector,(0,2,2))", ""), "0 of 4 got 1;=|1 of 4 got 4;=|2 of 4 got 9;=|3 of 4 got 0;=")

	id = m.script(slurmHeaderForMPI + "\nsrun " + m.compile("mpicc.openmpi", "allreduce"))
	m.ends(id, "failed", "exit", 1)
	contains(t, m.ok("logs", id), "needs PMIx", "mpirun -n 4")
}
