package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/tui"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

func (a *app) topCommand() *cobra.Command {
	var once, ascii bool
	var screen int
	command := a.does(&cobra.Command{
		Use: "top", Short: "See the queue, the GPUs and the plan, and tune the order with a preview", Args: cobra.NoArgs,
		Long:    "See the queue, the GPUs and the plan, and tune the order with a preview.\n\nKeys 1 to 5 change the screen, ? lists the rest, and q leaves. `tessel` alone\non a terminal is the same.",
		Example: "  tessel top\n  tessel top --once --screen timeline",
	}, interruptible(func(ctx context.Context, _ []string) error {
		options := a.topOptions(ascii)
		options.Screen = screen
		if !once {
			return runTop(ctx, options)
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
	flags.Var(value(&screen, parseScreen), "screen", "begin on this `screen`: "+strings.ToLower(strings.Join(tui.Screens(), ", ")))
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

func canTakeOverTerminal() bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb"
}

func runTop(ctx context.Context, options tui.Options) error {
	if !canTakeOverTerminal() {
		return usagef("top needs a terminal; `tessel top --once` prints one frame")
	}
	// An instance that is not there at all is better said than waited for.
	if _, err := options.Client.Queues(ctx); err != nil {
		return err
	}
	return tui.Run(ctx, options)
}

func (a *app) topOptions(ascii bool) tui.Options {
	options := tui.Options{Client: api.NewClient(a.instance.Endpoint()), ParseEdit: a.parseEdit}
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

// parseEdit reads what would follow the ids in `tessel edit`.
func (a *app) parseEdit(flags string) (*job.Edit, error) {
	words, err := script.Directive{Text: flags}.Words()
	e := a.newEditor()
	set := e.addFlags(&cobra.Command{}).Flags()
	set.SetOutput(io.Discard)
	if err == nil {
		err = set.Parse(words)
	}
	switch {
	case err != nil:
		return nil, err
	case set.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag; write it like --time 2h", set.Arg(0))
	}
	e.gatherChanges(true)
	if len(e.edit.Fields) == 0 {
		return nil, errors.New("say what to change, such as --time 2h")
	}
	return &e.edit, nil
}
