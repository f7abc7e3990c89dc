package dialect_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// target is a parser, with inputs that reach most of it.
type target struct {
	check func(t *testing.T, input string)
	seeds []string
}

var targets = map[string]target{
	"slurm": {checkScript("#SBATCH"), []string{
		"-N 2-4 -n 8 -c 2 --mem-per-cpu=2G ; --gres=gpu:t4:2,tmp:5G -t 1-2:3:4", "-G 2 --ntasks-per-gpu=3 --mem-per-gpu=9 --cpus-per-gpu=2 ; --tres-per-task=cpu=2,gres/gpu=1",
		"-J 'a b' -p q -q r -A s -a 1-9:2%3 -o %3a%J ; -d afterok:4,singleton --signal=B:USR1@9", "-w n[01-03],m -x k -C 'a|!(b)' --begin=now+2hours --export=ALL,A=1",
	}},
	"pbs": {checkScript("#PBS"), []string{
		"-l select=2:ncpus=4:ngpus=1:mem=2gb:mpiprocs=2+1:host=n1 ; -l place=pack,walltime=1:2:3", "-l nodes=2:ppn=3:gpus=1:t4,pmem=2mw ; -t 1-4%2 -j eo -o h:/a",
		"-l procs=8,tpn=2,gpus=2:shared,mem=9gb", `-N="a b" -q q@h -P p -a 0900 -v A='1,2',B -F "x y" ; -W depend=afterok:4,umask=022 ; -l shards=2,gpu_model=l4,signal=USR1@9,grace=5s`,
	}},
	"lsf": {checkScript("#BSUB"), []string{
		`-n 8 -R "span[ptile=2] rusage[mem=2GB/host,ngpus_excl_p=1] affinity[core(2)*3]" -M 4G -W 1:30`, `-gpu "num=2/task:gmodel=K80-9G:gmem=9" -nnodes 2 ; -m "a+1 b" -R "select[hname!=c && l4]"`,
		`-J "a[1-9:2]%2" -w "done(4) && ended(b)" -b 1:2:3 -wa USR1 -wt 2 -env "all,A=1" -o %J%I ; -gpu mig=1/1`,
	}},
	"sge": {checkScript("#$"), []string{
		"-pe smp 2-4 -l h_rt=1:2:3,h_vmem=2G gpu=1 ; -l gpu_type=l4|t4,h=n1", "-N a -q q@h -t 1:9 -tc 2 -j y -o $JOB_ID -hold_jid 4,b -notify ; -pe gpu-l4 2 -soft -l a",
	}},
	"tessel": {checkScript("#TESSEL"), []string{`-g 0.5 --name "a b" # c ; —mem=4G --env 'A=\1' \`}},
	"flags":  {checkFlags, []string{"-N a -l select=2:ncpus=2:ngpus=1,walltime=5 -J 1-4 -j oe -o b job -- c", "-hVl ngpus=0,gpu_model=t4,chunk=2 -v A=1 -W depend=afterok:4 -C #Q -q r -P p"}},
	"gres":   {checkGres, []string{"gpu:a100_1g.5gb:1,lscratch:9", "gres/shard:t4:2,gpumem:4G", "mps:50", "gpu:h100:2g.20gb:1"}},
}

// checkSane holds of every request that a parser accepts, even one that no cluster could run.
func checkSane(t *testing.T, input string, r *job.Request) {
	t.Helper()
	const most = 1 << 60
	amounts := []int64{
		int64(r.Nodes), int64(r.GPUs) / 4, int64(r.Shards), int64(r.GPUMemory), int64(r.CPUs), int64(r.Memory), int64(r.Time), int64(r.Grace),
		int64(r.Warning.Before), int64(r.Array.Count()), int64(r.Array.Throttle), int64(r.Array.Chunk), int64(r.Origin.Slots), int64(r.Retries),
	}
	if slices.Min(amounts) < 0 || slices.Max(amounts) > most || r.Time > job.MaxDuration || r.Origin.Slots > job.MaxSlots || r.GPUs%(inventory.WholeGPU/1000) != 0 {
		t.Fatalf("%q: an amount is out of range: %v", input, amounts)
	}
	texts := slices.Concat(r.Models, r.Origin.Features, []string{r.Name, r.Account, r.QOS, string(r.Queue), string(r.Origin.Queue), string(r.MIG)})
	for _, d := range r.Origin.AfterNames {
		texts = append(texts, d.Name)
	}
	if !utf8.ValidString(strings.Join(texts, " ")) {
		t.Fatalf("%q: the API could not carry %q", input, texts)
	}
}

func checkScript(prefix string) func(*testing.T, string) {
	return func(t *testing.T, input string) {
		text := header(prefix, input)
		parsed, err := script.Read(text, dialect.All(), now)
		if err != nil {
			if located, ok := errors.AsType[*script.Error](err); !ok || located.Line < 1 || located.Line > strings.Count(string(text), "\n") {
				t.Fatalf("%q: the error has no line: %v", input, err)
			}
			return
		}
		checkSane(t, input, &parsed.Request)
		for _, line := range parsed.Own {
			if words, err := line.Words(); line.Line < 2 || err != nil && words != nil || len(strings.Join(words, "")) > len(line.Text) {
				t.Fatalf("%q: line %d is split into %q, %v", input, line.Line, words, err)
			}
		}
	}
}

func checkFlags(t *testing.T, input string) {
	for _, text := range []string{"", "#PBS -l nodes=2:ppn=2:gpus=1,mem=1gb", "#SBATCH -n 2 -c 2 -G t4:2 -a 1-2", "#$ -pe smp 2"} {
		flags, err := pbs.ReadFlags(strings.Split(input, " "), now)
		if err != nil {
			return
		}
		if text != "" {
			if parsed, _, err := flags.Read([]byte(text), dialect.All()); err == nil {
				checkSane(t, input, &parsed.Request)
			}
		} else if edit, err := flags.Edit(); err == nil {
			checkSane(t, input, &edit.Values)
		}
	}
}

func checkGres(t *testing.T, input string) {
	if gres, err := slurm.ParseGres(input); err == nil {
		if request, err := gres.Request(); err == nil {
			checkSane(t, input, &request)
		}
	}
}

func (target target) fuzz(f *testing.F) {
	for _, seed := range target.seeds {
		f.Add(seed)
	}
	f.Fuzz(target.check)
}

func FuzzSlurm(f *testing.F)      { targets["slurm"].fuzz(f) }
func FuzzPBS(f *testing.F)        { targets["pbs"].fuzz(f) }
func FuzzLSF(f *testing.F)        { targets["lsf"].fuzz(f) }
func FuzzGridEngine(f *testing.F) { targets["sge"].fuzz(f) }
func FuzzOwnLines(f *testing.F)   { targets["tessel"].fuzz(f) }
func FuzzFlags(f *testing.F)      { targets["flags"].fuzz(f) }
func FuzzGres(f *testing.F)       { targets["gres"].fuzz(f) }

// mutate knows the numbers at the parsers' bounds, which a fuzzer of bytes is slow to find together.
func mutate(random *rand.Rand, input string) string {
	numbers := []string{"0", "-1", "4097", "100000", "1000000", "16777215", "4294967295", "9223372036854775807", "0.0001", ""}
	pieces := append(strings.Split(`: , = - + % [ ] ( ) " ' \ # $ @ / – “ P`, " "), " ", " ; ", "\n", "\r", "\x00", "\xff", "\u00a0")
	for range 1 + random.IntN(4) {
		at := random.IntN(len(input) + 1)
		switch digit := strings.IndexAny(input[at:], "123456789"); {
		case digit >= 0 && random.IntN(2) == 0:
			input = input[:at+digit] + numbers[random.IntN(len(numbers))] + input[at+digit+1:]
		case random.IntN(2) == 0:
			input = input[:at] + pieces[random.IntN(len(pieces))] + input[at:]
		default:
			input = input[:at] + input[min(at+1+random.IntN(6), len(input)):]
		}
	}
	return input
}

func TestMutations(t *testing.T) {
	for name, target := range targets {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			for range 1000 {
				target.check(t, mutate(random, target.seeds[random.IntN(len(target.seeds))]))
			}
		})
	}
}
