package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Open MPI's mpirun and MPICH's mpiexec start a daemon on each node. In a Slurm job they do that with srun. In any
// other they would use ssh, and so leave the fence; these variables give them Tessel's own remote shell, and the job's nodes.

func (f Folder) remoteShell() string { return f.path("mpi", dialect.RemoteShell) }

func (f Folder) openMPIHosts(id job.AttemptID) string { return f.script(id) + ".openmpi" }

func (f Folder) hydraHosts(id job.AttemptID) string { return f.script(id) + ".hydra" }

func needsRemoteShell(start *link.Start) bool {
	return start.MultiNode() && !slices.Contains(start.Request.Origin.Dialects, job.Slurm)
}

// mpiVariables are defaults. Open MPI 4 reads those that begin with OMPI_, and Open MPI 5 those with PRTE_.
func (f Folder) mpiVariables(start *link.Start) (variables []string) {
	if start.MultiNode() {
		// Each rank then has the variables of its own node's daemon, and not those of the first node.
		variables = []string{"HYDRA_ENV=none"}
	}
	if !needsRemoteShell(start) {
		return variables
	}
	return append(variables,
		"OMPI_MCA_plm_rsh_agent="+f.remoteShell(), "OMPI_MCA_plm_rsh_no_tree_spawn=1", "OMPI_MCA_orte_default_hostfile="+f.openMPIHosts(start.Attempt),
		"PRTE_MCA_plm_ssh_agent="+f.remoteShell(), "PRTE_MCA_plm_ssh_no_tree_spawn=1", "PRTE_MCA_prte_default_hostfile="+f.openMPIHosts(start.Attempt),
		"OMPI_MCA_orte_keep_fqdn_hostnames=1", "PRTE_MCA_prte_keep_fqdn_hostnames=1",
		"HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC="+f.remoteShell(), "HYDRA_HOST_FILE="+f.hydraHosts(start.Attempt),
	)
}

// ranksOn is how many ranks a node takes: the slots of the job's script, or else one for each GPU, or else one for each CPU.
func ranksOn(request *job.Request, part job.Part) int {
	return cmp.Or(request.Origin.Slots, len(part.Devices), max(int(request.CPUs/inventory.OneCPU), 1))
}

func (f Folder) writeHostFiles(spec *supervisor.Spec) error {
	if !needsRemoteShell(&spec.Start) {
		return nil
	}
	var openMPI, hydra []byte
	for _, part := range spec.Parts {
		ranks := ranksOn(&spec.Request, part)
		openMPI, hydra = fmt.Appendf(openMPI, "%s slots=%d\n", part.Node, ranks), fmt.Appendf(hydra, "%s:%d\n", part.Node, ranks)
	}
	return errors.Join(writeFor(spec.Owner, f.openMPIHosts(spec.Attempt), openMPI), writeFor(spec.Owner, f.hydraHosts(spec.Attempt), hydra))
}
