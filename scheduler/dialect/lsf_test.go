package dialect_test

import "testing"

func TestLSF(t *testing.T) {
	checkRequests(t, "#BSUB", map[string]string{
		`-Jfir -q "a b" -P oak ; -J elm`: "name=fir queue=a,b account=oak",
		"-W 95":                          "time=1h35m0s", "-W 26:05/n1": "time=26h5m0s",
		`-J "fir[1-9:2,20]%3"`: "name=fir array=1-9:2,20%3", "-J fir[23]": "name=fir array=23",

		`-n 4,4 -R "rusage[mem=3GB]"`:                  "cpus=4 mem=12G",
		`-n 4 -R "rusage[mem=3GB/host]" -M 5GB`:        "cpus=4 mem=5G",
		`-n4 -M9000 -R "rusage [mem=9000]"`:            "cpus=4",
		`-n 7 -R span[ptile=3] rusage[mem=1G, tmp=50]`: "nodes=3 cpus=3 mem=3G",
		`-n 2 -R "span[ptile=16]"`:                     "cpus=2",
		`-n 2 -R "affinity[core(3):cpubind=core]"`:     "cpus=6",
		`-R affinity[thread*5]`:                        "cpus=5",
		"-nnodes 3 -x":                                 "nodes=3 exclusive=true",

		"-gpu -": "gpus=1", `-n 4 -R span[ptile=2] -gpu "num=1/task"`: "nodes=2 gpus=2 cpus=2",
		`-gpu "num=1:mig=1:mode=exclusive_process:aff=no"`: "mig=1g",
		`-gpu "gmodel=NVIDIAL4:gmem=2048:num=2"`:           "gpus=2 gpumem=2G model=NVIDIAL4",
		`-gpu gmodel=K80-10G`:                              "gpus=1 gpumem=9G model=K80",
		`-R "rusage[ngpus_excl_p=3]"`:                      "gpus=3",
		`-gpu num=2 ; -R "rusage[ngpus_physical=1]"`:       "gpus=2",

		`-m "n1+2 n2@east" -R "select[hname!='n3']" -R "l4 || t4"`: "features=l4 t4 on=n1 n2 not=n3",
		`-w "done(4) && ended('fir*') && exit(5)"`:                 "after=4 after-failure=5 after-any='fir*'",
		"-wa USR1 -wt 5 -b 2:1:8:05":                               "signal=SIGUSR1 before=5m0s begin=2027-02-01T08:05",
	})
}

func TestLSFRefusals(t *testing.T) {
	checkRefusals(t, "#BSUB", map[string]string{
		"-gpus 1": `nearest is "gpu"`, "-gpu nun=2": "not a setting", "-gpu num=2/core": "/task or /host", "-gpu num=2:mig=1": "one MIG instance",
		"-W 1:00:00": "not a time", "-n 4 8": "not an option", "-M 4 GB": "not an option", "-J fir[1-4": "indices", "-J fir [1-4]": "not an option",
		"-R rusage[mem=4GB": "bracket", "-R usage[mem=4GB]": "no section", "-R span[ptiles=2]": "there is no", "-R rusage[gpu_cards=2]": "there is no",
		`-R "1*{span[hosts=1]} + 2*{span[ptile=1]}"`: "cannot do that", `-w "done(4) || done(5)"`: "cannot do that", "-E check": "cannot do that",
	})
}

func TestLSFIgnored(t *testing.T) {
	checkIgnored(t, header("#BSUB", "-N when it ends ; -M 9000 ; -gpu mode=shared ; -R span[gtile=2] ; -gpu num=2 ; -a openmpi"),
		"2 when it ends", "3 memory of 9000", "4 mode=shared", "5 gtile=2", "6 -gpu num=2", "7 -a openmpi")
}

func TestLSFFiles(t *testing.T) {
	checkOutput(t, "#BSUB", map[string]string{"-n 1": "", "-o %J.%I.%x the log": "%A.0.%%x", "-J a[1-2] -oo %J.%I -eo %U": "%A.%a %u"})
	for directive, want := range map[string]bool{"-o a": true, "-oo a": false} {
		if got := mustRead(t, header("#BSUB", directive)).Files.Append; got != want {
			t.Errorf("%s: appends is %v", directive, got)
		}
	}
}
