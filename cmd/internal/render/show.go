package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/shell"
)

// Job prints all that is known of one job.
func (s *Screen) Job(j *job.View, findings *Findings) {
	s.Paragraph("", s.paint(heading, "Job "+j.ID.String())+" "+job.Printable(j.Request.Name))
	field := s.field
	moment := func(label string, t time.Time, after string) {
		if !t.IsZero() {
			field(label, t.Local().Format(time.DateTime)+after)
		}
	}
	joint := ": "
	if j.Members != nil && j.State == job.Running {
		joint = "; the next member: "
	}
	field("State", strings.TrimSuffix(s.paint(toneOf(j.State), string(j.State))+joint+j.Reason.Text, joint))
	if len(j.Reason.BlockedBy) > 0 && (j.Members == nil || j.State != job.Running) { // Those would mostly be its own members.
		field("Behind", job.List(j.Reason.BlockedBy))
	}
	if j.Members != nil {
		s.summary(j, findings.Summary)
	}
	s.failures(j, &findings.Failures)
	s.diagnosisAndAdvice(j, findings)
	field("Values", j.Parameters.String())
	if j.Covers.Last > j.Covers.First {
		field("Frames", j.Covers.String())
	}
	if j.Frames() != j.Covers {
		field("", fmt.Sprint("It was requeued for ", j.Frames(), " alone."))
	}
	field("User", job.Printable(j.Owner.Name))
	field("Queue", fmt.Sprintf("%s, with priority %d", job.Printable(j.Request.Queue), j.Priority))
	field("Account", job.Printable(j.Request.Account))
	if summary := findings.Summary; summary != nil && summary.Cost != nil && summary.GPUTime > 0 {
		field("Cost", describeCost(summary.Cost)+map[bool]string{false: " so far"}[j.State.Ended()])
	}
	field("Asks for", new(j.Request.Preferred()).Flags())
	field("Command", commandLine(j.Args))
	field("Folder", job.Printable(j.Files.Folder))
	field("Code", describeCode(&j.Files))
	if snapshot := j.Files.Snapshot; snapshot.Root != "" && j.Members == nil && j.State.Placed() {
		field("Runs in", job.Printable(snapshot.InWorkingCopy(j.AttemptID(), j.Files.Folder)))
	}
	field("Image", job.Printable(j.Files.Container.Image))
	field("Mounts", job.Printable(j.Files.Container.Mounts))
	field("Output", job.Printable(j.Files.Stdout))
	field("Input", job.Printable(j.Files.Stdin))
	if j.Files.Stderr != j.Files.Stdout {
		field("Errors", job.Printable(j.Files.Stderr))
	}
	if port := portOf(j); port != 0 {
		field("Port", fmt.Sprintf("%d is its own; `tessel forward %s` leads there", port, j.ID.Word()))
	}
	moment("Submitted", j.SubmittedAt, "")
	moment("Not before", j.Request.Begin, "")
	if j.StartIsForecast {
		field("Expected", "starts "+s.aroundAndIn(j.ExpectedStart)+", by forecast")
	} else {
		moment("Expected", j.ExpectedStart, ", "+s.until(j.ExpectedStart))
	}
	field("Forecast", j.DescribeForecast(s.Now))
	for i := range j.Attempts {
		attempt := &j.Attempts[i]
		if len(j.Attempts) > 1 {
			field("Attempt", fmt.Sprint(attempt.Number))
		}
		ran, started := s.ran(attempt)
		if attempt.Exit == nil && started {
			moment("Started", attempt.StartedAt, ", "+job.FormatDuration(ran)+" ago")
		} else if attempt.Exit != nil {
			moment("Started", attempt.StartedAt, "")
			moment("Ended", attempt.Exit.At, describeEnd(attempt, ran, i+1 < len(j.Attempts) || !j.State.Ended()))
		}
		for _, part := range attempt.Parts {
			text := fmt.Sprintf("%s, booked at %s", part.Node, describeHost(part))
			if attempt.Exit == nil && attempt.EndOn(part.Node) != nil {
				text += "; it has ended there"
			}
			field("Node", text)
			for _, device := range part.Devices {
				field(fmt.Sprint("GPU ", device.Index), describeDevice(device))
				for _, line := range s.describeUse(j, attempt, part.Node, device) {
					field("", line)
				}
				if device.Kind == job.KindShard {
					field("", "Compute on a shard is time-sliced with others, and not capped.")
				}
			}
		}
		s.steps(j, attempt)
		field("Host", describeHostUse(j.UsageOf(attempt, "")))
		field("Efficiency", s.efficiency(j, attempt))
		for _, note := range attempt.Notes {
			field("Note", note)
		}
	}
	if len(j.Attempts) == 0 {
		moment("Ended", j.EndedAt, "")
	}
}

// portOf gives 0 unless the job runs.
func portOf(j *job.View) job.Port {
	if j.Members != nil || !j.State.Placed() {
		return 0
	}
	return j.Last().Port
}

func describeCode(files *job.Files) string {
	var facts []string
	if files.Snapshot.Root != "" {
		facts = append(facts, fmt.Sprintf("snapshot %.4x", files.Snapshot.ID[:]))
	}
	if git := files.Git; git.Commit != "" {
		facts = append(facts, fmt.Sprintf("commit %.12s", git.Commit)+map[job.TreeState]string{job.TreeDirty: " with changes", job.TreeClean: " with no changes"}[git.Tree])
	}
	return strings.Join(facts, " of ")
}

// field prints nothing for no text.
func (s *Screen) field(label, text string) {
	if text != "" {
		s.Paragraph(s.paint(faint, fmt.Sprintf("  %-10s ", label)), text)
	}
}

func describeEnd(attempt *job.Attempt, ran time.Duration, withReason bool) (text string) {
	if !attempt.StartedAt.IsZero() {
		text = ", after " + job.FormatDuration(ran)
	}
	if attempt.Exit.Code != nil {
		text += fmt.Sprint(", exit code ", *attempt.Exit.Code)
	}
	if withReason {
		text += ": " + attempt.Exit.Reason.Text
	}
	return text
}

func describeHost(part job.Part) string {
	text := fmt.Sprint(part.CPUs, " CPUs")
	if part.CPUs.Float() == 1 {
		text = "1 CPU"
	}
	if part.Memory > 0 {
		text += fmt.Sprint(" and ", part.Memory)
	}
	return text
}

func describeDevice(device job.Device) string {
	what := string(device.Model)
	switch device.Kind {
	case job.KindMIG:
		what = fmt.Sprint(device.Profile, " of ", device.Model)
	case job.KindShard:
		what = fmt.Sprint(device.Share, " of ", device.Model)
	}
	return fmt.Sprintf("%s, %s (%s), %s", what, device.Memory, device.Limit, cmp.Or(device.Instance, device.GPU))
}

func commandLine(args []job.Raw) string {
	const longest = 2000
	line := []rune(shell.Line(list(args, job.Printable[job.Raw])))
	if len(line) > longest {
		return string(line[:longest]) + "…"
	}
	return string(line)
}
