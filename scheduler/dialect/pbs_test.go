package dialect_test

import (
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func TestPBS(t *testing.T) {
	checkRequests(t, "#PBS", map[string]string{
		"-N fir -q long@head -P elm -A oak ; -N ash": "name=fir queue=long account=oak",

		"-l walltime=90": "time=1m30s", "-l walltime=2:03": "time=2m3s", "-l walltime=30:0:1.5": "time=30h0m1s", "-l walltime=1:2:0:0": "time=26h0m0s",
		"-l walltime=2h": "time=2h0m0s", "-l mem=2048": "mem=2K", "-l mem=1mw": "mem=8M",

		"-l nodes=3:ppn=2:gpus=1:shared:t4, mem=9gb": "nodes=3 gpus=1 features=t4 cpus=2 mem=3G",
		"-l nodes=n1:ppn=2+n2:ppn=5":                 "nodes=2 cpus=5 on=n1 n2",
		"-l nodes=1:ppn=3:walltime=1:30:00":          "cpus=3 time=1h30m0s",
		"-l nodes=2,ppn=6":                           "nodes=2 cpus=6",
		"-l nodes=3,tpn=1,gpus=2:shared":             "nodes=3 gpus=2 cpus=1",
		"-l nodes=1:ppn=all":                         "exclusive=true",
		"-l procs=9,tpn=3":                           "nodes=3 cpus=3",
		"-l pmem=2gb ; -l procs=3":                   "cpus=3 mem=6G",
		"-l pmem=2gb ; -l procs=3,mem=5gb":           "cpus=3 mem=5G",
		"-l gres=gpus:2":                             "gpus=2",

		"-l select=3:ncpus=2:ngpus=1":                     "nodes=3 packs=true gpus=1 cpus=2",
		"-l select=3:ncpus=2:mem=1gb -l place=pack:excl":  "cpus=6 mem=3G exclusive=true",
		"-l place=vscatter,select=ncpus=2+2:ncpus=4":      "nodes=3 cpus=4",
		"-l select=1:ngpus=1:vnode=^n4:phase=19:pcmem=5g": "gpus=1 not=n4",
		"-l ncpus=3:mem=2gb:ngpus=1":                      "gpus=1 cpus=3 mem=2G",
		"-l gpu_type=l4 ; -l select=1:ngpus=2":            "gpus=2 model=l4",
		"-l select=ngpus=1:gputype=l4 ; -l gpu_model=t4":  "gpus=1 model=l4",
		"-l ngpus=0 ; -l nodes=1:gpus=2":                  "",
		"-l gpu_type=l4":                                  "",

		"-l ngpus=0.5": "gpus=0.5", "-l shards=3": "shards=3", "-l ngpus=1,mig=1G.10gb": "mig=1g.10gb", "-l gpu_mem=7gb": "gpumem=7G",
		"-J 2-8:2 -W max_run_subjobs=3": "array=2-8:2%3", "-t 1-3,7%2 ; -J 1-9": "array=1-3,7%2",
		"-W depend=afterok:4.head:5[].head@head,afterany:6,group_list=oak": "after=4 after=5 after-any=6",
		"-a 0900": "begin=2027-02-01T09:00", "-a 300900": "begin=2027-03-30T09:00", "-a 2703011200.30": "begin=2027-03-01T12:00",
	})
}

// The forms are those that each tool's source writes.
func TestWorkflowToolsHeaders(t *testing.T) {
	for tool, table := range map[string]map[string]string{
		"Nextflow": {
			"-N nf-ALIGN_1 ; -o /w/.command.log ; -j oe ; -q long ; -P oak ; -l nodes=1:ppn=3 ; -l walltime=26:00:00 ; -l mem=7gb ; -t 0-4": "name=nf-ALIGN_1 queue=long account=oak cpus=3 mem=7G time=26h0m0s array=0-4",
			"-l select=1:ncpus=5:ngpus=1 ; -o /dev/null ; -l select=1:ncpus=3:mem=512mb ; -J 0-4":                                           "gpus=1 cpus=5 array=0-4",
			"-l ngpus=1 ; -l select=1:ncpus=3:mem=512mb":                                                                                    "gpus=1 cpus=3 mem=512M",
		},
		"dask-jobqueue": {
			"-N dask-worker ; -A oak ; -l select=1:ncpus=3:mem=13GB ; -l walltime=00:30:00 ; -e logs/ ; -o logs/": "name=dask-worker account=oak cpus=3 mem=13G time=30m0s",
			"-l select=1:ncpus=1:mem=2048kB": "cpus=1 mem=2M", "-l select=1:ncpus=1:mem=900B": "cpus=1 mem=900B",
		},
		"Parsl": {
			"-S /bin/bash ; -N parsl.htex.block-0.17.5 ; -m n ; -l walltime=00:10:00 ; -l select=2:ncpus=3:ngpus=1": "name=parsl.htex.block-0.17.5 nodes=2 packs=true gpus=1 cpus=3 time=10m0s",
			"-l nodes=2:ppn=3": "nodes=2 cpus=3",
		},
		"PSI/J": {
			`-N="my fit" ; -V ; -l select=2:ncpus=3:mpiprocs=3:mem=1073741824 ; -l place=scatter:exclhost ; -l walltime=0:10:0`: "name=my fit nodes=2 cpus=3 mem=1G time=10m0s exclusive=true",
			`-l nodes=2:ppn=3:gpus=1:mem=1048576 ; -n ; -q "long" ; -m "abe" ; -l "gpu_model=t4"`:                               "queue=long nodes=2 gpus=1 model=t4 cpus=3 mem=1M exclusive=true notify=fail,start,end",
			"-l select=2:ncpus=1:mpiprocs=1 ; -l place=scatter:shared":                                                          "nodes=2 cpus=1",
		},
	} {
		t.Run(tool, func(t *testing.T) { checkRequests(t, "#PBS", table) })
	}
}

func TestPBSRefusals(t *testing.T) {
	checkRefusals(t, "#PBS", map[string]string{
		"-l ngpu=1": `nearest is "ngpus"`, "-l waltime=1:00:00": `nearest is "walltime"`, "-l selct=1:ncpus=2": `nearest is "select"`,
		"-l fpga_mem=2": "no resource", "-l elapsed=1:00:00": "no resource", "-l select=1:cardmem=4gb": "no resource",
		"-l walltime=1.5:00:00": "not a time", "-l walltime=99999999999999999999": "not a time", "-l mem=-1gb": "not a size", "-l mem=4 gb": "not an option",
		"-l select=0": "1 or more", "-l ngpus=$G": "not expanded", "-l ngpus=1.5": "neither whole", "-l place=near": "not a placement",
		"-l ngpus=2,mig=1g.5gb": "one MIG instance", "-l shards=2,mig=1g.5gb": "ask for one of them", "-l select=2:shards=1,place=pack": "cannot be packed",
		"-l retries=500": "from 0 to", "-pe smp 4": "ncpus=N", "-L tasks=2": "does not know", "-j y": "oe, eo or n", "-J fir": "not an index", "-a 2599": "not a date",
		"-W depend=before:4": "cannot do that", "-W depnd=afterok:4": "no attribute", "-W x=GRES:gpu@2": "ngpus=N", "-W umask=9": "octal", "-v 1A": "not a variable",
	})
}

func TestPBSIgnored(t *testing.T) {
	checkIgnored(t, header("#PBS", "-m ae -c n ; -l select=1:scratch_local=5gb:rack=7,vmem=2gb ; -l nodes=4 ; -wd ; -W group_list=oak"),
		"2 -c n", "3 scratch_local=5gb", "3 rack=7", "3 vmem=2gb", "4 -l nodes=4", "5 -wd", "6 -W group_list=oak")
}

func TestPBSFiles(t *testing.T) {
	checkOutput(t, "#PBS", map[string]string{
		"-m n": "%x.o%A %x.e%A", "-j oe": "%x.o%A", "-j eo -e bad": "bad", "-J 1-2": "%x.o%A.%a %x.e%A.%a", "-t 1-2 -o a -e /dev/null": "a-%a /dev/null",
		"-J 1-2 -o a^array_index^ -e b/": "a%a b/", "-o head:/a/5%.$PBS_JOBID -e $HOME/${PBS_JOBNAME}": "/a/5%%.%A.tessel ~/%x", "-joe -o $HOMEWORK": "$HOMEWORK",
	})
	r := mustRead(t, header("#PBS", `-d $PBS_O_WORKDIR/fir -S /bin/zsh@n1 -h -V ; -v "A='1,B=2',C" ; -W umask=027,block=true ; -F "x 'y z'"`))
	if r.Files.Folder != "./fir" || r.Shell != "/bin/zsh" || !r.Hold || !r.Block || r.Export != script.ExportAll || *r.Umask != 0o27 ||
		!slices.Equal(r.Variables, []string{"A=1,B=2", "C"}) || !slices.Equal(r.Args, []string{"x", "y z"}) {
		t.Errorf("got %+v", r)
	}
}
