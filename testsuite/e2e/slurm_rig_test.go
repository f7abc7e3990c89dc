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

	"github.com/tessel-scheduler/tessel/testsuite/ports"
)

// slurmSettings are the fastest that were found. With an epilog, even one that does nothing, Slurm hands a GPU on
// at once and not at its next tick. It has no cgroups.
const slurmSettings = `ClusterName=tessel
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
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,enable_user_top
SlurmdParameters=config_overrides
MaxJobCount=200000
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket=64 ThreadsPerCore=1 Gres=gpu:t4:8 RealMemory=524288
`

const slurmAccounting = `AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=%[2]d
AccountingStoragePass=%[1]s/munge.socket
AccountingStorageTRES=gres/gpu,gres/gpu:t4
AccountingStoreFlags=job_comment
`

const slurmdbdSettings = `AuthInfo=socket=%[1]s/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort=%[2]d
CommunicationParameters=NoInAddrAny
PidFile=%[1]s/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=%[3]d
StorageUser=root
`

// realSlurm is Debian's Slurm on loopback, with one node of 8 stand-in GPUs.
type realSlurm struct {
	*cluster
	controller int
}

func startRealSlurm(t testing.TB, settings string, withAccounting bool) *realSlurm {
	needRoot(t)
	if _, err := exec.LookPath("slurmctld"); err != nil {
		t.Skip("needs Debian's slurmctld, slurmd, slurm-client and munge")
	}
	s := &realSlurm{cluster: prepare(t)}
	s.env, s.lifetime = append(s.env, "SLURM_CONF="+filepath.Join(s.work, "slurm.conf")), time.Hour
	s.shell("mkdir state spool; for i in 0 1 2 3 4 5 6 7; do mknod gpu$i c 1 3; done; mungekey --create --keyfile=$PWD/munge.key")
	s.write("gres.conf", fmt.Sprintf("Name=gpu Type=t4 File=%s/gpu[0-7]\n", s.work))
	s.write("cgroup.conf", fmt.Sprintf("CgroupPlugin=cgroup/v1\nCgroupMountpoint=%s/none\n", s.work))
	s.daemon("munged -F -f --origin=127.0.0.1 --num-threads=10 --key-file=$PWD/munge.key --socket=$PWD/munge.socket --pid-file=$PWD/munge.pid --seed-file=$PWD/munge.seed")
	until(t, "munged listens", func() bool {
		_, err := os.Stat(filepath.Join(s.work, "munge.socket"))
		return err == nil
	})
	if withAccounting {
		settings += fmt.Sprintf(slurmAccounting, s.work, s.startAccounting())
	}
	s.write("slurm.conf", fmt.Sprintf(slurmSettings, s.work, ports.Free(), ports.Free())+settings)
	s.controller = s.daemon("slurmctld -D")
	s.daemon("slurmd -D")
	until(t, "Slurm's node is idle", func() bool { return strings.TrimSpace(finish(s.program("sinfo", "-h", "-o", "%T")).stdout) == "idle" })
	t.Cleanup(func() {
		s.shell("for p in $(sinfo -h -o %R); do scontrol update PartitionName=$p State=DOWN; done; scancel --state=RUNNING")
		until(t, "Slurm's jobs end", func() bool { return s.shell("squeue -h -t RUNNING,COMPLETING") == "" })
	})
	return s
}

// daemon gives a process id. Slurm binds to what its host's name resolves to.
func (s *realSlurm) daemon(line string) int {
	command := s.program("unshare", "--uts", "sh", "-c", "hostname localhost && exec "+line)
	check(s.t, command.Start())
	s.t.Cleanup(func() { _, _ = command.Process.Signal(syscall.SIGTERM), command.Wait() })
	return command.Process.Pid
}

// startAccounting gives the port of slurmdbd.
func (s *realSlurm) startAccounting() int {
	port, databasePort := ports.Free(), ports.Free()
	const database = "--no-defaults --datadir=$PWD/db --user=root --skip-name-resolve"
	s.shell("mariadb-install-db " + database)
	s.daemon(fmt.Sprintf("mariadbd %s --socket=$PWD/db.sock --bind-address=127.0.0.1 --port=%d --skip-grant-tables", database, databasePort))
	until(s.t, "MariaDB listens", func() bool { return listens(fmt.Sprint("127.0.0.1:", databasePort)) })
	check(s.t, os.WriteFile(filepath.Join(s.work, "slurmdbd.conf"), fmt.Appendf(nil, slurmdbdSettings, s.work, port, databasePort), 0o600))
	s.daemon("slurmdbd -D")
	until(s.t, "slurmdbd listens", func() bool { return listens(fmt.Sprint("127.0.0.1:", port)) })
	return port
}

func startBenchedSlurm(b *testing.B) *benchedScheduler {
	s := startRealSlurm(b, "SelectTypeParameters=CR_Core\nMinJobAge=10\nPartitionName=all Nodes=ALL Default=YES\n", false)
	list := func() string { return s.succeeds("squeue") }
	return &benchedScheduler{
		cluster: s.cluster, controller: s.controller, list: list, squeue: list,
		send: func(script string, gpus int) {
			s.succeeds("sbatch", "-o", "/dev/null", fmt.Sprint("--gres=gpu:", gpus), script)
		},
	}
}
