package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/tui"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

func topCommand(a *cli.App) *cobra.Command {
	var once, ascii bool
	var screen int
	command := a.WithAction(&cobra.Command{
		Use: "top", Short: "Watch the queue and the GPUs, and act on jobs", Args: cobra.NoArgs,
		Long:    "See the queue, the GPUs and the plan, and tune the order with a preview.\n\nKeys 1 to 7 change the screen, ? lists the rest, and q leaves. `tessel` alone\non a terminal is the same.",
		Example: "  tessel top\n  tessel top --once --screen timeline",
	}, cli.Interruptible(func(ctx context.Context, _ []string) error {
		options := TopOptions(a, ascii)
		options.Screen = screen
		if !once {
			return RunTop(ctx, options)
		}
		frame, err := tui.Once(ctx, options)
		if err == nil {
			_, err = fmt.Println(frame)
		}
		return err
	}))
	flags := command.Flags()
	flags.BoolVar(&once, "once", false, "print one frame, of the size in COLUMNS and LINES off a terminal")
	flags.BoolVar(&ascii, "ascii", false, "draw in ASCII, as it does unless the locale is UTF-8")
	flags.Var(cli.FlagValue(&screen, parseScreen), "screen", "begin on this `screen`: "+strings.ToLower(strings.Join(tui.Screens(), ", ")))
	return command
}

func parseScreen(text string) (int, error) {
	for i, name := range tui.Screens() {
		if strings.EqualFold(text, name) || text == strconv.Itoa(i+1) {
			return i, nil
		}
	}
	return 0, errors.New("give one of " + strings.ToLower(strings.Join(tui.Screens(), ", ")))
}

// CanTakeOverTerminal reports whether the TUI can run here.
func CanTakeOverTerminal() bool {
	return cli.IsTerminal(os.Stdin) && cli.IsTerminal(os.Stdout) && os.Getenv("TERM") != "dumb"
}

// RunTop runs the TUI until its user leaves.
func RunTop(ctx context.Context, options tui.Options) error {
	if !CanTakeOverTerminal() {
		return cli.Usagef("top needs a terminal; `tessel top --once` prints one frame")
	}
	// An instance that is not there at all is better said than waited for.
	if _, err := options.Client.Queues(ctx); err != nil {
		return err
	}
	return tui.Run(ctx, options)
}

// TopOptions fits the TUI to this terminal.
func TopOptions(a *cli.App, ascii bool) tui.Options {
	options := tui.Options{Client: api.NewClient(a.Instance.Endpoint())}
	options.Host = hostFor(a, options.Client)
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	number := func(variable string) int {
		n, _ := strconv.ParseUint(os.Getenv(variable), 10, 12)
		return int(n)
	}
	options.Width, options.Height = cmp.Or(max(width, 0), number("COLUMNS"), 80), cmp.Or(max(height-1, 0), number("LINES"), 24)
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	plain := slices.Contains([]string{"vt100", "vt102", "vt220"}, os.Getenv("TERM"))
	options.Theme = theme.New(os.Getenv("NO_COLOR") == "" && !plain, ascii || !strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8"), err != nil || os.Getenv("TERM") == "dumb")
	return options
}
