package lsfout

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Rule is the line between two jobs.
var Rule = strings.Repeat("-", 78)

// page gathers lines, of which none can hold a control character.
type page struct{ strings.Builder }

func (p *page) line(format string, values ...any) {
	p.WriteString(job.Printable(fmt.Sprintf(format, values...)) + "\n")
}

func (p *page) event(at time.Time, format string, values ...any) {
	if !at.IsZero() {
		p.line("%s: %s", at.Local().Format("Mon Jan _2 15:04:05"), fmt.Sprintf(format, values...))
	}
}

func (p *page) writeTo(to io.Writer) error {
	_, err := io.WriteString(to, p.String())
	return err
}

func (p *page) addHistory(j Job) {
	p.line("")
	p.line("Job <%s>, Job Name <%s>, User <%s>, Project <%s>, Status <%s>, Queue <%s>, Command <%s>",
		j.ID, j.Name(), j.Owner.Name, j.Project(), j.Status(), j.Request.Queue, j.command())
	p.event(j.SubmittedAt, "Submitted from host <%s>, CWD <%s>, Output File <%s>;", job.Server, j.Files.Folder, j.Files.Stdout)
	p.event(j.Started(), "Started %d Task(s) on Host(s) <%s>;", j.slotsPerHost()*len(j.Parts()), j.hosts())
	switch {
	case j.Status() == Done:
		p.event(j.EndedAt, "Done successfully. The CPU time used is %.1f seconds.", j.cpuTime().Seconds())
	case j.exitCode() != "":
		p.event(j.EndedAt, "Exited with exit code %s; %s. The CPU time used is %.1f seconds.", j.exitCode(), j.Reason.Text, j.cpuTime().Seconds())
	default:
		p.event(j.EndedAt, "Exited; %s.", j.Reason.Text)
	}
}

func (p *page) addAllocation(j Job) {
	const format = " %-16s %-6s %-18s %-12s %s"
	if !slices.ContainsFunc(j.Parts(), func(part job.Part) bool { return len(part.Devices) > 0 }) {
		return
	}
	p.line("")
	p.line(" GPU_ALLOCATION:")
	p.line(format, "HOST", "GPU_ID", "GI_PLACEMENT/SIZE", "MODEL", "MTOTAL")
	for _, part := range j.Parts() {
		for _, device := range part.Devices {
			placement := "-"
			if device.Kind == job.KindMIG {
				placement = fmt.Sprint(device.Positions.Start(), "/", strings.Split(string(device.Profile), "g")[0])
			}
			p.line(format, part.Node, fmt.Sprint(device.Index), placement, device.Model, device.Memory)
		}
	}
}

// PrintLong writes what bjobs -l does.
func PrintLong(to io.Writer, j Job, withGPUs bool) error {
	var p page
	p.addHistory(j)
	if j.PendingReason() != "" {
		p.line("")
		p.line(" PENDING REASONS:")
		p.line(" %s;", j.PendingReason())
	}
	if j.Request.Time > 0 {
		p.line("")
		p.line(" RUNLIMIT")
		p.line(" %.1f min", j.Request.Time.Minutes())
	}
	if peak := j.peakMemory(" Mbytes"); peak != "" {
		p.line("")
		p.line(" MEMORY USAGE:")
		p.line(" MAX MEM: %s", peak)
	}
	if withGPUs {
		p.addAllocation(j)
	}
	return p.writeTo(to)
}

// utilisation has the highest and lowest only where there is a history, whose points are means over a minute or more.
func utilisation(mean usage.Mean, history []int32) string {
	percent := mean.Percent()
	history = slices.DeleteFunc(slices.Clone(history), func(point int32) bool { return point < 0 })
	switch {
	case percent == nil:
		return "-"
	case len(history) == 0:
		return fmt.Sprintf("Avg %.0f", *percent)
	}
	return fmt.Sprintf("Avg %.0f, Max %d, Min %d", *percent, slices.Max(history), slices.Min(history))
}

// addGPUUse has one entry for each device that the job held, so a MIG job has one.
func (p *page) addGPUUse(j Job) {
	var total *usage.Joules
	for _, part := range j.Parts() {
		if len(part.Devices) > 0 {
			p.line("")
			p.line("Host based accounting information about this job:")
			p.line("    HOST: %s", part.Node)
		}
		for _, device := range part.Devices {
			used, energy, peak := j.record(device.GPU), "-", "-"
			if used.Energy != nil {
				total = new(*cmp.Or(total, new(usage.Joules)) + *used.Energy)
				energy = fmt.Sprintf("%.0f Joules%s", *used.Energy, map[bool]string{true: " (estimated)"}[used.Estimated])
			}
			if used.Peak != nil {
				peak = fmt.Sprint(int64(*used.Peak), " bytes")
			}
			p.line("    GPU ID: %d", device.Index)
			p.line("        Total Execution Time: %.0f seconds", j.runTime().Seconds())
			p.line("        Energy Consumed: %s", energy)
			p.line("        SM Utilization (%%): %s", utilisation(used.SM, used.History))
			p.line("        Memory Utilization (%%): %s", utilisation(used.Memory, nil))
			p.line("        Max GPU Memory Used: %s", peak)
		}
	}
	if total != nil {
		p.line("")
		p.line("GPU Energy Consumed: %.3f Joules", *total)
	}
}

// PrintAccount writes what bacct -l does of one job.
func PrintAccount(to io.Writer, j Job, withGPUs bool) error {
	var p page
	p.addHistory(j)
	if withGPUs {
		p.addAllocation(j)
		p.addGPUUse(j)
	}
	p.line("")
	p.line("Accounting information about this job:")
	p.line("     CPU_T     WAIT     TURNAROUND   STATUS     HOG_FACTOR    MEM")
	p.line("%10.2f %8.0f %14.0f %8s %14.4f %6s", j.cpuTime().Seconds(), j.waitTime().Seconds(), j.turnaround().Seconds(),
		strings.ToLower(j.Status()), j.cpuTime().Seconds()/max(j.turnaround().Seconds(), 1), cmp.Or(j.peakMemory("M"), "-"))
	p.line("%s", Rule)
	return p.writeTo(to)
}

// spread is the total, the least and the most of some lengths.
type spread struct{ total, least, most float64 }

func (s *spread) add(length time.Duration, first bool) {
	s.total, s.most = s.total+length.Seconds(), max(s.most, length.Seconds())
	if first || length.Seconds() < s.least {
		s.least = length.Seconds()
	}
}

// Summary is the end of bacct's answer.
type Summary struct {
	done, exited               int
	cpu, wait, run, turnaround spread
}

// Add counts a job that has ended.
func (s *Summary) Add(j Job) {
	first := s.done+s.exited == 0
	if j.Status() == Done {
		s.done++
	} else {
		s.exited++
	}
	s.cpu.add(j.cpuTime(), first)
	s.wait.add(j.waitTime(), first)
	s.run.add(j.runTime(), first)
	s.turnaround.add(j.turnaround(), first)
}

// Print writes it.
func (s *Summary) Print(to io.Writer) error {
	var p page
	p.line("")
	p.line("SUMMARY:      ( time unit: second )")
	p.line(" Total number of done jobs: %7d      Total number of exited jobs: %5d", s.done, s.exited)
	for i, one := range []spread{s.cpu, s.wait, s.run, s.turnaround} {
		what := []string{"CPU time consumed", "wait time in queue", "run time", "turnaround time"}[i]
		p.line(" %-28s %10.1f   %-28s %8.1f", "Total "+what+":", one.total, "Average "+what+":", one.total/float64(max(s.done+s.exited, 1)))
		p.line(" %-28s %10.1f   %-28s %8.1f", "Maximum "+what+":", one.most, "Minimum "+what+":", one.least)
	}
	return p.writeTo(to)
}
