package hindsight

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// sign is how a cause shows in a log. The pattern's first group, if it has one, is what was missing.
type sign struct {
	cause   Cause
	pattern *regexp.Regexp
}

var signs = sync.OnceValue(func() []sign {
	return []sign{
		{CUDAOutOfMemory, regexp.MustCompile(`CUDA out of memory|CUDA error: out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED|` +
			`cupy\.cuda\.memory\.OutOfMemoryError|RESOURCE_EXHAUSTED: Out of memory|OOM when allocating tensor.*GPU`)},
		{HostOutOfMemory, regexp.MustCompile(`^(?:[\w.]*_Array)?MemoryError\b|std::bad_alloc|DefaultCPUAllocator: (?:can't allocate|not enough) memory`)},
		{MissingModule, regexp.MustCompile(`^ModuleNotFoundError: No module named '([^']+)'`)},
		{MissingModule, regexp.MustCompile(`^\S*python[\d.]*: No module named (\S+)$`)},
		{MissingFile, regexp.MustCompile(`^FileNotFoundError: \[Errno 2\] No such file or directory: '([^']+)'$`)},
		{MissingFile, regexp.MustCompile(`^\S*python[\d.]*: can't open file '([^']+)': \[Errno 2\]`)},
		{MissingFile, regexp.MustCompile(`(?:^ImportError|error while loading shared libraries): (\S+): cannot open shared object file`)},
		{MissingCommand, regexp.MustCompile(`^\S+: (?:(?:line )?\d+: )?(\S+): (?:command )?not found$`)},
		{NCCLTimeout, regexp.MustCompile(`Watchdog caught collective operation timeout|WorkNCCL\(.*\) ran for \d+ milliseconds before timing out`)},
	}
})

var (
	// prefixes are what launchers and colours add to a line.
	prefixes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[\d;]*m|^ *\d+: |^\[\w+\]: ?`) })
	// anyError is a line that may be a program's last word on why it failed.
	anyError = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\w.]*(?:Error|Exception|Interrupt|Exit)\b|(?i)^(?:\S+: )?(?:error|fatal|panic)\b|^Segmentation fault`)
	})
	// echoes only tell of a failure elsewhere. A launcher's may come with a long report.
	echoes = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`ChildFailedError|CalledProcessError|ProcessRaisedException|^ERROR:torch\.distributed|^srun: |^tessel: |^wandb: |^Aborted|` +
			`^frame #|^Exception raised from|^terminate called|CUDA_LAUNCH_BLOCKING|TORCH_USE_CUDA_DSA|^CUDA kernel errors`)
	})
	launcherReport = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`ChildFailedError|CalledProcessError`) })
)

// lastError finds the known error that a log ends on. It gives no cause if another error came later, or the program went on.
func lastError(log string) (cause Cause, missing, line string) {
	const mostLinesAfter, mostInAReport = 3, 100
	allowed := mostLinesAfter
	lines := strings.FieldsFunc(log, func(r rune) bool { return r == '\n' || r == '\r' })
	inReport := slices.ContainsFunc(lines[max(len(lines)-mostInAReport, 0):], launcherReport().MatchString)
	if inReport {
		allowed = mostInAReport
	}
	for _, line := range slices.Backward(lines) {
		line = prefixes().ReplaceAllString(line, "")
		for _, known := range signs() {
			if match := known.pattern.FindStringSubmatch(line); match != nil {
				return known.cause, match[len(match)-1], strings.TrimSpace(line)
			}
		}
		switch {
		case echoes().MatchString(line) || strings.TrimSpace(line) == "":
		case anyError().MatchString(line) || allowed == 0:
			return "", "", ""
		default:
			allowed--
		}
	}
	return "", "", ""
}
