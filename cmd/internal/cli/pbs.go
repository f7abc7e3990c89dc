package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// OpenPBS's exit statuses: the low byte of its error numbers.
const (
	pbsFinished     = 35
	pbsUnknownJob   = 153
	pbsForbidden    = 159
	pbsBadState     = 168
	pbsUnknownQueue = 170
)

func (a *app) pbsCommands() []*cobra.Command {
	return []*cobra.Command{
		a.qsubCommand(), a.qstatCommand(), a.qdelCommand(), a.qholdCommand(), a.qrlsCommand(), a.qalterCommand(),
		a.qsigCommand(), a.qrerunCommand(), a.qmoveCommand(), a.pbsnodesCommand(),
	}
}

// PBSNames are those that a link to this program may have.
func PBSNames() []string {
	return []string{"qsub", "qstat", "qdel", "qhold", "qrls", "qalter", "qsig", "qrerun", "qmove", "pbsnodes"}
}

// likePBS is does for a command whose options are single letters, among which -h is not for help.
func (a *app) likePBS(command *cobra.Command, act action) *cobra.Command {
	command.DisableFlagParsing, command.DisableFlagsInUseLine = true, true
	command.Flags().Bool("help", false, "show this")
	a.does(command, act)
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		a.name = command.Name()
		if len(args) > 1 && args[0] == "--dir" {
			a.folder, args = args[1], args[2:]
		} else if len(args) > 0 && strings.HasPrefix(args[0], "--dir=") {
			a.folder, args = strings.TrimPrefix(args[0], "--dir="), args[1:]
		}
		switch help := slices.Index(args, "--help"); {
		case help >= 0 && !slices.Contains(args[:help], "--"):
			return command.Help()
		case len(args) > 0 && args[0] == "--version":
			return a.printText("pbs_version = " + pbs.Version)
		}
		return run(command, args)
	}
	return command
}

// options are the letters that were given, with their values.
type options map[rune]string

func (o options) has(letters string) bool {
	return strings.ContainsFunc(letters, func(letter rune) bool {
		_, given := o[letter]
		return given
	})
}

// lettersOf has a colon after each option that takes a value. Those of qsub and qalter are directives too, and are read as such.
func lettersOf(command string) string {
	return map[string]string{
		"qstat": "aBefEF:GHiJlMnpqQrstTu:wx1", "pbsnodes": "acC:F:HjlLN:oqrs:Sv",
		"qdel": "xpW:m:b:", "qhold": "h:", "qrls": "h:", "qrerun": "fW:", "qsig": "s:",
	}[command]
}

func pbsArity(command string) getopt.Lookup {
	letters := lettersOf(command)
	return func(letter string) (getopt.Arity, bool) {
		return getopt.Arity{Words: strings.Count(letters, letter+":")}, letter != ":" && strings.Contains(letters, letter)
	}
}

// getopt lets options follow operands.
func (a *app) getopt(args []string) (given options, operands []string, err error) {
	given, lookup := options{}, pbsArity(a.name)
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
			return nil, nil, usagef("option requires an argument -- '%c'", letter)
		} else if err != nil {
			return nil, nil, usagef("invalid option -- '%c'; `%s --help` lists the options", letter, a.name)
		}
		given[letter] = option.Value
	}
	return given, operands, nil
}

// pbsIDs also reads members such as 12[1-5].
func pbsIDs(operands []string) (ids []job.ID, err error) {
	const most = 10_000
	for _, operand := range operands {
		text, _, _ := strings.Cut(operand, "@")
		number, rest, _ := strings.Cut(text, "[")
		indices, _, _ := strings.Cut(rest, "]")
		members, rangeErr := job.ParseArray(indices)
		if rangeErr == nil && members.Count() > 1 && members.Count() <= most {
			text = number
		}
		id, err := job.ParseID(text)
		if err != nil {
			return nil, usagef("illegally formed job identifier: %s", operand)
		}
		if text != number || rangeErr != nil {
			ids = append(ids, id)
			continue
		}
		for i := range job.Ordinal(members.Count()) {
			ids = append(ids, job.ID{Number: id.Number, Index: members.At(i).First, Member: true})
		}
	}
	return ids, nil
}

func (a *app) linksCommand() *cobra.Command {
	return a.does(&cobra.Command{
		Use: "links DIR", Short: "Make qsub, qstat and the other PBS commands in a folder", Args: cobra.ExactArgs(1),
		Example: "  tessel links ~/bin\n  sudo tessel links /usr/local/bin",
	}, func(_ context.Context, args []string) error {
		self, err := os.Executable()
		if err = errors.Join(err, os.MkdirAll(args[0], 0o755)); err != nil {
			return err
		}
		for _, name := range PBSNames() {
			path := filepath.Join(args[0], name)
			target, _ := os.Readlink(path)
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) && target != self && filepath.Base(target) != "tessel" {
				return usagef("%s is there already, and is not Tessel's; move it away, or name a folder that comes earlier in PATH", path)
			}
		}
		for _, name := range PBSNames() {
			path := filepath.Join(args[0], name)
			_ = os.Remove(path) // If it stays, making the link says why.
			if err := os.Symlink(self, path); err != nil {
				return fmt.Errorf("%w; name a folder that you can write to, or use sudo", err)
			}
		}
		if folder, _ := filepath.Abs(args[0]); isTerminal(os.Stderr) && !slices.Contains(filepath.SplitList(os.Getenv("PATH")), folder) {
			say("Made them. Put %s in your PATH to use them.", folder)
		}
		return nil
	})
}
