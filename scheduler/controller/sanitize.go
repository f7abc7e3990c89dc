package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// maxReportedNumber keeps a node from using up the ids, by saying that it has a job with the last.
const maxReportedNumber = 1 << 40

// sanitize drops whatever a message says that is absurd, or of another node's GPUs or jobs.
func (r *reconciler) sanitize(now time.Time, name inventory.NodeName, message link.Message) (_ link.Message, err error) {
	var known inventory.Hardware
	if n := r.Node(name); n != nil {
		known = n.Hardware
	}
	listed := known
	if message.Report != nil {
		report := new(*message.Report)
		r.keepOwnGPUs(&report.Node, known)
		message.Report, listed = report, report.Node.Hardware
		report.Attempts = slices.DeleteFunc(slices.Clone(report.Attempts), func(s link.Status) bool {
			return s.Attempt.Job.Number > max(r.LastNumber, maxReportedNumber)
		})
		for i := range report.Attempts {
			report.Attempts[i] = r.sanitizeStatus(now, name, report.Attempts[i])
		}
	} else if message.Status != nil {
		message.Status = new(r.sanitizeStatus(now, name, *message.Status))
	}
	ran, last := map[job.AttemptID]bool{{}: true}, r.lastStored[name]
	message.UsageSamples.List = slices.DeleteFunc(slices.Clone(message.UsageSamples.List), func(sample link.UsageSample) bool {
		if message.UsageSamples.Spool == last.spool && sample.Number <= last.number {
			return true
		}
		if !sample.Sound(now) || sample.GPU != "" && known.Find(sample.GPU) < 0 && listed.Find(sample.GPU) < 0 {
			return true
		}
		if _, asked := ran[sample.Attempt]; !asked && err == nil {
			ran[sample.Attempt], err = r.ranOn(name, sample.Attempt)
		}
		return !ran[sample.Attempt]
	})
	return message, err
}

func (r *reconciler) keepOwnGPUs(n *link.Node, known inventory.Hardware) {
	seen := map[inventory.UUID]bool{}
	n.Hardware.GPUs = slices.DeleteFunc(slices.Clone(n.Hardware.GPUs), func(gpu inventory.GPU) bool {
		why := ""
		if !link.SoundGPU(&gpu) || seen[gpu.UUID] {
			why = "what the driver says of it makes no sense; run `tessel doctor` there"
		} else if seen[gpu.UUID] = true; known.Find(gpu.UUID) < 0 {
			if other := r.otherHolder(n.Name, gpu.UUID); other != "" {
				why = fmt.Sprintf("node %s lists it; if it was moved, start that node, or run `tessel remove %[1]s`", other)
			}
		}
		if why != "" {
			n.Notes = append(slices.Clip(n.Notes), fmt.Sprintf("GPU %d is left out, since %s", gpu.Index, why))
		}
		return why != ""
	})
}

// otherHolder gives a node beside this one that lists a GPU, or "".
func (r *reconciler) otherHolder(name inventory.NodeName, gpu inventory.UUID) inventory.NodeName {
	for other := range r.AllNodes() {
		if other.Name != name && other.Hardware.Find(gpu) >= 0 {
			return other.Name
		}
	}
	return ""
}

// sanitizeStatus keeps a node's clock from charging time that was never held, and a node from blaming one that had no part.
func (r *reconciler) sanitizeStatus(now time.Time, name inventory.NodeName, status link.Status) link.Status {
	j := r.state.JobOfAttempt(name, status.Attempt)
	if j == nil {
		return status
	}
	status.Progress = status.Between(j.Last().AssignedAt, now)
	if j.Last().Rank(status.Stopping.Node) < 0 {
		status.Stopping.Node = ""
	}
	if status.Exit != nil && j.Last().Rank(status.Exit.Reason.Node) < 0 {
		status.Exit.Reason.Node = ""
	}
	return status
}

func (r *reconciler) ranOn(name inventory.NodeName, id job.AttemptID) (bool, error) {
	j, err := r.find(context.Background(), id.Job)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil && slices.ContainsFunc(j.Attempts, func(a job.Attempt) bool { return a.Number == id.Number && a.Rank(name) >= 0 }), err
}
