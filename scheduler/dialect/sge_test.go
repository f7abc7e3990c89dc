package dialect_test

import "testing"

func TestGridEngine(t *testing.T) {
	checkRequests(t, "#$", map[string]string{
		"-N elm -q long.q@@cards -P oak ; -N fir": "name=fir queue=long.q account=oak",

		"-l h_rt=90": "time=1m30s", "-l h_rt=2::": "time=2h0m0s", "-l time=:45:": "time=45m0s", "-l s_rt=60": "time=1m0s", "-l s_rt=60,h_rt=90": "time=1m30s signal=SIGUSR1 before=30s", "-l h_rt=INFINITY,h_vmem=INFINITY": "",
		"-pe smp 3-6 -l h_vmem=9G ; -l h_vmem=2G, mem=1G": "cpus=3 mem=6G",
		"-l h_rt=60 gpu=2 -N fir":                         "name=fir gpus=2 time=1m0s",

		"-l gpu": "gpus=1", "-l gpu=0.5": "gpus=0.5", "-l gpu=true ; -l gpu=false": "", "-l gpu=k80": "gpus=1 features=k80", "-l coproc_l4=3": "gpus=3 features=l4",
		"-l gpu=true -pe gpu 3": "gpus=3", "-pe gpu-l4 2": "gpus=2 features=l4", "-l gpu=1 -pe gpu 6": "gpus=1 cpus=6",
		"-l gpus=1,gpu_type=l4|t4,gpu_memory=9G": "gpus=1 gpumem=9G model=l4 t4",
		"-l gpu=1,gpu_type=!(l4|t4)":             "gpus=1",
		"-soft -l gpu=1 -hard -l h=n1,excl":      "on=n1 exclusive=true",

		"-t 4-12:4 -tc 2": "array=4-12:4%2", "-t 1:7": "array=1-7", "-tc 2": "",
		"-hold_jid 4,fir -hold_jid_ad 5": "after-any=4 after-each=5 after-any='fir'",
	})
}

func TestGridEngineRefusals(t *testing.T) {
	checkRefusals(t, "#$", map[string]string{
		"-l h_rt=1:30": "two ways", "-l walltime=1:00:00": "h_rt=", "-l gpu=$N": "not expanded", "-l gpu=2x": "not a number", "-l gpu=2,gpu_type=1g.5gb": "one MIG instance",
		"-l h_vmem=much": "not a size", "-pe smp": "missing", "-pe smp many": "whole number", "-j maybe": "neither yes nor no", "-mods l_hard h_rt 5": "does not know",
	})
}

func TestGridEngineIgnored(t *testing.T) {
	checkIgnored(t, header("#$", "-cwd -R y -p -20 ; -l tmpfs=5G,gpu_c=8 ; -soft -l gpu=1"), "2 -R y", "2 -p -20", "3 tmpfs=5G", "3 gpu_c=8", "4 gpu=1")
}

func TestGridEngineFiles(t *testing.T) {
	checkOutput(t, "#$", map[string]string{
		"-cwd": "%x.o%A %x.e%A", "-t 1-2 -j y": "%x.o%A.%a", "-t 1-2 -o :$JOB_NAME_$TASK_ID -e ${HOME}/$JOB_ID": "%x_%a ~/%A", "-j y -o $TASK_ID": "undefined",
	})
}
