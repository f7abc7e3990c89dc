package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// startWithApptainer has a user, and an image of BusyBox in the folder "box".
// `make test-containers` runs the tests that use this, with the folder of the program in TESSEL_TEST_APPTAINER.
func startWithApptainer(t *testing.T, nodes ...string) *cluster {
	folder := os.Getenv("TESSEL_TEST_APPTAINER")
	if folder == "" {
		skip(t, "needs Apptainer; run make test-containers")
	}
	needRoot(t)
	c := prepare(t, nodes...)
	c.env[0] += ":" + folder
	c.shell(`mkdir -p box/bin box/etc box/tmp box/var/tmp box/proc box/sys box/dev; touch box/etc/passwd box/etc/group; echo inside >box/marker
		cp "$(command -v busybox)" box/bin; for name in $(busybox --list); do [ $name = busybox ] || ln -s busybox box/bin/$name; done
		mknod -m 666 ../fuse c 10 229`)
	// An image in one file is read through FUSE, which some test machines keep for root.
	c.withMounts("mount -t tmpfs none /dev/shm; [ ! -e /dev/fuse ] || mount --bind " + filepath.Join(c.root, "fuse") + " /dev/fuse")
	c.start()
	c.env = append(c.env, "HOME="+c.work)
	return c.as(nobody)
}

func TestContainerHasTheJobsFolderVariablesAndFence(t *testing.T) {
	c := startWithApptainer(t, "n=2xT4")
	c.shell("mkdir ../data; echo data >../data/file")
	c.env = append(c.env, "OWN=$(touch evaluated) 'a'")
	for i, gpu := range c.nodes()[0].GPUs { // A container can open only the devices that are under /dev.
		c.as(nil).succeeds("cp", "-a", gpu.DevicePath, fmt.Sprintf("/proc/%d/root/dev/shm/gpu%d", c.pid("shim-n"), i))
	}
	id := c.submit("-g 1 --image box --mount ../data:/data:ro",
		`cat /marker /data/file; echo $(id -u) $PWD $TESSEL_GPUS "$OWN"; touch /data/new || echo read-only
		cat /dev/shm/gpu?; echo >ready; `+gate("end")+"; exit 3")
	c.await("ready")
	equal(t, c.ok("exec", id, "cat", "/marker"), "inside\n")
	c.open("end")
	c.ends(id, "failed", "exit", 3)
	contains(t, c.ok("logs", id), "inside\ndata\n65534 "+c.work+" 1 $(touch evaluated) 'a'\n", "read-only\n", "gpu0': No such device", "gpu1': Operation not permitted")
	contains(t, c.ok("show", id), "Image      box", "CPU time")

	contains(t, c.reach(c.submit("--image box --mem 40M", "x=$(yes | head -c 200000000)"), "failed").Reason.Code, "memory")
}

func TestContainerOfAScriptOrOfAStep(t *testing.T) {
	c := startWithApptainer(t, "a=1xT4", "b=1xT4").withCommandsOf("--slurm")
	id := c.script("#SBATCH --container-image=./box --container-workdir=/etc\ncat /marker; pwd")
	c.ends(id, "succeeded", "exit", 0)
	equal(t, ownLines(c.ok("logs", id)), "inside\n/etc\n")

	id = c.script(`#SBATCH -N2 --gres=gpu:1
test -e /marker || echo host
srun --container-image=./box --container-mounts=$PWD:/in sh -c 'echo $(cat /marker) $SLURM_PROCID $TESSEL_NODE $(ls /in/job.sh)'
tessel exec --on b --image box -- cat /marker
srun -N1 -n1 --container-image=./none true`)
	c.ends(id, "failed", "exit", 125)
	contains(t, sorted(c.ok("logs", id)), "host|inside|inside 0 a /in/job.sh|inside 1 b /in/job.sh", "node a has no image")
	c.prints("srun -Q --container-image=./box cat /marker", "inside")
}

func TestContainerGetsEachSignalOnceAndKeepsItsImageWhileItSaves(t *testing.T) {
	c := startWithApptainer(t, "n=2xT4")
	c.as(nil).shell("apptainer -q build box.sif box")
	images := []string{"box"}
	if _, err := os.Stat("/dev/fuse"); err == nil {
		images = append(images, "box.sif")
	}
	c.write("saver.sh", `trap 'echo warned >>$1' USR1; trap 'echo term >>$1; `+gate("$1.go")+`; cat /marker >>$1; exit' TERM; echo ready >$1; `+gate("never"))
	for i, image := range images {
		for j, launch := range []string{"#TESSEL --image " + image + "\nsh", "#SBATCH -N1\nsrun --container-image=./" + image + " sh", "apptainer exec " + image + " sh"} {
			name := "log" + strconv.Itoa(i) + strconv.Itoa(j)
			id := c.script(launch + " saver.sh " + name)
			c.await(name)
			c.reach(id, "running")
			c.ok("signal", id, "USR1")
			until(t, "it is warned", func() bool { return strings.Contains(c.read(name), "warned") })
			target := id
			if strings.Contains(launch, "srun") {
				target += ".0"
			}
			c.ok("cancel", target)
			until(t, "it saves", func() bool { return strings.Contains(c.read(name), "term") })
			c.open(name + ".go")
			c.run("wait", id)
			equal(t, c.read(name), "ready\nwarned\nterm\ninside\n")
		}
	}
}

func TestContainerThatCannotStartNamesTheCause(t *testing.T) {
	c := startWithApptainer(t, "n=1xT4")
	c.as(nil).shell("install -m 600 /dev/null secret.sif")
	for flags, want := range map[string]string{
		"--image none.sif": "node n has no image " + c.work + "/none.sif", "--image secret.sif": "cannot read the image",
		"--image box --mount /nowhere": "cannot mount /nowhere",
	} {
		reason := c.reach(c.submit(flags, "true"), "failed").Reason
		equal(t, reason.Code, "launch_failed")
		contains(t, reason.Text, want)
	}
	c.fails(2, words("submit --mount /data -- true"), "need an image")
	c.fails(2, words("submit --image box --mount /a:b -- true"), "must begin with /")
}

func TestNetworkContainerGoesOnlyToANodeWithTheRuntime(t *testing.T) {
	n := startNetwork(t, "")
	if strings.Contains(n.head.ok("nodes"), "apptainer") {
		skip(t, "needs a machine without Apptainer in its PATH")
	}
	n.node("n1")
	for _, command := range []string{"submit", "submit --dry-run"} {
		n.head.fails(2, words(command+" --image box -- true"), "none of the nodes that could run it have Apptainer")
	}
	m := n.machine("n2")
	m.shell("mkdir ../runtime; ln -s /bin/true ../runtime/apptainer")
	m.env = append([]string{m.env[0] + ":" + filepath.Join(m.root, "runtime")}, m.env[1:]...)
	equal(t, m.join(n.token(), "--simulate", "n2=2xV100").status, 0)
	for range 3 {
		equal(t, n.head.as(author).reach(n.head.as(author).submit("--image /", "true"), "succeeded").Attempts[0].Nodes[0], "n2")
	}
}
