package e2e

import (
	"strings"
	"testing"
)

func (c *cluster) trains(environment, header, lines string) string {
	c.t.Helper()
	id := c.script(header + "\nexport GLOO_SOCKET_IFNAME=lo PYTHONDONTWRITEBYTECODE=1 OMP_NUM_THREADS=1 PATH=$PATH:" + environment + "/bin\n" + lines)
	if result := c.run("wait", id); result.status != 0 {
		c.t.Fatalf("%+v\n%s", result, c.ok("logs", id))
	}
	return c.ok("logs", id)
}

func TestRealClientTorchrun(t *testing.T) {
	c, environment := startForSlurmClients(t, "a=2xT4", "b=2xT4")
	torchrun := "torchrun " + clientFile("torch_allreduce.py")
	contains(t, c.trains(environment, "#SBATCH -N2 --gres=gpu:2", "srun "+torchrun), "rank 0 of 4 on a sum 6", "rank 3 of 4 on b sum 6")
	// Two steps side by side each have a rendezvous of their own.
	output := c.trains(environment, "#TESSEL -g 2", "for i in 1 2; do tessel exec -g 1 -- "+torchrun+" & done; wait")
	equal(t, strings.Count(output, "rank 0 of 1 on "), 2)
}

// JAX connects to the first node by its name, so that is one which resolves to loopback.
func TestRealClientJAX(t *testing.T) {
	c, environment := startForSlurmClients(t, "localhost=2xT4", "other=2xT4")
	output := c.trains(environment, "#SBATCH -N2 --ntasks-per-node=2 --gres=gpu:2", "JAX_PLATFORMS=cpu srun "+environment+"/bin/python "+clientFile("jax_allgather.py"))
	contains(t, output, "rank 0 of 4 on localhost sum 6", "rank 3 of 4 on other sum 6")
}

func TestRealClientPyTorchGoesThroughThreeTimeLimitsAndAPreemption(t *testing.T) {
	c, environment := startForSlurmClients(t, "n=1xT4")
	c.shell("cp " + clientFile("resumable_train.py") + " train.py; " + commitAll)
	want := c.succeeds(environment+"/bin/python", "train.py", "none", "1000")
	id := strings.TrimSpace(c.ok(words("submit -g 1 --snapshot --preemptible -t 50s --signal USR1@10s --requeue-on-timeout -- " + environment + "/bin/python train.py last.pt 90")...))
	child := c.submit("--after "+id, "tail -n1 tessel-1.out")
	c.write("train.py", "broken since")
	until(t, "it has paused", func() bool { return strings.Contains(c.read("tessel-1.out"), "paused") })
	c.ok("submit", "--wait", "-g", "1", "--", "true")
	c.ok("wait", child)
	equal(t, c.show(id).history(), "preempted timeout timeout timeout exit")
	equal(t, c.ok("logs", child), want)
}
