package getopt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Table is the options of a command that reads them as GNU's getopt_long does: letters may be bundled, a long name may be
// cut short, and options may follow operands.
type Table struct {
	// OneDash lets a long name follow a single dash, as in LSF. It must then be written out.
	OneDash bool
	// EndsAtOperand leaves all that follows the first operand alone, as for a command that runs another.
	EndsAtOperand bool
	byName        map[string]*entry
}

type entry struct {
	Arity
	name string
	// refusal says what to do instead, for an option that is known and not supported.
	refusal string
}

// NewTable takes a word for each option: its names with bars between them, and then = if it needs a value or ? if it may have one.
func NewTable(options string) *Table {
	return (&Table{byName: map[string]*entry{}}).Refusing(options, "")
}

// Refusing adds options that are an error, with a remedy.
func (t *Table) Refusing(options, remedy string) *Table {
	for word := range strings.FieldsSeq(options) {
		names := strings.Split(strings.TrimRight(word, "=?"), "|")
		e := &entry{Arity{Words: strings.Count(word, "="), Optional: strings.HasSuffix(word, "?")}, names[0], remedy}
		for _, name := range names {
			t.byName[name] = e
		}
	}
	return t
}

// Supported gives the options that are not refused, by each of their names.
func (t *Table) Supported() map[string]Arity {
	supported := map[string]Arity{}
	for name, e := range t.byName {
		if e.refusal == "" {
			supported[name] = e.Arity
		}
	}
	return supported
}

func (t *Table) lookup(name string) (Arity, bool) {
	e, known := t.byName[name]
	return cmp.Or(e, &entry{}).Arity, known
}

func (t *Table) find(word string) (Match, error) {
	name, value, attached := strings.Cut(strings.TrimLeft(word, "-"), "=")
	isLong := strings.HasPrefix(word, "--")
	if t.byName[name] != nil && len(name) > 1 && (isLong || t.OneDash) {
		return Match{Name: name, Value: value, Attached: attached}, nil
	}
	if !isLong {
		return Lookup(t.lookup).Letter(word)
	}
	var meant []string
	for _, long := range slices.Sorted(maps.Keys(t.byName)) {
		if own := t.byName[long].name; len(long) > 1 && strings.HasPrefix(long, name) && !slices.Contains(meant, own) {
			meant = append(meant, own)
		}
	}
	switch len(meant) {
	case 0:
		return Match{}, ErrUnknown
	case 1:
		return Match{Name: meant[0], Value: value, Attached: attached}, nil
	}
	return Match{}, fmt.Errorf("it could be --%s; write it out", strings.Join(meant, " or --"))
}

// Given has the values of the options of a command line, under the first of their names.
type Given map[string][]string

// Parse also gives the operands. Its errors name the option.
func (t *Table) Parse(args []string) (given Given, operands []string, err error) {
	given = Given{}
	for len(args) > 0 && args[0] != "--" {
		if !IsOption(args[0]) && t.EndsAtOperand {
			return given, args, nil
		} else if !IsOption(args[0]) {
			operands, args = append(operands, args[0]), args[1:]
			continue
		}
		var option Option
		typed, _, _ := strings.Cut(args[0], "=")
		if option, args, err = Lookup(t.lookup).Next(args, t.find); err != nil {
			return nil, nil, fmt.Errorf("%.60s: %w", typed, err)
		}
		e := t.byName[option.Name]
		if e.refusal != "" {
			return nil, nil, fmt.Errorf("%s is not supported; %s", t.spell(option.Name), e.refusal)
		}
		given[e.name] = append(given[e.name], option.Value)
	}
	return given, append(operands, args[min(1, len(args)):]...), nil
}

func (t *Table) spell(name string) string {
	switch long := t.byName[name].name; {
	case t.OneDash || len(long) == 1:
		return "-" + name
	case len(name) == 1:
		return "-" + name + " (--" + long + ")"
	}
	return "--" + name
}

// Has reports whether any of some options was given.
func (g Given) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return g[name] != nil })
}

// Last gives an option's last value, or "".
func (g Given) Last(name string) string {
	if values := g[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// List gives the items of all of an option's values, which commas keep apart.
func (g Given) List(name string) []string {
	return strings.FieldsFunc(strings.Join(g[name], ","), func(c rune) bool { return c == ',' })
}

// Default gives an option a value unless it has one, or the value is empty.
func (g Given) Default(name, value string) {
	if value != "" && g[name] == nil {
		g[name] = []string{value}
	}
}
