package e2e

import (
	"strings"
	"testing"
	"time"
)

func startForSlurmClients(t *testing.T, nodes ...string) (c *cluster, environment string) {
	c, environment = startForClients(t, nodes...)
	c.lifetime = 5 * time.Minute
	return c.withCommandsOf("--slurm"), environment
}

func TestRealClientSubmitit(t *testing.T) {
	c, environment := startForSlurmClients(t, "n=2xT4")
	printed := c.python(environment, "submitit_jobs.py")
	contains(t, printed, "cluster slurm\n", "array [0, 1, 4, 9] on 1 GPU each, all COMPLETED\n", "failure FAILED: division by zero\n",
		"resumed with 1 restart from a step above 0\n", "cancelled CANCELLED\n")
}

func TestRealClientLightningRequeuesItselfOnTwoNodes(t *testing.T) {
	c, environment := startForSlurmClients(t, "a=1xT4", "b=1xT4")
	c.write("train.sh", `#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1 --gres=gpu:1 --time=10 --signal=SIGUSR1@555
export GLOO_SOCKET_IFNAME=lo PYTHONDONTWRITEBYTECODE=1 OMP_NUM_THREADS=1
srun `+environment+"/bin/python "+clientFile("lightning_train.py")+"\n")
	if result := finish(c.program("bash", "-c", "sbatch -W train.sh")); result.status != 0 {
		t.Fatalf("%+v\n%s", result, c.read("slurm-1.out"))
	}
	contains(t, c.read("slurm-1.out"), "rank 0 of 2 on a begins", "rank 1 of 2 on b begins", "rank 0 of 2 on a resumes", "rank 1 of 2 on b resumes", "Handling auto-requeue signal")
	equal(t, c.show("1").history(), "requeued exit")
}

func TestRealClientDaskOnSlurm(t *testing.T) {
	c, environment := startForSlurmClients(t, "n=2xT4")
	c.env = append(c.env, "SCHEDULER=slurm")
	printed := c.python(environment, "dask_cluster.py")
	contains(t, printed, "sum 328350\n")
	for _, id := range words("1 2") {
		contains(t, printed, id+" "+c.show(id).gpus()[0]+"\n")
		contains(t, c.read("logs/dask-worker-"+id+".err"), "Start worker at")
	}
	until(t, "the workers have ended", func() bool { return c.listed("") == "" })
}

func TestRealClientParslOnSlurm(t *testing.T) {
	c, environment := startForSlurmClients(t, "n=1xT4")
	printed := c.python(environment, "parsl_slurm.py")
	contains(t, strings.ReplaceAll(printed, c.show("1").gpus()[0], "GPU"), "sum 328350\n", "1 GPU n\n", "\nRUNNING PENDING\n", "\n[True] RUNNING C")
	c.reach("1", "cancelled")
	c.reach("2", "cancelled")
}
