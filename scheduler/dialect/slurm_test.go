package dialect_test

import (
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func TestSlurm(t *testing.T) {
	checkRequests(t, "#SBATCH", map[string]string{
		"-Jfir --part short,long -q low -A oak": "name=fir queue=short,long account=oak qos=low",
		"--cpus=3 ; -c 5":                       "cpus=5",

		"-t 9": "time=9m0s", "-t 9:01": "time=10m0s", "-t 1:2:0": "time=1h2m0s", "-t 1-2": "time=26h0m0s", "-t 1-2:3": "time=26h3m0s",
		"-t 1-2:3:4": "time=26h4m0s", "-t 0": "", "-t UNLIMITED": "",

		"--mem=512": "mem=512M", "--mem=0": "", "--mem=MaxMemPerNode": "", "--mem=3G ; --mem-per-cpu=2g -c 4": "cpus=4 mem=8G",
		"-G 3 --mem-per-gpu=5GB --cpus-per-gpu=2": "gpus=3 cpus=6 mem=15G",

		"-N 3 -n 7 -c 2":                           "nodes=3 cpus=6",
		"-n 6 --ntasks-per-node=2":                 "nodes=3 cpus=2",
		"-N 2-5 -n 12 --ntasks-per-node=3":         "nodes=4 cpus=3",
		"-N 1 -n 6 --ntasks-per-node=2":            "cpus=6",
		"-N 1 -n 1 --ntasks-per-node=6":            "cpus=1",
		"-N 3 -n 1":                                "cpus=1",
		"-N 2,4":                                   "nodes=4 sizes=4nodes,2nodes",
		"-w n[08-09],m -x k[1,3]":                  "nodes=3 on=n08 n09 m not=k1 k3",
		"-N 2 -G 6":                                "nodes=2 gpus=3",
		"-G 6 --gpus-per-node=2":                   "nodes=3 gpus=2",
		"-N 1 -G 4 --gpus-per-task=1":              "gpus=4",
		"-n 4 --gpus-per-task=1 --gres=gpu:2":      "nodes=2 gpus=2 cpus=2",
		"-G 2 --ntasks-per-gpu=3":                  "gpus=2 cpus=6",
		"--gpus-per-socket=2 --sockets-per-node=2": "gpus=4",
		"-n 2 --tres-per-task=cpu=3,gres/gpu:l4=1": "gpus=2 model=l4 cpus=6",

		"--gres=gpu": "gpus=1", "--gres=gpu:2080ti": "gpus=1 model=2080ti", "--gres=gpu:t4:0": "", "--gres=mps:25": "gpus=0.25",
		"--gres=gpu:2 ; --gres=shard:l4:3":    "shards=3 model=l4",
		"--gres=gpu:2,lscratch:40,ccc:80":     "gpus=2",
		"--gres=gpu:1,VramPerGpu:18G":         "gpus=1 gpumem=18G",
		"--gres=gpu:h100:2g.20gb:1":           "mig=2g.20gb features=h100",
		"-G a30_1g.6gb:1":                     "mig=1g.6gb features=a30",
		"-C k80 ; -C '[l4|a30]&!(t4|p4)&!m6'": "features=l4 a30",

		"-a 1-9%2 ; -a 3-7:2": "array=3-7:2", "-a 1-4%0": "array=1-4",
		"-d afterok:5:6,afternotok:7,8,9": "after=5 after=6 after-failure=7 after-any=8 after-any=9",
		"-d singleton":                    "after-any=''",
		"--signal=B:USR1@600 -t 4":        "time=4m0s signal=SIGUSR1 before=2m0s",
		"--begin=now+2hours":              "begin=2027-01-31T16:30",
		"--begin=noon":                    "begin=2027-02-01T12:00",
		"--exclusive -i /dev/null":        "exclusive=true",

		// As submitit writes it.
		"--array=0-5%2 ; --job-name=fit ; --nodes=1 ; --open-mode=append ; --signal=USR2@90 ; --time=45 ; --wckey=submitit ; --gpus-per-node=2 ; " +
			"--ntasks-per-node=2 ; --cpus-per-task=5 ; --mem=30GB ; --comment='a b'": "name=fit gpus=2 cpus=10 mem=30G time=45m0s array=0-5%2 signal=SIGUSR2 before=1m30s",
	})
}

func TestSlurmRefusals(t *testing.T) {
	checkRefusals(t, "#SBATCH", map[string]string{
		"--gpus-per-nod3=2": `nearest is "gpus-per-node"`, "-memory=3G": "does not know", "--node=2": "--nodelist or --nodes",
		"--mem": "missing", "--gpus=": "missing", "--hold=yes": "takes no value", "--mem=3 G": "not an option", "-J two words": "not an option",
		"--mem=lots": "not a size", "--mem=99999999999T": "too large", "-c 99999999999999999999": "whole number", "-c $N": "not expanded",
		"-N 0": "1 or more", "-t 1:2:3:4": "not a time", "-t 9999999999": "not a time", "--time = 5": "not a time",
		"--gres=fpga:1": "no resource", "--gres=gpu:-1": "whole number", "--gres=gpu:t4:1,gpu:l4:1": "one kind", "--gres=mps:150": "at most 100",
		"--gres=gpu:1g.5gb:2": "one MIG instance", "--gres=shard:2 ; -G 2": "ask for one of them", "--tres-per-task=license/x=1": "cannot do that",
		"-a 5-1": "backwards", "-x n[1-4": "bracket", "-x n[1-9999]": "1024 names", "-x n[1-99999]": "at most 10000", "-w n1 ; -x n1": "both name",
		"-d after:5": "cannot do that", "-d afterok:$ID": "not expanded", "hetjob": "cannot do that", "-A caf\xe9": "printable", "--begin=1901-01-01": "between",
	})
}

func TestSlurmIgnored(t *testing.T) {
	checkIgnored(t, header("#SBATCH", "--mail-user a@example.org b@example.org ; --gpu_cmode=shared -v ; --hint=nomultithread ; --gres=gpu:1,tmp:9G ; --gres=gpu:2 ; -N 2 -n 1"),
		"2 b@example.org", "3 --gpu_cmode=shared", "3 -v", "4 --hint=nomultithread", "5 tmp:9G", "6 the --gres before --gres=gpu:2", "7 -N 2")
}

func TestSlurmFiles(t *testing.T) {
	checkOutput(t, "#SBATCH", map[string]string{
		"-c 1": "slurm-%j.out", "-o %x.%J.%t -e %A_%3a.%s.100%%": "%x.%J.0 %A_%3a.batch.100%%", "-o caf\xe9.log": "caf\xe9.log",
	})
	r := mustRead(t, header("#SBATCH", "-D $HOME/fir --open-mode=append -H -W ; --export=NONE,A=1,2,B"))
	if r.Files.Folder != "~/fir" || !r.Files.Append || !r.Hold || !r.Block || r.Export != script.ExportNone || !slices.Equal(r.Variables, []string{"A=1,2", "B"}) {
		t.Errorf("got %+v", r)
	}
}
