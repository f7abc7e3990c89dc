package dialect_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
)

func mustReadFlags(t *testing.T, args string) *pbs.Flags {
	t.Helper()
	flags, err := pbs.ReadFlags(strings.Fields(args), now)
	if err != nil {
		t.Fatalf("%s: %v", args, err)
	}
	return flags
}

func TestFlagsOutrankDirectives(t *testing.T) {
	for _, c := range []struct{ args, prefix, directives, want, files string }{
		{"-N fir -l walltime=60", "#PBS", "-N elm -l walltime=90,ncpus=2", "name=fir cpus=2 time=1m0s", ""},
		{"-l ngpus=3", "#PBS", "-l select=1:ncpus=2:ngpus=1", "gpus=3 cpus=2", ""},
		{"-l select=1:ncpus=4", "#PBS", "-l nodes=2:gpus=1", "cpus=4", ""},
		{"-l ngpus=0", "#PBS", "-l select=1:ngpus=1:gpu_mem=4gb:gpu_model=t4", "", ""},
		{"-l shards=2", "#PBS", "-l ngpus=2", "shards=2", ""},
		{"-l ngpus=1", "#PBS", "-l mig=1g.5gb", "gpus=1", ""},
		{"-l select=1:gpu_model=l4", "#PBS", "-l ngpus=1,gpu_type=t4", "gpus=1 model=l4", ""},
		{"-t 1-2 -W depend=afterany:4", "#PBS", "-J 1-9 -W depend=afterok:5", "array=1-2 after-any=4", "%x.o%A-%a %x.e%A-%a"},
		{"-C #Q", "#Q", "-N fir", "name=fir", ""},
		{"-l gpu_model=l4,ncpus=2", "#SBATCH", "-G t4:2 -c 6", "gpus=2 model=l4 cpus=2", "slurm-%j.out"},
		{"-l ngpus=0", "#SBATCH", "--gres=gpu:t4:1,gpumem:4G", "", ""},
		{"-l gpu_model=l4", "#SBATCH", "-c 2", "cpus=2", ""},
		{"-l select=2,chunk=3", "#SBATCH", "-a 1-9", "nodes=2 packs=true array=1-9 chunk=3", ""},
		{"-j oe", "#SBATCH", "-o a -e b", "", "a"},
		{"-e c", "#SBATCH", "-o a -e b", "", "a c"},
		{"-l walltime=60", "#SBATCH", "--signal=USR1@300", "time=1m0s signal=SIGUSR1 before=30s", ""},
		{"-J 1-2 -l ngpus=1", "#$", "-l gpu_type=t4", "gpus=1 model=t4 array=1-2", "%x.o%A.%a %x.e%A.%a"},
	} {
		parsed, _, err := mustReadFlags(t, c.args).Read(header(c.prefix, c.directives), dialect.All())
		if err != nil {
			t.Errorf("%s over %s: %v", c.args, c.directives, err)
		} else if got := describe(&parsed.Request); got != c.want || c.files != "" && streams(parsed) != c.files {
			t.Errorf("%s over %s:\n got %s, %s\nwant %s, %s", c.args, c.directives, got, streams(parsed), c.want, c.files)
		}
	}
}

func TestFlagsOutrankVariablesAndBlocking(t *testing.T) {
	parsed, _, err := mustReadFlags(t, "-v A=flag -W block=false").Read([]byte("#SBATCH -c 1\n#PBS -v A=line -W block=true\n"), dialect.All())
	if err != nil || parsed.Block || !slices.Equal(parsed.Variables, []string{"A=line", "A=flag"}) {
		t.Errorf("got %+v, %v", parsed, err)
	}
}

func TestOperands(t *testing.T) {
	flags := mustReadFlags(t, "–N fir a–b -hz - -- ls –l")
	if flags.Request.Name != "fir" || !flags.Hold || !flags.Silent || list(flags.Operands) != "a–b -" || list(flags.Command) != "ls –l" {
		t.Errorf("got %+v, %q and %q", flags.Directives, flags.Operands, flags.Command)
	}
	if _, err := pbs.ReadFlags([]string{"-l", "mem=lots"}, now); err == nil || !strings.HasPrefix(err.Error(), "-l mem=lots: ") {
		t.Errorf("got %v", err)
	}
}

func TestEdit(t *testing.T) {
	for args, want := range map[string]string{
		"-l walltime=60,ngpus=2":    "gpus time: gpus=2 time=1m0s",
		"-l gpu_model=l4":           "model: model=l4",
		"-l gpu_model=1g.5gb":       "mig model: mig=1g.5gb",
		"-l select=2:ncpus=3":       "cpus nodes: nodes=2 packs=true cpus=3",
		"-l place=shared":           "exclusive: ",
		"-N \xff -q \xfe -P oak":    `account name queue: name=\xff queue=\xfe account=oak`,
		"-W depend= -m n":           "after: ",
		"-W max_run_subjobs=2 -r n": "no-rerun throttle: array=%2 no-rerun=true",
	} {
		edit, err := mustReadFlags(t, args).Edit()
		if err != nil {
			t.Errorf("%s: %v", args, err)
		} else if got := list(edit.Fields) + ": " + describe(&edit.Values); got != want {
			t.Errorf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
}
