package pbs

import (
	"errors"
	"strings"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
)

// options are the letters that were given, with their values.
type options map[rune]string

func (o options) has(letters string) bool {
	return strings.ContainsFunc(letters, func(letter rune) bool {
		_, given := o[letter]
		return given
	})
}

// LettersOf has a colon after each option that takes a value. Those of qsub and qalter are directives too, and are read as such.
func LettersOf(command string) string {
	return map[string]string{
		"qstat": "aBefEF:GHiJlMnpqQrstTu:wx1", "pbsnodes": "acC:F:HjlLN:oqrs:Sv",
		"qdel": "xpW:m:b:", "qhold": "h:", "qrls": "h:", "qrerun": "fW:", "qsig": "s:",
	}[command]
}

func pbsArity(command string) getopt.Lookup {
	letters := LettersOf(command)
	return func(letter string) (getopt.Arity, bool) {
		return getopt.Arity{Words: strings.Count(letters, letter+":")}, letter != ":" && strings.Contains(letters, letter)
	}
}

// parseOptions lets options follow operands.
func parseOptions(a *cli.App, args []string) (given options, operands []string, err error) {
	given, lookup := options{}, pbsArity(a.Name)
	var option getopt.Option
	for len(args) > 0 {
		// What is left of a bundle such as -f- is an option, although it reads "--".
		if option.Rest == "" && !getopt.IsOption(args[0]) {
			if args[0] == "--" {
				return given, append(operands, args[1:]...), nil
			}
			operands, args = append(operands, args[0]), args[1:]
			continue
		}
		option, args, err = lookup.Next(args, lookup.Letter)
		letter := []rune(option.Name)[0]
		if errors.Is(err, getopt.ErrMissingValue) {
			return nil, nil, cli.Usagef("option requires an argument -- '%c'", letter)
		} else if err != nil {
			return nil, nil, cli.Usagef("invalid option -- '%c'; `%s --help` lists the options", letter, a.Name)
		}
		given[letter] = option.Value
	}
	return given, operands, nil
}
