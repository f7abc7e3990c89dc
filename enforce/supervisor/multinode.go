package supervisor

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// holderMargin delays the time limit on a node that runs no program. The first node's limit normally ends the job, and
// this node's limit applies only if the controller is not there to pass that on.
const holderMargin = 5 * time.Second

// awaitGo checks that the program could start here, reports that, and waits until all the other nodes have done the
// same. It gives a reason if the job must not start.
func (s *supervisor) awaitGo() *job.Reason {
	trial, err := s.spawn(nil, s.spec.preflight)
	if err != nil {
		return new(cannotStart(err))
	}
	slow, stuck := time.After(slowLaunch), time.After(launchTimeout)
	for allGone := trial.allGone; ; {
		select {
		case <-slow:
			s.noteSlowLaunch()
		case <-stuck:
			return new(stuckLaunch())
		case report := <-trial.launched:
			if report.Failure != nil {
				return new(s.failed(report.Failure))
			}
		case status := <-trial.exited:
			if codeOf(status) != 0 {
				return new(cannotStart(fmt.Errorf("its launch helper ended with status %d", codeOf(status))))
			}
		case <-trial.leftovers:
		case <-allGone:
			allGone, slow, stuck = nil, nil, nil
			s.state.ReadyPort, s.state.Delay = s.state.Port, ""
			s.save()
		case command := <-s.commands:
			switch {
			case command.Stop != nil:
				return command.Stop
			case command.Limit != nil:
				s.spec.Request.Time = *command.Limit
			case command.Go != nil && allGone == nil:
				s.state.Rendezvous = *command.Go
				return nil
			}
		case <-s.told:
			return &shutDown
		}
	}
}

// hold stands in for the program on a node that runs none. It lasts until it is told to end and the
// tasks in its fence are gone.
func (s *supervisor) hold() *child {
	c := newChild(0)
	go func() {
		c.launched <- launch.Report{}
		for <-s.terminating; len(s.spec.Members()) > 0; {
			time.Sleep(killEvery)
		}
		close(c.allGone)
	}()
	return c
}
