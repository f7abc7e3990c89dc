package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// `make test-clients` runs these. TESSEL_TEST_CLIENTS names a Python environment with the tools.
func startForClients(t *testing.T, nodes ...string) (c *cluster, environment string) {
	environment = os.Getenv("TESSEL_TEST_CLIENTS")
	if environment == "" {
		skip(t, "needs the real workflow tools; run make test-clients")
	}
	c = start(t, nodes...)
	c.env = append(c.env, "HOME="+c.work)
	return c, environment
}

func clientFile(name string) string { return must(filepath.Abs("testdata/clients/" + name)) }

func (c *cluster) python(environment, name string) string {
	c.t.Helper()
	// Parsl starts its helpers by name.
	c.env = append(c.env, "PATH="+strings.Join([]string{filepath.Join(c.root, "links"), bin, environment + "/bin", os.Getenv("PATH")}, ":"), "PYTHONDONTWRITEBYTECODE=1")
	result := finish(c.program(environment+"/bin/python", clientFile(name)))
	if result.status != 0 {
		c.t.Fatalf("%s: %+v", name, result)
	}
	c.t.Log(result.stdout)
	return result.stdout
}

func TestRealClientDask(t *testing.T) {
	c, environment := startForClients(t, "n=2xT4")
	printed := c.python(environment, "dask_cluster.py")
	contains(t, printed, "sum 328350\n")
	for _, id := range words("1 2") {
		contains(t, printed, id+".tessel "+c.show(id).gpus()[0]+"\n")
		contains(t, c.read("logs/"+id+".tessel.ER"), "Start worker at", "tcp://127.0.0.1:")
	}
	until(t, "the workers have ended", func() bool { return c.listed("") == "" })
}

func TestRealClientParsl(t *testing.T) {
	c, environment := startForClients(t, "n=1xT4")
	printed := c.python(environment, "parsl_pbspro.py")
	contains(t, printed, "sum 328350\n", "1.tessel "+c.show("1").gpus()[0]+" n\n", "\nRUNNING PENDING\n", "\n[True] RUNNING C")
	c.reach("1", "cancelled")
	c.ends("2", "cancelled", "cancelled", -1)
}

func (c *cluster) snakemake(target string) *exec.Cmd {
	command := c.program("snakemake", target, "--snakefile", clientFile("Snakefile"), "--jobs", "2",
		"--cluster", "qsub -l ncpus={threads},ngpus=1", "--cluster-status", "tessel status", "--cluster-cancel", "qdel")
	command.Env = append(command.Env, "CI=true") // Snakemake then polls every second, and not every ten.
	return command
}

func TestRealClientSnakemake(t *testing.T) {
	c, _ := startForClients(t, "n=2xT4")
	t.Log("version", finish(c.program("snakemake", "--version")).stdout)
	if result := finish(c.snakemake("all")); result.status != 0 {
		t.Fatalf("%+v", result)
	}
	equal(t, c.read("sum.txt"), "13\n")
	equal(t, c.listed("--state succeeded"), "1 2 3")
	result := finish(c.snakemake("fails"))
	equal(t, result.status, 1)
	contains(t, result.stderr, "Error in rule fails", "4.tessel")
	c.ends("4", "failed", "exit", 1)
}

func TestRealClientSnakemakeLearnsOfAKilledJob(t *testing.T) {
	c, _ := startForClients(t, "n=1xT4")
	workflow := c.begin(c.snakemake("endless"))
	c.await("begun")
	c.reach("1", "running")
	c.pbs("qsig -s KILL 1")
	workflow.exits(1, "Error in rule endless", "1.tessel")
}

func TestRealClientSnakemakeCancelsItsJobs(t *testing.T) {
	c, _ := startForClients(t, "n=1xT4")
	workflow := c.begin(c.snakemake("endless"))
	c.await("begun")
	workflow.signal(syscall.SIGINT)
	c.reach("1", "cancelled")
	workflow.exits(1)
}
