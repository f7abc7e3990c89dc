package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// slurmSettings are the fastest that were found. With an epilog, even one that does nothing, Slurm hands a GPU on
// at once and not at its next tick. It has no cgroups and no accounting daemon.
const slurmSettings = `ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=%[2]d
SlurmdPort=%[3]d
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=%[1]s/munge.socket
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
Epilog=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MaxJobCount=200000
MinJobAge=10
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket=64 ThreadsPerCore=1 Gres=gpu:8
PartitionName=all Nodes=ALL Default=YES
`

// startSlurm runs Debian's Slurm on loopback, with one node of 8 stand-in GPUs.
func startSlurm(b *testing.B) *benchedScheduler {
	needRoot(b)
	if _, err := exec.LookPath("slurmctld"); err != nil {
		b.Skip("needs Debian's slurmctld, slurmd, slurm-client and munge")
	}
	c := prepare(b)
	c.env, c.lifetime = append(c.env, "SLURM_CONF="+filepath.Join(c.work, "slurm.conf")), time.Hour
	ok := func(line ...string) string {
		result := finish(c.program(line...))
		if result.status != 0 {
			b.Fatalf("%q: %+v", line, result)
		}
		return result.stdout
	}
	ok("sh", "-ec", "mkdir state spool; for i in 0 1 2 3 4 5 6 7; do mknod gpu$i c 1 3; done; mungekey --create --keyfile=$PWD/munge.key")
	c.write("slurm.conf", fmt.Sprintf(slurmSettings, c.work, freePort(), freePort()))
	c.write("gres.conf", fmt.Sprintf("Name=gpu File=%s/gpu[0-7]\n", c.work))
	c.write("cgroup.conf", fmt.Sprintf("CgroupPlugin=cgroup/v1\nCgroupMountpoint=%s/none\n", c.work))
	// Slurm binds to what its host's name resolves to.
	daemon := func(line string) int {
		command := c.program("unshare", "--uts", "sh", "-c", "hostname localhost && exec "+line)
		check(b, command.Start())
		b.Cleanup(func() { _, _ = command.Process.Signal(syscall.SIGTERM), command.Wait() })
		return command.Process.Pid
	}
	daemon("munged -F -f --origin=127.0.0.1 --num-threads=10 --key-file=$PWD/munge.key --socket=$PWD/munge.socket --pid-file=$PWD/munge.pid --seed-file=$PWD/munge.seed")
	until(b, "munged listens", func() bool {
		_, err := os.Stat(filepath.Join(c.work, "munge.socket"))
		return err == nil
	})
	pid := daemon("slurmctld -D")
	daemon("slurmd -D")
	until(b, "Slurm's node is idle", func() bool { return strings.TrimSpace(finish(c.program("sinfo", "-h", "-o", "%T")).stdout) == "idle" })
	b.Cleanup(func() {
		ok("sh", "-ec", "scontrol update PartitionName=all State=DOWN; scancel --partition=all --state=RUNNING")
		until(b, "Slurm's jobs end", func() bool { return ok("squeue", "-h", "-t", "RUNNING,COMPLETING") == "" })
	})
	return &benchedScheduler{
		cluster: c, controller: pid, list: func() string { return ok("squeue") },
		send: func(script string, gpus int) {
			ok("sbatch", "-o", "/dev/null", fmt.Sprint("--gres=gpu:", gpus), script)
		},
	}
}
