package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/controller/admission"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// submitter takes new jobs, within what each user may store and have waiting.
type submitter struct {
	*recorder
	dependencies *dependencyResolver
}

// Candidate is a submission that is sound in itself.
type Candidate struct {
	submission job.Submission
	blobs      job.Blobs
	sweep      job.Sweep
	hold       bool
	caller     Caller
	// person is looked up ahead, since a directory server may be slow.
	person *policy.Person
}

// Prepare does the checking and hashing that need no state, so that it need not hold up other steps.
// The key's terms are whatever else the client wants to be alike in a repeat.
func Prepare(caller Caller, submission job.Submission, program *job.Program, hold bool, keyTerms ...job.Raw) (*Candidate, error) {
	submission.Owner = caller.User
	request := &submission.Request
	request.NeedsRuntime = request.NeedsRuntime || submission.Files.Container.Image != ""
	if err := errors.Join(program.Check(), submission.Files.Check(), request.Check()); err != nil {
		return nil, Invalid(err)
	}
	if len(submission.Key) > maxKeyBytes {
		return nil, Invalid(fmt.Errorf("--key may be at most %d bytes long", maxKeyBytes))
	}
	if hold && request.Now {
		return nil, Invalid(errors.New("--now and --hold conflict; give one of them"))
	}
	if request.Preemptible == job.PreemptBetween && request.Array.Count() == 0 {
		return nil, Invalid(errors.New("--preemptible=between gives way between the members of an array; add --array, or use --preemptible"))
	}
	if request.Name == "" {
		request.Name = program.DefaultName()
	}
	request.Name = job.Printable(request.Name)
	sweep, err := checkSweep(program, &request.Array)
	if err != nil {
		return nil, Invalid(err)
	}
	blobs, err := program.Pack()
	submission.Program = blobs.Hashes()
	if sweep != nil {
		submission.Sweep = blobs[len(submission.Program)].Hash
	}
	submission.Digest = digestOf(submission, hold, keyTerms)
	return &Candidate{submission, blobs, sweep, hold, caller, caller.personFor(caller.User)}, err
}

// Submit adds a job, or gives the one that an earlier submission with the same key made.
func (s *submitter) Submit(ctx context.Context, now time.Time, candidate *Candidate) (job.ID, error) {
	submission := new(candidate.submission)
	owner, key := submission.Owner, userKey{submission.Owner.UID, submission.Key}
	if id, err := s.jobWithKey(ctx, key); err != nil {
		return id, err
	} else if id != (job.ID{}) {
		return id, s.checkRepeat(ctx, id, submission)
	}
	asked, err := s.namedDependencies(ctx, owner.UID, submission.Request)
	if err != nil {
		return job.ID{}, err
	}
	if submission.Request, err = s.admit(asked, candidate.person); err != nil {
		return job.ID{}, err
	}
	deps, err := s.dependencyStatusOf(ctx, &submission.Request)
	if err = cmp.Or(err, s.checkWaiting(owner.Name, &submission.Request, max(submission.Request.Array.Count(), 1), nil), s.checkRoom(owner.UID, 1)); err == nil {
		err = s.checkAllowance(ctx, owner.UID, candidate)
	}
	if err != nil {
		return job.ID{}, err
	}
	if candidate.sweep != nil && s.sweeps.find(owner.UID, submission.Sweep) == nil {
		s.sweeps.add(owner.UID, submission.Sweep, candidate.sweep)
	}
	s.LastNumber++
	id := job.ID{Number: s.LastNumber}
	s.keys[key] = id
	s.blobBytes[owner.UID] += candidate.blobs.Size()
	s.batch.Programs = append(s.batch.Programs, StoredProgram{owner.UID, candidate.blobs, now})
	notice := job.Notice{At: now, Kind: job.EventSubmitted, Job: id, By: owner, Text: submission.Request.Name}
	s.apply(&job.Event{Notice: notice, Submission: submission, Awaits: deps.awaits})
	if candidate.hold {
		s.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventHeld, Job: id, By: owner}})
	}
	s.dependencies.cancelUnsatisfiable(id, now, deps)
	return id, nil
}

func (c *reader) admit(request job.Request, who *policy.Person) (job.Request, error) {
	admitted, err := admission.Admit(request, who, c.PlanNodes(), c.Rules)
	return admitted, invalidIfAny(err)
}

func (s *submitter) checkWaiting(user string, request *job.Request, count int, was *job.Request) error {
	return invalidIfAny(admission.CheckWaiting(s.Rules, s.state.Waiting(), user, request, count, was))
}

// checkRoom holds a user to the allowance of live records.
func (s *submitter) checkRoom(owner job.UID, more int) error {
	if s.state.LiveOf(owner)+more > s.Allowance.LiveJobs {
		return Invalid(fmt.Errorf("you have %d jobs that have not ended, and the most is %d; wait for some, or cancel some", s.state.LiveOf(owner), s.Allowance.LiveJobs))
	}
	return nil
}

func (s *submitter) checkAllowance(ctx context.Context, owner job.UID, candidate *Candidate) error {
	fits := func() (bool, error) {
		if _, known := s.blobBytes[owner]; !known {
			stored, err := s.Store.BlobBytes(ctx, owner)
			if err != nil {
				return false, err
			}
			for _, program := range s.batch.Programs {
				if program.Owner == owner {
					stored += program.Blobs.Size()
				}
			}
			s.blobBytes[owner] = stored
		}
		return s.blobBytes[owner]+candidate.blobs.Size() <= s.Allowance.Programs, nil
	}
	if ok, err := fits(); ok || err != nil {
		return err
	}
	delete(s.blobBytes, owner)
	if err := s.Store.DropUnusedBlobs(ctx, owner); err != nil {
		return err
	}
	if ok, err := fits(); ok || err != nil {
		return err
	}
	return Invalid(fmt.Errorf("the scripts and environments of your jobs would take more than %s; "+
		"wait for some jobs, or cancel some", s.Allowance.Programs))
}
