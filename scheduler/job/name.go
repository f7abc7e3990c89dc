package job

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// runners are programs, and their subcommands, that only run a script which comes after them.
var runners = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(i?python[\d.]*|pypy3?|(ba|z|da|k|)sh|perl|ruby|node|julia|Rscript|lua|torchrun|deepspeed|accelerate|launch|` +
		`uv|poetry|pixi|conda|mamba|micromamba|run|srun|mpirun|mpiexec|env|time|nice|nohup)$`)
})

var scriptName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w+-][\w.+-]*\.(py|sh|bash|pl|rb|js|jl|[Rr]|lua)$`)
})

// runnersSwitches take no value, in any runner that has them.
var runnersSwitches = strings.Fields("-u -B -O -OO -x -l --standalone --multi_gpu --no-capture-output")

// DefaultName is seen by all users, so it is never a value that could be secret. A command's first word may be a whole line
// in quotes, or set a variable, so the name stops short of anything that could be an argument.
func (p *Program) DefaultName() string {
	word := string(p.Args[0])
	if len(p.Script) == 0 {
		if end := strings.IndexAny(word, "= \t\n"); end >= 0 {
			word = cmp.Or(word[:end], "command")
		} else {
			word = cmp.Or(scriptIn(Texts[string](p.Args)), word)
		}
	}
	base := filepath.Base(word)
	if strings.Contains(base, "{") { // A member's values would be put in.
		return "command"
	}
	return base[:min(len(base), MaxNameBytes/4)]
}

// scriptIn gives the script or module that a command line runs, if that is plain to see.
func scriptIn(words []string) string {
	runner := ""
	for i := 0; i < len(words); i++ {
		word, next := words[i], ""
		if i+1 < len(words) {
			next = words[i+1]
		}
		switch base := filepath.Base(word); {
		case strings.Contains(word, "://"):
			return ""
		case !strings.ContainsAny(word, "= ") && runners().MatchString(base):
			runner = base
		case runner == "":
			return ""
		case word == "-m" && strings.Contains(runner, "python") && next == "torch.distributed.run":
			i++
		case word == "-m" && strings.Contains(runner, "python") && scriptName().MatchString(next+".py"):
			return next
		case strings.Contains(word, "=") || slices.Contains(runnersSwitches, word):
		case strings.HasPrefix(word, "--") || slices.Contains([]string{"-n", "-np", "-N", "-X", "-W"}, word):
			i++ // What follows may be its value.
		case scriptName().MatchString(base) && !strings.ContainsAny(word, " \n") && !strings.HasPrefix(word, "-"):
			return base
		default:
			return ""
		}
	}
	return ""
}
