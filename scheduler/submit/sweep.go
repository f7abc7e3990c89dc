package submit

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// ParseAxis reads the value of --grid, such as lr=0.1,0.01 or seed=0-9.
func ParseAxis(text string) (axis job.Axis, err error) {
	name, list, named := strings.Cut(text, "=")
	if !named {
		return axis, errors.New("write it like lr=0.1,0.01 or seed=0-9")
	}
	axis.Name = strings.TrimSpace(name)
	if err := job.CheckParameterName(axis.Name); err != nil {
		return axis, err
	}
	for item := range strings.SplitSeq(list, ",") {
		values, err := valuesOf(strings.TrimSpace(item), job.MaxSweepValues-len(axis.Values))
		if err != nil {
			return axis, err
		}
		axis.Values = append(axis.Values, values...)
	}
	seen := map[string]bool{}
	for _, value := range axis.Values {
		if seen[value] {
			return axis, fmt.Errorf("%.40s is among its values twice; for repeats, add another parameter, such as --grid repeat=1-3", value)
		}
		seen[value] = true
	}
	return axis, nil
}

// valuesOf writes out a range of whole numbers. One that begins with a zero, as in 001-100, keeps its width.
func valuesOf(item string, most int) (values []string, err error) {
	parts := regexp.MustCompile(`^(\d{1,15})-(\d{1,15})(?::(\d{1,15}))?$`).FindStringSubmatch(item)
	switch {
	case item == "":
		return nil, errors.New("one of its values is empty; separate the values with single commas")
	case strings.Count(item, "[")+strings.Count(item, "(") != strings.Count(item, "]")+strings.Count(item, ")"):
		return nil, fmt.Errorf("commas separate the values, which leaves %.40q with an open bracket; for values with commas, use --each-line", item)
	case parts == nil:
		return []string{item}, nil
	}
	first, _ := strconv.Atoi(parts[1])
	last, _ := strconv.Atoi(parts[2])
	step, _ := strconv.Atoi(cmp.Or(parts[3], "1"))
	switch {
	case last < first || step == 0:
		return nil, fmt.Errorf("the range %s has no numbers; write the lowest first, or use --each-line for values that only look like ranges", item)
	case (last-first)/step >= most:
		return nil, fmt.Errorf("a sweep may have at most %d values; submit it in parts", job.MaxSweepValues)
	}
	for number := first; number <= last; number += step {
		values = append(values, fmt.Sprintf("%0*d", len(parts[1]), number))
	}
	return values, nil
}

// linesOf skips empty lines and comments, and takes the spaces off each end of the others.
func linesOf(text string) (axis job.Axis) {
	axis.Name = job.LineParameter
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && len(axis.Values) <= job.MaxSweepValues {
			axis.Values = append(axis.Values, line)
		}
	}
	return axis
}

// takeSweep lets a flag's axis replace one of the same name, from a #TESSEL line.
func (d *Draft) takeSweep(f *Flags) {
	d.grid = append(slices.DeleteFunc(d.grid, func(old job.Axis) bool {
		return slices.ContainsFunc(f.grid, func(axis job.Axis) bool { return axis.Name == old.Name })
	}), f.grid...)
	d.LinesFile = cmp.Or(f.linesFile, d.LinesFile)
	if f.Given("snapshot") {
		d.WantsSnapshot = f.snapshot
	}
}

// MakeSweep makes an array of the grid and the lines, if there are any. It takes the text of the LinesFile.
func (d *Draft) MakeSweep(lines string) (err error) {
	sweep := slices.Clone(d.grid)
	if d.LinesFile != "" {
		if sweep = slices.Insert(sweep, 0, linesOf(lines)); len(sweep[0].Values) == 0 {
			return fmt.Errorf("%s has nothing but empty lines and comments", d.LinesFile)
		}
		if err := d.useLines(sweep[0].Values); err != nil {
			return err
		}
	}
	if len(sweep) == 0 {
		return nil
	}
	if err := sweep.Check(); err != nil {
		return err
	}
	if len(d.Request.Array.Ranges) > 0 {
		return errors.New("--grid and --each-line make the array, so they conflict with --array; use --throttle to run only so many at once")
	}
	d.sweep = sweep
	d.SetArray(job.Array{Ranges: []job.Range{{First: 1, Last: job.Index(sweep.Count()), Step: 1}}})
	d.Program.Sweep, err = sweep.Pack()
	return err
}

func (d *Draft) useLines(lines []string) error {
	if len(d.Program.Args) > 0 && !d.mentions(job.LineParameter) {
		return errors.New("the command does not say where a line goes; add {line} to it or to --env, or give no command to have a shell run each line")
	}
	if len(d.Program.Args) > 0 {
		return nil
	}
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, " \\") }); i >= 0 {
		return fmt.Errorf("each line of %s is a job, so a line cannot continue on the next; join %.60q with the line after it", d.LinesFile, lines[i])
	}
	d.Program.Args, d.Program.LinesAreCommands = []job.Raw{"bash", "-c", "{line}"}, true
	d.Request.Name = cmp.Or(d.Request.Name, filepath.Base(d.LinesFile))
	return nil
}

// mentions reports whether a parameter reaches the program.
func (d *Draft) mentions(name string) bool {
	texts := slices.Concat(job.Texts[string](d.Program.Args), d.Args, d.Variables)
	if d.Program.LinesAreCommands && len(d.sweep) > 0 {
		texts = append(texts, d.sweep[0].Values...)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return job.Mentions(text, name) })
}

func (d *Draft) sweepWarnings() (lines []string) {
	for _, axis := range d.grid {
		if !d.mentions(axis.Name) {
			lines = append(lines, fmt.Sprintf("no argument or --env has {%s}, so members that differ only in that parameter run the same command", axis.Name))
		}
	}
	return lines
}
