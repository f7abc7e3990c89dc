package submit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// layered reads a script beneath a command line of submit or qsub.
func layered(commandLine, text string) (*Draft, error) {
	d, args := &Draft{Program: job.Program{Command: job.Command{Args: []job.Raw{"job"}}}}, strings.Fields(commandLine)
	d.Program.Script = []byte(text)
	if args[0] == "submit" {
		flags := NewFlags()
		return d, cmp.Or(flags.Set.Parse(args[1:]), d.Read(flags, time.Now()))
	}
	flags, err := pbs.ReadFlags(args[1:], time.Now())
	if err != nil {
		return nil, err
	}
	return d, d.ReadUnder(flags)
}

func TestLayers(t *testing.T) {
	gpus := func(d *Draft) string { return fmt.Sprint(d.Request.Describe(), d.Request.Models) }
	sizes := func(d *Draft) string { return fmt.Sprint(d.Request.CPUs, d.Request.Memory, d.Request.Time) }
	files := func(d *Draft) string { return string(d.Files.Stdout + " " + d.Files.Stderr) }
	variables := func(d *Draft) string { return strings.Join(append(d.Derived(), d.Variables...), " ") }
	after := func(d *Draft) string { return fmt.Sprint(len(d.Request.After), len(d.Request.Origin.AfterNames)) }
	names := func(d *Draft) string { return d.Request.Name + " " + string(d.Request.Queue) }
	for _, c := range []struct {
		commandLine, text string
		show              func(*Draft) string
		want              string
	}{
		{"submit -c 1", "#TESSEL -c 2 –mem 2G\n#SBATCH -c 3 --mem=3G -t 3", sizes, "1 2G 3m0s"},
		{"qsub -l ncpus=1", "#TESSEL -c 2 --mem 2G\n#PBS -l ncpus=3,mem=3gb,walltime=180", sizes, "1 2G 3m0s"},
		{"qsub -l ncpus=1", "#TESSEL -c 2 --mem 2G\n#BSUB -n 3 -M 3G -W 3", sizes, "1 2G 3m0s"},
		{"submit -g 0", "#SBATCH --gres=gpu:t4:1,gpumem:4G", gpus, "[]"},
		{"submit --shards 2", "#TESSEL --gres gpu:t4:2", gpus, "2 shards[t4]"},
		{"submit -g 2", "#PBS -l gpu_type=t4", gpus, "2 GPUs[t4]"},
		{"qsub -l gpu_model=l4", "#TESSEL -g 1 --model t4", gpus, "1 GPU[l4]"},
		{"qsub -l shards=2", "#TESSEL --mig 1g.5gb", gpus, "2 shards[]"},
		{"qsub -l ngpus=0", "#TESSEL --gpu-mem 4G --model t4", gpus, "[]"},
		{"submit --array 1-2", "#PBS -m n", files, "%x.o%A.%a %x.e%A.%a"},
		{"submit --array 1-2", "#TESSEL -o a\n#$ -cwd", files, "a "},
		{"submit", "#TESSEL --array 1-2\n#BSUB -o %J.%I", files, "%A.%a "},
		{"qsub -j oe", "#TESSEL -o a -e b", files, "a "},
		{"qsub -e b", "#TESSEL -o a\n#$ -cwd", files, "a b"},
		{"qsub -v A=1", "#TESSEL --env A=2\n#PBS -v A=3", variables, "A=3 A=2 A=1"},
		{"submit --env A=1 -c 2", "#TESSEL --env A=2\n#SBATCH -c 9", variables, "SLURM_CPUS_PER_TASK=2 A=2 A=1"},
		{"submit --after 4", "#SBATCH -d singleton,afterok:5:6", after, "1 0"},
		{"qsub -W depend=afterok:4", "#TESSEL --after-any 5,6", after, "1 0"},
		{"submit --name \xff", "#TESSEL -q \xfe", names, `\xff \xfe`},
	} {
		d, err := layered(c.commandLine, c.text)
		if err == nil {
			err = d.Request.Check()
		}
		if err != nil {
			t.Errorf("%s over %q: %v", c.commandLine, c.text, err)
		} else if got := c.show(d); got != c.want {
			t.Errorf("%s over %q: got %s, want %s", c.commandLine, c.text, got, c.want)
		}
	}
}

func TestOwnLinesAreRefusedWithTheirLine(t *testing.T) {
	for _, flags := range []string{"--gups 1", "-t 90", "stray", "--env A", "-e A=1", "--gres gpu:1 -g 1", "--gres gpu:1g.5gb:2", "--name 'a"} {
		if _, err := layered("submit", "#TESSEL -c 1\n#TESSEL "+flags+"\n#TESSEL -c 2\n"); err == nil || !strings.HasPrefix(err.Error(), "job, line 2: ") {
			t.Errorf("%s: got %v", flags, err)
		}
	}
}

func FuzzOwnLines(f *testing.F) {
	f.Add(`-g 0.5 --model t4,l4 -c 2 —mem 4G -t 1h -N 2 --name "a b" -q q --account a # c`)
	f.Add("--gres gpu:t4:2 --array 1-9%2 --chunk 2 --env A=1 --after 4 --signal USR1@9s --begin +1h -o a")
	f.Fuzz(func(t *testing.T, flags string) {
		d, err := layered("submit", "#SBATCH -n 2 -c 2 -G 1\n#TESSEL "+flags)
		if err != nil {
			if located, ok := errors.AsType[*script.Error](err); !ok || located.Line == 0 {
				t.Fatalf("the error has no line: %v", err)
			}
			return
		}
		r := &d.Request
		if min(int64(r.GPUs), int64(r.CPUs), int64(r.Memory), int64(r.GPUMemory), int64(r.Time), int64(r.Nodes), int64(r.Origin.Slots)) < 0 {
			t.Fatalf("an amount is negative: %+v", r)
		}
		if texts := fmt.Sprint(r.Name, r.Queue, r.Origin.Queue, r.Models, r.Account, r.QOS, r.MIG); r.Check() == nil && !utf8.ValidString(texts) {
			t.Fatalf("the API could not carry %q", texts)
		}
	})
}
