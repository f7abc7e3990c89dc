package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/attach"
	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func logsCommand(a *cli.App) *cobra.Command {
	var query api.OutputQuery
	command := a.WithJSON(&cobra.Command{
		Use: "logs ID", Short: "Print a job's output", Args: cli.OneID(&query.Job),
		Long: `Print a job's output.

For an array, this prints the output of every member that is running or has
ended. For a job submitted with --each-node, it prints the output from every
node. In both cases, a label before each line says where the line came from.

With --json, each line is one JSON object that holds a piece of the output.`,
		Example: "  tessel logs -f 12\n  tessel logs -n 20 12\n  tessel logs -n 1 14   # the last line of each member of an array",
	}, func(ctx context.Context, _ []string) error {
		client := a.Client()
		var out io.Writer = os.Stdout
		text := &textWriter{}
		if a.JSON {
			out, text.write = text, func(piece string) error {
				return render.JSONLine(os.Stdout, struct {
					ID   job.ID `json:"id"`
					Text string `json:"text"`
				}{query.Job, piece})
			}
		} else if cli.IsTerminal(os.Stdout) {
			j, err := client.Job(ctx, query.Job)
			if err != nil {
				return err
			}
			if int(j.Owner.UID) != os.Getuid() { // Another user's job must not drive an operator's terminal.
				out, text.write = text, writeInert
			}
			if query.Follow && j.State.Waiting() {
				cli.Say("Job %s is %s; waiting for it to start.", j.ID, j.State)
			}
		}
		if err := copyOutput(ctx, client, query, out); err != nil {
			return err
		}
		return text.flush(len(text.rest))
	})
	command.Flags().BoolVarP(&query.Follow, "follow", "f", false, "wait for the job to start, and keep printing until it ends")
	command.Flags().VarP(cli.OptionalValue(&query.Tail, job.AtLeast[int32](0)), "tail", "n", "only the last `N` lines")
	command.Flags().BoolVar(&query.Stderr, "stderr", false, "print the standard error file named by tessel submit -e")
	command.Flags().Var(cli.FlagValue(&query.Node, inventory.ParseNodeName), "on", "only this `node`'s output, for a job with --each-node")
	return command
}

func copyOutput(ctx context.Context, client *api.Client, query api.OutputQuery, out io.Writer) error {
	j, err := client.Job(ctx, query.Job)
	switch {
	case err != nil:
		return err
	case j.Members == nil:
		return copyFromNodes(ctx, client, j, query, out)
	case query.Follow:
		return cli.Usagef("job %s is an array, and -f follows one member; name one, such as %s", j.ID, j.MemberID(0).Word())
	default:
		return copyFromMembers(ctx, client, j, query, out)
	}
}

// copyFromMembers goes on past a member whose output cannot be read. A file that they share is given once for each node.
func copyFromMembers(ctx context.Context, client *api.Client, array *job.View, query api.OutputQuery, out io.Writer) error {
	members, err := client.Jobs(ctx, &job.Selector{
		IDs: []job.ID{array.ID}, Members: true, States: []job.State{job.Running, job.Stopping, job.Succeeded, job.Failed, job.Cancelled},
	})
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(m *job.View) bool { return m.Last() == nil || m.Last().StartedAt.IsZero() })
	if len(members) == 0 {
		return fmt.Errorf("job %s has no output, since no member has run; `tessel show %[1]s` says why", array.ID)
	}
	type file struct {
		node inventory.NodeName
		path job.Raw
	}
	fileOf := func(member *job.View) file {
		own := member.Job
		own.Files = array.Files
		if query.Stderr {
			return file{member.Last().Parts[0].Node, own.Output().Stderr}
		}
		return file{member.Last().Parts[0].Node, own.Output().Stdout}
	}
	writers, seen := map[file]int{}, map[file]bool{}
	for _, member := range members {
		writers[fileOf(member)]++
	}
	var failures []error
	for _, member := range members {
		own, lines := fileOf(member), &attach.LineWriter{To: out, Writing: &sync.Mutex{}}
		if writers[own] == 1 {
			lines.Label = member.ID.Word() + ": "
		} else if seen[own] {
			continue
		}
		seen[own], query.Job = true, member.ID
		err := errors.Join(copyFromNodes(ctx, client, member, query, lines), lines.Flush())
		if errors.Is(err, api.ErrRefused) || errors.Is(err, api.ErrUnreachable) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// copyFromNodes gives that of all the nodes where the job runs, unless one is named: in turn, or when following side by side.
func copyFromNodes(ctx context.Context, client *api.Client, j *job.View, query api.OutputQuery, out io.Writer) (err error) {
	if query.Node != "" || !j.Request.EachNode || j.Request.Nodes == 1 {
		return client.Output(ctx, query, out)
	}
	// Its nodes are not settled until it has started.
	for query.Follow && err == nil && !j.State.Ended() && (j.Last() == nil || j.Last().StartedAt.IsZero()) {
		time.Sleep(200 * time.Millisecond)
		j, err = client.Job(ctx, query.Job)
	}
	if err != nil || j.Last() == nil || j.Last().StartedAt.IsZero() {
		return cmp.Or(err, client.Output(ctx, query, out))
	}
	var writing sync.Mutex
	var readers sync.WaitGroup
	failures := make([]error, len(j.Last().Parts))
	for i, part := range j.Last().Parts {
		own, lines := query, &attach.LineWriter{To: out, Label: string(part.Node) + ": ", Writing: &writing}
		own.Node = part.Node
		readers.Go(func() { failures[i] = errors.Join(client.Output(ctx, own, lines), lines.Flush()) })
		if !query.Follow {
			readers.Wait()
		}
	}
	readers.Wait()
	return errors.Join(failures...)
}

// textWriter passes on bytes as text, and never splits a character between two pieces.
type textWriter struct {
	write func(string) error
	rest  []byte
}

func (w *textWriter) Write(data []byte) (int, error) {
	w.rest = append(w.rest, data...)
	whole := len(w.rest)
	for i := max(whole-utf8.UTFMax+1, 0); i < whole; i++ {
		if utf8.RuneStart(w.rest[i]) && !utf8.FullRune(w.rest[i:]) {
			whole = i
		}
	}
	return len(data), w.flush(whole)
}

func (w *textWriter) flush(count int) error {
	if count == 0 {
		return nil
	}
	piece := string(w.rest[:count])
	w.rest = w.rest[count:]
	return w.write(piece)
}

func writeInert(piece string) error {
	_, err := os.Stdout.WriteString(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !strings.ContainsRune("\n\r\t", r) {
			return utf8.RuneError
		}
		return r
	}, piece))
	return err
}
