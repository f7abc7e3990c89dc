package root

import (
	"cmp"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/lsf"
	"github.com/tessel-scheduler/tessel/cmd/internal/slurm"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/cmd/internal/pbs"
	pbsdialect "github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm/srun"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/testsuite/pinned"
)

func addCommand(offer pinned.Offer, command *cobra.Command) {
	path := command.CommandPath()
	for _, name := range append([]string{command.Name()}, command.Aliases...) {
		offer.Add(strings.TrimSuffix(path, command.Name())+name, "")
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		form := "value"
		if flag.NoOptDefVal != "" {
			form = "switch"
		}
		offer.Add(path+" --"+flag.Name, form)
		if flag.Shorthand != "" {
			offer.Add(path+" -"+flag.Shorthand, "--"+flag.Name)
		}
	})
	for _, option := range regexp.MustCompile(`\w:?`).FindAllString(pbs.LettersOf(command.Name()), -1) {
		offer.Add(path+" -"+option[:1], map[bool]string{false: "switch", true: "value"}[len(option) > 1])
	}
	ofSteps := map[string]*getopt.Table{"srun": srun.Options()}
	if table := cmp.Or(slurm.OptionsOf(command.Name()), lsf.OptionsOf(command.Name()), ofSteps[command.Name()]); table != nil {
		for name, arity := range table.Supported() {
			dashes := "--"
			if table.OneDash || len(name) == 1 {
				dashes = "-"
			}
			offer.Add(path+" "+dashes+name, map[bool]string{false: "switch", true: "value"}[arity.Words > 0])
		}
	}
	for _, child := range command.Commands() {
		addCommand(offer, child)
	}
}

// addQsub finds the options by trying each letter, with nothing after it.
func addQsub(offer pinned.Offer) {
	for letter := 'A'; letter <= 'z'; letter++ {
		option := "-" + string(letter)
		if _, err := pbsdialect.ReadFlags([]string{option}, time.Now()); err == nil {
			offer.Add("tessel qsub "+option, "switch")
		} else if strings.Contains(err.Error(), "its value is missing") {
			offer.Add("tessel qsub "+option, "value")
		}
	}
}

func TestCommandsAndFlagsOnlyGrow(t *testing.T) {
	offer := pinned.Offer{}
	addCommand(offer, Commands())
	addQsub(offer)
	pinned.Check(t, "commands", offer)
}
