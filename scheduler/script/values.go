package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// lazily spares every command and every launch the cost of compiling.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// maxCount keeps a product of three counts within an int64 of thousandths.
const maxCount = 100_000

func count(text string) (int, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	if err != nil || number > maxCount {
		return 0, fmt.Errorf("%.40q is not a whole number up to %d%s", text, maxCount, variableHint(text))
	}
	return int(number), nil
}

func positive(text string) (int, error) {
	number, err := count(text)
	if err == nil && number == 0 {
		err = errors.New("it must be 1 or more")
	}
	return number, err
}

// least reads N or a range, and gives its lower end.
func least(text, separator string) (int, error) {
	first, last, _ := strings.Cut(plainDashes(text), separator)
	if first == "" {
		first = last
	}
	return positive(first)
}

func variableHint(text string) string {
	if strings.Contains(text, "$") {
		return "; variables are not expanded in directives, so give it as a flag"
	}
	return ""
}

func perNode(total, nodes int) int { return (total + nodes - 1) / nodes }

func cpusOf(number int) inventory.MilliCPU {
	return inventory.MilliCPU(min(number, maxCount)) * inventory.OneCPU
}

func gpusOf(number int) inventory.Share { return inventory.GPUs(min(number, maxCount)) }

// times stops at a size that no node has, in place of overflowing.
func times(size inventory.Bytes, factor int) inventory.Bytes {
	const most = 1024 * inventory.PiB
	if factor > 0 && size > most/inventory.Bytes(factor) {
		return most
	}
	return size * inventory.Bytes(factor)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789.") == "" }

// isOneOf takes names with spaces between them.
func isOneOf(name, names string) bool { return slices.Contains(strings.Fields(names), name) }

// sizeIn reads a size, in a unit such as "M" if it names none.
func sizeIn(unit string) func(string) (inventory.Bytes, error) {
	return func(text string) (inventory.Bytes, error) {
		if isNumber(text) {
			text += unit
		}
		size, err := inventory.ParseBytes(text)
		if err != nil {
			err = fmt.Errorf("%w%s", err, variableHint(text))
		}
		return size, err
	}
}

// clock reads numbers between colons, each in the unit that stands at its place.
func clock(text string, units ...time.Duration) (total time.Duration, ok bool) {
	fields := strings.Split(text, ":")
	for i := 0; i < len(fields) && len(fields) == len(units); i++ {
		number, err := strconv.ParseUint(fields[i], 10, 32)
		if err != nil || time.Duration(number) > job.MaxDuration/units[i] {
			return 0, false
		}
		total += time.Duration(number) * units[i]
	}
	return min(total, job.MaxDuration), len(fields) == len(units)
}

// secondsLast reads [[[D:]H:]M:]S.
func secondsLast(text string) (time.Duration, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	units := []time.Duration{job.Day, time.Hour, time.Minute, time.Second}
	total, ok := clock(whole, units[max(len(units)-1-strings.Count(whole, ":"), 0):]...)
	if !ok || strings.Trim(fraction, "0123456789") != "" {
		return 0, fmt.Errorf("%.40q is not a time; write hours:minutes:seconds, such as 1:30:00%s", text, variableHint(text))
	}
	return total, nil
}

// touchDate reads [[[[CC]YY]MM]DD]hhmm[.SS], and gives the next such time.
func touchDate(text string, now time.Time) (time.Time, error) {
	digits, seconds, _ := strings.Cut(text, ".")
	const layout = "200601021504"
	if missing := len(layout) - len(digits); missing >= 0 && missing <= 8 && missing%2 == 0 {
		for later := range 3 { // A day that this month lacks may be in the next.
			from := map[int]time.Time{8: now.AddDate(0, 0, later), 6: now.AddDate(0, later, 1-now.Day()), 4: now.AddDate(later, 0, 0)}[missing]
			if from.IsZero() {
				from = now
			}
			at, err := time.Parse(layout+"05", from.Format(layout)[:missing]+digits+(seconds + "00")[:2])
			at = job.WhenClockShows(at, now.Location())
			if err == nil && (missing < 4 || !at.Before(now.Truncate(time.Minute))) {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date; write it as [[[[CC]YY]MM]DD]hhmm[.SS]", text)
}

func (r *reader) touchDate(text string) (time.Time, error) { return touchDate(text, r.now) }

func (r *reader) setArray(text string) error {
	array, err := job.ParseArray(strings.TrimSuffix(plainDashes(text), "%0"))
	if err != nil {
		return fmt.Errorf("%w%s", err, variableHint(text))
	}
	if r.Request.Array.Ranges = array.Ranges; array.Throttle > 0 {
		r.Request.Array.Throttle = array.Throttle
	}
	return nil
}

func (r *reader) isArray() bool { return len(r.Request.Array.Ranges) > 0 }

func (r *reader) addDependency(id string, on job.Condition) error {
	parsed, err := job.ParseID(id)
	if r.Request.After = append(r.Request.After, job.Dependency{Job: parsed, On: on}); err != nil {
		return fmt.Errorf("%.40q is not a job id%s", id, variableHint(id))
	}
	return nil
}

// addDependencyOrName takes a job's name where the dialect allows one in place of its id.
func (r *reader) addDependencyOrName(name string, on job.Condition) error {
	if _, err := job.ParseID(name); err == nil || name == "" || strings.Contains(name, "$") {
		return r.addDependency(name, on)
	}
	r.Request.Origin.AfterNames = append(r.Request.Origin.AfterNames, job.NamedDependency{Name: job.Printable(name), On: on})
	return nil
}

func nodeNames(names []string) (nodes []inventory.NodeName, err error) {
	for _, name := range names {
		node, err := inventory.ParseNodeName(name)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

var featureWord = lazily(`!\s*\([^)]*\)?|(?:!\s*)?[A-Za-z0-9][\w.-]*`)

// addFeatures takes the words of an expression such as "a100|h100", less those that it rules out.
func (r *reader) addFeatures(expression string) {
	for _, word := range featureWord().FindAllString(expression, 64) {
		if word[0] != '!' && !isNumber(word) {
			r.Request.Origin.Features = append(r.Request.Origin.Features, word)
		}
	}
}

var profileInType = lazily(`(?i)(?:^|[_.:-])((?:\dc\.)?\dg\.\d+gb(?:[+-][a-z.]+)?)$`)

var errSeveralInstances = errors.New("a job gets one MIG instance, since a CUDA process cannot work across several; ask for one, or for a larger profile")

// setModel takes a GPU's type, which may be a MIG profile with or without its card's model.
func (r *reader) setModel(name string) {
	if match := profileInType().FindStringSubmatch(name); match != nil {
		r.Request.MIG = inventory.ProfileName(strings.ToLower(match[1]))
		r.addFeatures(strings.TrimSuffix(name, match[0]))
	} else if name != "" {
		r.Request.Models = strings.FieldsFunc(name, func(c rune) bool { return c == '|' || c == ',' })
	}
}

// settleGPUs takes a count that the dialect gave beside a profile as a count of instances.
func (r *reader) settleGPUs() error {
	request := &r.Request
	switch {
	case request.MIG != "" && request.GPUs > inventory.WholeGPU:
		return errSeveralInstances
	case request.MIG != "" && request.Shards > 0, request.GPUs != 0 && request.GPUs != inventory.WholeGPU && (request.MIG != "" || request.Shards > 0):
		return errors.New("a job gets whole GPUs, a share of one, or a MIG instance; ask for one of them")
	case request.MIG != "" || request.Shards > 0:
		request.GPUs = 0
	}
	r.setModelsAside()
	return r.checkSoFar()
}

func (r *reader) setModelsAside() {
	if request := &r.Request; request.Devices() == 0 && len(request.Models) > 0 {
		r.warnOf(strings.Join(request.Models, ","), noGPUs)
		r.spareModels, request.Models = request.Models, nil
	}
}

func (r *Directives) recallModels() {
	if len(r.Request.Models) == 0 {
		r.Request.Models = r.spareModels
	}
	r.spareModels, r.Ignored = nil, slices.DeleteFunc(r.Ignored, func(n Note) bool { return n.Why == noGPUs })
}

var variableStart = lazily(`^[A-Za-z_]\w*(=|$)`)

// addVariables reads NAME[=VALUE],... in which a value may hold commas.
func (r *reader) addVariables(list string) error {
	var items []string
	for piece := range strings.SplitSeq(list, ",") {
		last := len(items) - 1
		open := last >= 0 && (strings.Count(items[last], `"`)%2 == 1 || strings.Count(items[last], "='")%2 == 1 && !strings.HasSuffix(items[last], "'"))
		switch trimmed := strings.TrimLeft(piece, " "); {
		case last >= 0 && strings.HasSuffix(items[last], `\`):
			items[last] = strings.TrimSuffix(items[last], `\`) + "," + piece
		case !open && trimmed == "":
		case !open && variableStart().MatchString(trimmed):
			items = append(items, trimmed)
		case last >= 0 && strings.Contains(items[last], "="):
			items[last] += "," + piece
		default:
			return fmt.Errorf("%.40q is not a variable; write NAME or NAME=VALUE", piece)
		}
	}
	for _, item := range items {
		if name, value, _ := strings.Cut(item, "="); len(value) > 1 && value[0] == value[len(value)-1] && strings.ContainsRune(`"'`, rune(value[0])) {
			item = name + "=" + value[1:len(value)-1]
		}
		r.Variables = append(r.Variables, item)
	}
	return nil
}

// define sets one of the dialect's own variables, unless its value is 0.
func (r *reader) define(name string, value int) {
	if value != 0 {
		r.Defined = append(r.Defined, fmt.Sprint(name, "=", value))
		r.Variables = append([]string{fmt.Sprint(name, "=", value)}, r.Variables...)
	}
}

// pattern turns a path in which only some words are special into one of Tessel's patterns.
func pattern(path string, words ...string) job.Raw {
	return job.Raw(strings.NewReplacer(append(words, "%", "%%")...).Replace(path))
}

// shellWords gives each name in both the forms that a shell has for a variable, and the home folder.
func shellWords(pairs ...string) (words []string) {
	for i := 0; i < len(pairs); i += 2 {
		words = append(words, "${"+pairs[i]+"}", pairs[i+1], "$"+pairs[i], pairs[i+1])
	}
	return append(words, "${HOME}", "~", "$HOME/", "~/")
}

// folderOf expands the variables that people put in a job's folder. The job starts where it was submitted.
func folderOf(path string) (job.Raw, error) {
	path = strings.NewReplacer(shellWords("PBS_O_WORKDIR", ".", "PWD", ".")...).Replace(path)
	if path == "$HOME" {
		return "~", nil
	}
	return job.Raw(path), nil
}

// withoutHost drops the HOST: that PBS and Grid Engine allow before a path.
func withoutHost(path string) string {
	if host, rest, found := strings.Cut(path, ":"); found && !strings.Contains(host, "/") && (host == "" || strings.HasPrefix(rest, "/")) {
		return rest
	}
	return path
}

func (r *reader) setUmask(digits string) error {
	mask, err := strconv.ParseUint(digits, 8, 9)
	if err != nil {
		return errors.New("a umask is in octal, such as 022")
	}
	r.Umask = new(uint32(mask))
	return nil
}

func yes(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "y", "yes", "true", "t", "1":
		return true, nil
	case "n", "no", "false", "f", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither yes nor no", text)
}
