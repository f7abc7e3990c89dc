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
func (c *Core) Submit(ctx context.Context, now time.Time, candidate *Candidate) (job.ID, error) {
	submission := new(candidate.submission)
	owner, key := submission.Owner, userKey{submission.Owner.UID, submission.Key}
	if id, err := c.jobWithKey(ctx, key); err != nil {
		return id, err
	} else if id != (job.ID{}) {
		return id, c.checkRepeat(ctx, id, submission)
	}
	asked, err := c.namedDependencies(ctx, owner.UID, submission.Request)
	if err != nil {
		return job.ID{}, err
	}
	if submission.Request, err = c.admit(asked, candidate.person); err != nil {
		return job.ID{}, err
	}
	deps, err := c.dependencyStatusOf(ctx, &submission.Request)
	if err = cmp.Or(err, c.checkWaiting(owner.Name, &submission.Request, max(submission.Request.Array.Count(), 1), nil), c.checkRoom(owner.UID, 1)); err == nil {
		err = c.checkAllowance(ctx, owner.UID, candidate)
	}
	if err != nil {
		return job.ID{}, err
	}
	if candidate.sweep != nil && c.sweeps.find(owner.UID, submission.Sweep) == nil {
		c.sweeps.add(owner.UID, submission.Sweep, candidate.sweep)
	}
	c.LastNumber++
	id := job.ID{Number: c.LastNumber}
	c.keys[key] = id
	c.blobBytes[owner.UID] += candidate.blobs.Size()
	c.batch.Programs = append(c.batch.Programs, StoredProgram{owner.UID, candidate.blobs, now})
	notice := job.Notice{At: now, Kind: job.EventSubmitted, Job: id, By: owner, Text: submission.Request.Name}
	c.apply(&job.Event{Notice: notice, Submission: submission, Awaits: deps.awaits})
	if candidate.hold {
		c.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventHeld, Job: id, By: owner}})
	}
	c.cancelUnsatisfiable(id, now, deps)
	return id, nil
}

func (c *reader) admit(request job.Request, who *policy.Person) (job.Request, error) {
	admitted, err := admission.Admit(request, who, c.PlanNodes(), c.Rules)
	return admitted, invalidIfAny(err)
}

func (c *Core) checkWaiting(user string, request *job.Request, count int, was *job.Request) error {
	return invalidIfAny(admission.CheckWaiting(c.Rules, c.state.Waiting(), user, request, count, was))
}

// checkRoom holds a user to the allowance of live records.
func (c *Core) checkRoom(owner job.UID, more int) error {
	if c.state.LiveOf(owner)+more > c.Allowance.LiveJobs {
		return Invalid(fmt.Errorf("you have %d jobs that have not ended, and the most is %d; wait for some, or cancel some", c.state.LiveOf(owner), c.Allowance.LiveJobs))
	}
	return nil
}

func (c *Core) checkAllowance(ctx context.Context, owner job.UID, candidate *Candidate) error {
	fits := func() (bool, error) {
		if _, known := c.blobBytes[owner]; !known {
			stored, err := c.Store.BlobBytes(ctx, owner)
			if err != nil {
				return false, err
			}
			for _, program := range c.batch.Programs {
				if program.Owner == owner {
					stored += program.Blobs.Size()
				}
			}
			c.blobBytes[owner] = stored
		}
		return c.blobBytes[owner]+candidate.blobs.Size() <= c.Allowance.Programs, nil
	}
	if ok, err := fits(); ok || err != nil {
		return err
	}
	delete(c.blobBytes, owner)
	if err := c.Store.DropUnusedBlobs(ctx, owner); err != nil {
		return err
	}
	if ok, err := fits(); ok || err != nil {
		return err
	}
	return Invalid(fmt.Errorf("the scripts and environments of your jobs would take more than %s; "+
		"wait for some jobs, or cancel some", c.Allowance.Programs))
}
