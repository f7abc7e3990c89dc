package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

var (
	hostItem  = script.Regexp(`(?:[^, \[]|\[[^\]]*\])+`)
	hostRange = script.Regexp(`\[([^\]]*)\]`)
)

// maxHosts bounds what a list expands to.
const maxHosts = 10_000

// maxHostDigits bounds the number in a range. A name that ends in a longer one is written out.
const maxHostDigits = 9

// HostList expands a list such as a,gpu[01-04,07], in order.
func HostList(text string) ([]inventory.NodeName, error) {
	names, err := ExpandRanges(text)
	if err != nil {
		return nil, err
	}
	return script.ParseNodeNames(names)
}

// SplitList cuts a list at the commas and spaces that are outside brackets.
func SplitList(text string) []string { return hostItem().FindAllString(text, -1) }

// ExpandRanges is HostList for any names, such as those of device files.
func ExpandRanges(text string) (names []string, err error) {
	if strings.ContainsAny(hostRange().ReplaceAllString(text, ""), "[]") {
		return nil, errors.New("a bracket is not closed; write the nodes like gpu[01-04,07]")
	}
	for _, item := range SplitList(script.PlainDashes(text)) {
		if names, err = appendExpanded(names, item); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func appendExpanded(names []string, pattern string) ([]string, error) {
	span := hostRange().FindStringSubmatchIndex(pattern)
	switch {
	case len(names) == maxHosts || strings.Count(pattern, "[") > 8:
		return nil, fmt.Errorf("a list may name at most %d nodes, with at most 8 ranges in each name", maxHosts)
	case span == nil:
		return append(names, pattern), nil
	}
	for item := range strings.SplitSeq(pattern[span[2]:span[3]], ",") {
		from, to, _ := strings.Cut(item, "-")
		first, err := parseHostNumber(from)
		last, lastErr := parseHostNumber(cmp.Or(to, from))
		if err = cmp.Or(err, lastErr); err == nil && last < first {
			err = errors.New("a range of nodes must rise")
		}
		for number := first; number <= last && err == nil; number++ {
			names, err = appendExpanded(names, fmt.Sprintf("%s%0*d%s", pattern[:span[0]], len(from), number, pattern[span[1]:]))
		}
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

func parseHostNumber(digits string) (int, error) {
	if digits == "" || len(digits) > maxHostDigits || strings.Trim(digits, "0123456789") != "" {
		return 0, fmt.Errorf("%.40q is not a number of up to %d digits; write the nodes like gpu[01-04,07]", digits, maxHostDigits)
	}
	return strconv.Atoi(digits)
}

// splitNumber gives what comes before the number that a name ends in, and that number's digits.
func splitNumber(name string) (prefix, digits string) {
	prefix = strings.TrimRight(name, "0123456789")
	if len(name)-len(prefix) > maxHostDigits {
		return name, ""
	}
	return prefix, name[len(prefix):]
}

// CompareHosts puts gpu2 before gpu10.
func CompareHosts[T ~string](a, b T) int {
	prefixA, digitsA := splitNumber(string(a))
	prefixB, digitsB := splitNumber(string(b))
	return cmp.Or(cmp.Compare(prefixA, prefixB), cmp.Compare(len(digitsA), len(digitsB)), cmp.Compare(digitsA, digitsB))
}

// HostRanges undoes HostList. It keeps the order.
func HostRanges[T ~string](names []T) string {
	var items []string
	for len(names) > 0 {
		prefix, digits := splitNumber(string(names[0]))
		numbers := []string{digits}
		for digits != "" && len(numbers) < len(names) {
			otherPrefix, otherDigits := splitNumber(string(names[len(numbers)]))
			if otherPrefix != prefix || otherDigits == "" {
				break
			}
			numbers = append(numbers, otherDigits)
		}
		if len(numbers) == 1 {
			items = append(items, string(names[0]))
		} else {
			items = append(items, prefix+"["+numberRanges(numbers)+"]")
		}
		names = names[len(numbers):]
	}
	return strings.Join(items, ",")
}

func numberRanges(numbers []string) string {
	var ranges []string
	for len(numbers) > 0 {
		first, _ := strconv.Atoi(numbers[0])
		count := 1
		for count < len(numbers) && numbers[count] == fmt.Sprintf("%0*d", len(numbers[0]), first+count) {
			count++
		}
		if count == 1 {
			ranges = append(ranges, numbers[0])
		} else {
			ranges = append(ranges, numbers[0]+"-"+numbers[count-1])
		}
		numbers = numbers[count:]
	}
	return strings.Join(ranges, ",")
}
