package job

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Bounds on a sweep.
const (
	// MaxSweepValues is for all of its axes together, and MaxSweepText is what they take, with a byte between them.
	MaxSweepValues = 1_000_000
	MaxSweepText   = 32 * inventory.MiB
	// maxPackedSweep lets it pass in one message.
	maxPackedSweep = 12 * inventory.MiB
	maxAxes        = 32
)

// LineParameter names the values that come from a file's lines.
const LineParameter = "line"

// Axis is the values that one parameter takes.
type Axis struct {
	Name   string
	Values []string
}

// Sweep gives each member of an array one combination of values. The member with index 1 has the first of each, and the last
// axis changes fastest. The values are parts of commands, so they are as private as those.
type Sweep []Axis

// Parameter is a member's value on one axis.
type Parameter struct{ Name, Value string }

// Parameters are in the order of their axes.
type Parameters []Parameter

func (p Parameters) String() string {
	words := make([]string, len(p))
	for i, one := range p {
		words[i] = strings.TrimPrefix(one.Name+"=", LineParameter+"=") + Printable(one.Value)
	}
	return strings.Join(words, " ")
}

// Count is the number of combinations, or anything above MaxMembers if there are more than that.
func (s Sweep) Count() int {
	count := 1
	for _, axis := range s {
		count = min(count*len(axis.Values), MaxMembers+1)
	}
	return count
}

// At gives the values of the member with an index.
func (s Sweep) At(index Index) Parameters {
	values, rest := make(Parameters, len(s)), int(index)-1
	for i, axis := range slices.Backward(s) {
		values[i], rest = Parameter{axis.Name, axis.Values[rest%len(axis.Values)]}, rest/len(axis.Values)
	}
	return values
}

// CheckParameterName refuses a name that could not stand in braces, or means something else there.
func CheckParameterName(name string) error {
	if slices.Contains(ownPlaceholders, name) {
		return fmt.Errorf("{%s} has a meaning of its own; choose another name, such as %[1]s_", name)
	}
	if !regexp.MustCompile(`^` + namePattern + `$`).MatchString(name) {
		return fmt.Errorf("%.40q cannot name a parameter; begin with a letter, and use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// Check holds a sweep to its bounds.
func (s Sweep) Check() error {
	count, size := 0, 0
	for i, axis := range s {
		if slices.ContainsFunc(s[:i], func(other Axis) bool { return other.Name == axis.Name }) {
			return fmt.Errorf("%.64s is given twice; put all its values in one list", axis.Name)
		}
		if err := CheckParameterName(axis.Name); err != nil && axis.Name != LineParameter {
			return err
		}
		for _, value := range axis.Values {
			if inventory.Bytes(len(value)) >= MaxString || strings.ContainsAny(value, "\n\x00") {
				return fmt.Errorf("the value %.40q holds a NUL or a line break, or is over the kernel's limit of %s for an argument", value, MaxString)
			}
			size += len(value) + 1
		}
		count += len(axis.Values)
	}
	switch {
	case len(s) > maxAxes:
		return fmt.Errorf("a sweep may have at most %d parameters", maxAxes)
	case count > MaxSweepValues || inventory.Bytes(size) > MaxSweepText:
		return fmt.Errorf("a sweep may have at most %d values or lines, of %s in all; submit it in parts", MaxSweepValues, MaxSweepText)
	case s.Count() == 0 || s.Count() > MaxMembers:
		return fmt.Errorf("a sweep must have from 1 to %d combinations; submit a larger one in parts", MaxMembers)
	}
	return nil
}

// Pack gives it as it is sent and stored: for each axis, a line with its name and its number of values, and then a line for
// each value; all in gzip.
func (s Sweep) Pack() ([]byte, error) {
	var packed bytes.Buffer
	text, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is a valid one, and a buffer takes any write.
	for _, axis := range s {
		_, _ = fmt.Fprintf(text, "%s %d\n%s\n", axis.Name, len(axis.Values), strings.Join(axis.Values, "\n"))
	}
	if err := text.Close(); err != nil || inventory.Bytes(packed.Len()) <= maxPackedSweep {
		return packed.Bytes(), err
	}
	return nil, fmt.Errorf("the sweep's values take over %s even when compressed; submit it in parts", maxPackedSweep)
}

// UnpackSweep undoes Pack, and checks the result.
func UnpackSweep(packed []byte) (sweep Sweep, err error) {
	const roomForNames = 4096
	malformed := errors.New("the sweep is malformed, or over its limits")
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, malformed
	}
	text, err := io.ReadAll(io.LimitReader(reader, int64(MaxSweepText)+roomForNames))
	if err != nil || bytes.Count(text, []byte("\n")) > MaxSweepValues+maxAxes {
		return nil, malformed
	}
	for lines := strings.Split(string(text), "\n"); len(lines) != 1 || lines[0] != ""; {
		name, digits, _ := strings.Cut(lines[0], " ")
		count, err := strconv.Atoi(digits)
		if err != nil || count < 1 || count > len(lines)-2 {
			return nil, malformed
		}
		sweep, lines = append(sweep, Axis{name, lines[1:][:count]}), lines[1+count:]
	}
	return sweep, sweep.Check()
}
