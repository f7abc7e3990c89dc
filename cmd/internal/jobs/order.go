package jobs

import (
	"context"
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// tunes is reads for a command that changes the order, and so takes --dry-run.
func tunes(a *cli.App, command *cobra.Command, act cli.Action) *cobra.Command {
	command.Flags().BoolVar(&a.DryRun, "dry-run", false, "show which start times would change, and change nothing")
	return a.WithTable(command, act)
}

func tune(ctx context.Context, a *cli.App, tuning rank.Tuning) error {
	tuned, err := a.Client().Tune(ctx, &tuning, a.DryRun)
	if tuned.Note != "" {
		defer cli.Say("%s", tuned.Note)
	}
	switch {
	case err != nil:
		return err
	case a.JSON:
		return render.JSON(os.Stdout, render.TunedOf(&tuned))
	case tuned.Empty:
		cli.Say("That changes nothing.")
	case a.DryRun:
		return a.Screen().Preview(&tuned.Preview)
	case tuning.Undo != nil:
		cli.Say("Change %d %s.", tuned.Change, tuned.Text)
	default:
		cli.Say("Change %d %s. `tessel undo` takes it back.", tuned.Change, tuned.Text)
	}
	return nil
}

func moveCommand(a *cli.App) *cobra.Command {
	var move rank.Move
	var top, bottom bool
	sides := []string{string(rank.Top), string(rank.Bottom), string(rank.Before), string(rank.After)}
	command := &cobra.Command{
		Use: "move ID --top|--bottom|--before ID|--after ID", Short: "Move a waiting job in the queue", Args: cli.OneID(&move.Job),
		Long: `Move a waiting job in the queue.

When you move a job, it trades places with your other jobs in the same queue, so
no other user's job is pushed back. An operator can move a job past anyone's.`,
		Example: "  tessel move 14 --top\n  tessel move 14 --before 12 --dry-run",
	}
	flags := command.Flags()
	flags.BoolVar(&top, sides[0], false, "ahead of your other jobs; for an operator, of all jobs")
	flags.BoolVar(&bottom, sides[1], false, "behind your other jobs; for an operator, behind all jobs")
	flags.Var(cli.FlagValue(&move.Other, job.ParseID), sides[2], "just ahead of this `job`")
	flags.Var(cli.FlagValue(&move.Other, job.ParseID), sides[3], "just behind this `job`")
	return tunes(a, command, func(ctx context.Context, _ []string) error {
		for _, side := range sides {
			if flags.Changed(side) && move.Side != "" {
				return cli.Usagef("--%s and --%s conflict; give one of them", move.Side, side)
			} else if flags.Changed(side) {
				move.Side = rank.Side(side)
			}
		}
		return tune(ctx, a, rank.Tuning{Move: &move})
	})
}

func priorityCommand(a *cli.App) *cobra.Command {
	var id job.ID
	var adjust *job.Points
	command := tunes(a, &cobra.Command{
		Use: "priority ID [--adjust N]", Short: "Explain a job's priority term by term, or adjust it", Args: cli.OneID(&id),
		Example: "  tessel priority 12\n  tessel priority 12 --adjust -5000 --dry-run",
	}, func(ctx context.Context, _ []string) error {
		if adjust != nil {
			return tune(ctx, a, rank.Tuning{Adjust: &rank.Adjustment{Job: id, Points: *adjust}})
		}
		priority, err := a.Client().Priority(ctx, id)
		switch {
		case err != nil:
			return err
		case a.JSON:
			return render.JSON(os.Stdout, render.PriorityOf(id, &priority))
		}
		a.Screen().Priority(id, &priority)
		return nil
	})
	command.Flags().Var(cli.OptionalValue(&adjust, func(text string) (job.Points, error) {
		points, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			err = errors.New("give a whole number of points, such as -5000")
		}
		return job.Points(points), err
	}), "adjust", "set the adjustment to `N` points; only operators go above 0")
	return command
}

func undoCommand(a *cli.App) *cobra.Command {
	return tunes(a, &cobra.Command{
		Use: "undo [CHANGE]", Short: "Undo a change to the queue's order, by default your latest", Args: cobra.MaximumNArgs(1),
		Example: "  tessel undo\n  tessel undo 7 --dry-run",
	}, func(ctx context.Context, args []string) error {
		var id rank.ChangeID
		if len(args) > 0 {
			number, err := strconv.ParseUint(args[0], 10, 63)
			id = rank.ChangeID(number)
			if err != nil || id == 0 {
				return cli.Usagef("%q is not the number of a change; `tessel changes` lists them", args[0])
			}
		}
		return tune(ctx, a, rank.Tuning{Undo: &id})
	})
}

func changesCommand(a *cli.App) *cobra.Command {
	return a.WithTable(&cobra.Command{Use: "changes", Short: "List the latest changes to the queue's order, and who made them",
		Example: "  tessel changes -w", Args: cobra.NoArgs},
		func(ctx context.Context, _ []string) error {
			changes, err := a.Client().Changes(ctx)
			switch {
			case err != nil:
				return err
			case a.JSON:
				return render.JSON(os.Stdout, render.ChangesOf(changes))
			case len(changes) == 0:
				cli.Say("Nobody has changed the order.")
				return nil
			}
			return a.Screen().Changes(changes)
		})
}

func sharesCommand(a *cli.App) *cobra.Command {
	return a.WithTable(&cobra.Command{Use: "shares", Short: "Show how users and accounts stand in fair share",
		Example: "  tessel shares --json", Args: cobra.NoArgs},
		func(ctx context.Context, _ []string) error {
			shares, err := a.Client().Shares(ctx)
			switch {
			case err != nil:
				return err
			case a.JSON:
				return render.JSON(os.Stdout, render.SharesOf(&shares))
			case len(shares.Users) == 0:
				cli.Say("Nobody has a job, or has used a GPU lately.")
				return nil
			}
			return a.Screen().Shares(&shares)
		})
}

func policyCommand(a *cli.App) *cobra.Command {
	show := func(ctx context.Context, _ []string) error {
		settings, err := a.Client().Settings(ctx)
		switch {
		case err != nil:
			return err
		case a.JSON:
			return render.JSON(os.Stdout, render.SettingsOf(settings))
		}
		return a.Screen().Settings(settings)
	}
	command := a.WithJSON(&cobra.Command{Use: "policy", Short: "Show or change priorities, shares, limits and budgets, live",
		Example: "  tessel policy\n  tessel policy set age=1000", Args: cobra.NoArgs}, show)
	command.AddCommand(
		a.WithJSON(&cobra.Command{Use: "show", Short: "List the settings that can be changed live",
			Example: "  tessel policy show --json", Args: cobra.NoArgs}, show),
		tunes(a, &cobra.Command{
			Use: "set KEY=VALUE...", Short: "Override settings of the configuration file until you unset them", Args: cobra.MinimumNArgs(1),
			Example: "  tessel policy set fair_share=20000 --dry-run\n  tessel policy set queue.devel.priority=50000 account.vision.share=2\n" +
				"  tessel policy set account.vision.budget=6000h user.alice.max_gpus=none",
		}, func(ctx context.Context, args []string) error {
			set := policy.Overrides{}
			for _, arg := range args {
				key, value, _ := strings.Cut(arg, "=")
				set[policy.Key(strings.TrimSpace(key))] = strings.Trim(value, ` "`)
				if strings.Trim(value, ` "`) == "" {
					return cli.Usagef("%q sets nothing; write it as KEY=VALUE, with a key from `tessel policy`", arg)
				}
			}
			return tune(ctx, a, rank.Tuning{Set: set})
		}),
		tunes(a, &cobra.Command{Use: "unset KEY...", Short: "Return settings to the values in the configuration file",
			Example: "  tessel policy unset fair_share", Args: cobra.MinimumNArgs(1)},
			func(ctx context.Context, args []string) error {
				set := policy.Overrides{}
				for _, key := range args {
					set[policy.Key(key)] = ""
				}
				return tune(ctx, a, rank.Tuning{Set: set})
			}),
	)
	return command
}
