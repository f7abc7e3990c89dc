package job

import (
	"slices"
	"strings"
)

// Environment is variables, each as NAME=VALUE. Its methods leave it as it is.
type Environment []Raw

func nameOf(variable Raw) string {
	name, _, _ := strings.Cut(string(variable), "=")
	return name
}

// Lookup gives a variable's value, and whether it is set.
func (e Environment) Lookup(name string) (string, bool) {
	for _, variable := range e {
		if value, found := strings.CutPrefix(string(variable), name+"="); found {
			return value, true
		}
	}
	return "", false
}

// Get gives "" for a variable that is not set.
func (e Environment) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Keep gives the variables whose names pass a test.
func (e Environment) Keep(test func(name string) bool) Environment {
	return slices.DeleteFunc(slices.Clone(e), func(variable Raw) bool { return !test(nameOf(variable)) })
}

// Without leaves out some variables.
func (e Environment) Without(names ...string) Environment {
	return e.Keep(func(name string) bool { return !slices.Contains(names, name) })
}

// With sets variables, in place of any with their names.
func (e Environment) With(variables ...string) Environment {
	names := make([]string, len(variables))
	for i, variable := range variables {
		names[i] = nameOf(Raw(variable))
	}
	return append(e.Without(names...), Texts[Raw](variables)...)
}

// Receipt is a variable that lists others which Tessel set, with their values. That tells them from the user's own.
type Receipt string

// OwnDefaults is the receipt of the variables that suit one job, and not those that it submits.
const OwnDefaults Receipt = "TESSEL_JOB_DEFAULTS"

// WithNoted sets variables whose values have no spaces, and adds them to a receipt.
func (e Environment) WithNoted(receipt Receipt, variables ...string) Environment {
	if len(variables) == 0 {
		return e
	}
	noted := append(strings.Fields(e.Get(string(receipt))), variables...)
	return e.With(variables...).With(string(receipt) + "=" + strings.Join(noted, " "))
}

// WithoutNoted leaves out a receipt, and the variables that are still as it has them.
func (e Environment) WithoutNoted(receipt Receipt) Environment {
	noted := strings.Fields(e.Get(string(receipt)))
	return slices.DeleteFunc(e.Without(string(receipt)), func(variable Raw) bool { return slices.Contains(noted, string(variable)) })
}
