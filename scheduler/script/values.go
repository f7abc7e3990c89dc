package script

import (
	"cmp"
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

// Regexp compiles a pattern at its first use, which spares every command and every launch the cost.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// MaxCount keeps a product of three counts within an int64 of thousandths.
const MaxCount = 100_000

// ParseCount reads a whole number from 0 to MaxCount.
func ParseCount(text string) (int, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
	if err != nil || number > MaxCount {
		return 0, fmt.Errorf("%.40q is not a whole number up to %d%s", text, MaxCount, VariableHint(text))
	}
	return int(number), nil
}

// ParsePositive reads a whole number from 1 to MaxCount.
func ParsePositive(text string) (int, error) {
	number, err := ParseCount(text)
	if err == nil && number == 0 {
		err = errors.New("it must be 1 or more")
	}
	return number, err
}

// ParseLowerEnd reads N or a range, and gives its lower end.
func ParseLowerEnd(text, separator string) (int, error) {
	first, last, _ := strings.Cut(PlainDashes(text), separator)
	if first == "" {
		first = last
	}
	return ParsePositive(first)
}

// CountsDown gives the counts of a range, the highest first. Of a wide one it gives the lowest that a job may have as sizes.
func CountsDown(lowest, highest, step int) (counts []int) {
	for count := lowest; count <= highest && len(counts) < job.MaxSizes; count += step {
		counts = append(counts, count)
	}
	slices.Reverse(counts)
	return counts
}

// VariableHint gives advice to add to the error about a value, if the value holds a shell variable.
func VariableHint(text string) string {
	if strings.Contains(text, "$") {
		return "; variables are not expanded in directives, so give it as a flag"
	}
	return ""
}

// DivideUp divides, and rounds up.
func DivideUp(total, parts int) int { return (total + parts - 1) / parts }

// CPUs converts a count, of which at most MaxCount are taken.
func CPUs(number int) inventory.MilliCPU {
	return inventory.MilliCPU(min(number, MaxCount)) * inventory.OneCPU
}

// GPUs converts a count, of which at most MaxCount are taken.
func GPUs(number int) inventory.Share { return inventory.GPUs(min(number, MaxCount)) }

// Multiply stops at a size that no node has, in place of overflowing.
func Multiply(size inventory.Bytes, factor int) inventory.Bytes {
	const most = 1024 * inventory.PiB
	if factor > 0 && size > most/inventory.Bytes(factor) {
		return most
	}
	return size * inventory.Bytes(factor)
}

// IsNumber holds for text of digits and dots.
func IsNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789.") == "" }

// IsOneOf takes names with spaces between them.
func IsOneOf(name, names string) bool { return slices.Contains(strings.Fields(names), name) }

// SizeIn reads a size, in a unit such as "M" if it names none.
func SizeIn(unit string) func(string) (inventory.Bytes, error) {
	return func(text string) (inventory.Bytes, error) {
		if IsNumber(text) {
			text += unit
		}
		size, err := inventory.ParseBytes(text)
		if err != nil {
			err = fmt.Errorf("%w%s", err, VariableHint(text))
		}
		return size, err
	}
}

// ParseClock reads numbers between colons, each in the unit that stands at its place.
func ParseClock(text string, units ...time.Duration) (total time.Duration, ok bool) {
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

// ParseSeconds reads [[[D:]H:]M:]S.
func ParseSeconds(text string) (time.Duration, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	units := []time.Duration{job.Day, time.Hour, time.Minute, time.Second}
	total, ok := ParseClock(whole, units[max(len(units)-1-strings.Count(whole, ":"), 0):]...)
	if !ok || strings.Trim(fraction, "0123456789") != "" {
		return 0, fmt.Errorf("%.40q is not a time; write hours:minutes:seconds, such as 1:30:00%s", text, VariableHint(text))
	}
	return total, nil
}

// ParseTouchDate reads [[[[CC]YY]MM]DD]hhmm[.SS], and gives the next such time.
func ParseTouchDate(text string, now time.Time) (time.Time, error) {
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

// ParseNodeNames checks each name.
func ParseNodeNames(names []string) (nodes []inventory.NodeName, err error) {
	for _, name := range names {
		node, err := inventory.ParseNodeName(name)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// ParseYesNo reads the usual words for the two.
func ParseYesNo(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "y", "yes", "true", "t", "1":
		return true, nil
	case "n", "no", "false", "f", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither yes nor no", text)
}

// ParseDestination reads QUEUE[@SERVER].
func ParseDestination(text string) (job.QueueName, error) {
	queue, _, _ := strings.Cut(text, "@")
	return job.QueueName(queue), nil
}

// ParseShell reads PATH[@HOST],... and gives the first path.
func ParseShell(list string) (string, error) {
	path, _, _ := strings.Cut(list, ",")
	path, _, _ = strings.Cut(path, "@")
	return path, nil
}

// AddHosts adds to a list those nodes of a+b or a|b that it lacks.
func AddHosts(nodes *[]inventory.NodeName, list string) error {
	more, err := ParseNodeNames(strings.FieldsFunc(list, func(c rune) bool { return c == '+' || c == '|' }))
	for _, node := range more {
		if !slices.Contains(*nodes, node) {
			*nodes = append(*nodes, node)
		}
	}
	return err
}

// ParseSignalAtSeconds reads [B:]NAME[@SECONDS].
func ParseSignalAtSeconds(text string) (warning job.Warning, err error) {
	name, seconds, _ := strings.Cut(text[strings.LastIndex(text, ":")+1:], "@")
	warning.Signal, err = job.ParseSignal(name)
	before, countErr := ParseCount(cmp.Or(seconds, "60"))
	warning.Before = time.Duration(before) * time.Second
	return warning, cmp.Or(err, countErr)
}

// AboutGPUs matches the name of a site's own resource that has to do with GPUs.
var AboutGPUs = Regexp(`gpu|cuda|accel`)
