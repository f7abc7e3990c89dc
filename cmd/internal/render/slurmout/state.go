package slurmout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// State is a job's, in Slurm's terms.
type State struct{ Long, Short string }

// The states that a job can be shown in. One that is starting is Running, since tools take the others for an end.
var (
	Pending     = State{"PENDING", "PD"}
	Running     = State{"RUNNING", "R"}
	Completing  = State{"COMPLETING", "CG"}
	completed   = State{"COMPLETED", "CD"}
	cancelled   = State{"CANCELLED", "CA"}
	failed      = State{"FAILED", "F"}
	timedOut    = State{"TIMEOUT", "TO"}
	outOfMemory = State{"OUT_OF_MEMORY", "OOM"}
	nodeFailed  = State{"NODE_FAIL", "NF"}
)

// neverShown are the states that a filter may name, and that no job is in.
const neverShown = `SUSPENDED S PREEMPTED PR BOOT_FAIL BF DEADLINE DL CONFIGURING CF RESIZING RS RESV_DEL_HOLD RD REQUEUED RQ
	REQUEUE_FED RF REQUEUE_HOLD RH REVOKED RV SIGNALING SI SPECIAL_EXIT SE STAGE_OUT SO STOPPED ST`

// AllStates lists those that are shown.
func AllStates() []State {
	return []State{Pending, Running, Completing, completed, cancelled, failed, timedOut, outOfMemory, nodeFailed}
}

// ParseStates reads long or short names in any case, or all.
func ParseStates(names []string) ([]State, error) {
	states := []State{}
	for _, name := range names {
		upper := strings.ToUpper(name)
		switch i := slices.IndexFunc(AllStates(), func(s State) bool { return s.Long == upper || s.Short == upper }); {
		case upper == "ALL":
			states = AllStates()
		case i >= 0:
			states = append(states, AllStates()[i])
		case !slices.Contains(strings.Fields(neverShown), upper):
			return nil, fmt.Errorf("Invalid job state specified: %.40s; use one such as PENDING, RUNNING, COMPLETED or FAILED", name) //nolint:staticcheck // Slurm's words.
		}
	}
	return states, nil
}

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Pending && s != Running && s != Completing }

func stateOf(j *job.View) State {
	switch code := j.Reason.Code; {
	case j.State.Waiting():
		return Pending
	case j.State == job.Stopping && !code.Requeues():
		return Completing
	case j.State.Placed():
		return Running
	case j.State == job.Succeeded:
		return completed
	case code == job.ReasonTimeout:
		return timedOut
	case code == job.ReasonOutOfMemory || code == job.ReasonGPUQuota:
		return outOfMemory
	case code == job.ReasonNodeLost || code == job.ReasonSupervisorLost || code == job.ReasonGPUFault:
		return nodeFailed
	// Tools wait for good on PREEMPTED, which to them means that the job will run again.
	case j.State == job.Cancelled || code.Requeues() || code == job.ReasonIdle:
		return cancelled
	}
	return failed
}

var (
	reasonsToWait = map[job.ReasonCode]string{
		job.ReasonResources: "Resources", job.ReasonReservation: "Priority", job.ReasonBegin: "BeginTime",
		job.ReasonUnavailable: "ReqNodeNotAvail", job.ReasonLimit: "AssocGrpGRES", job.ReasonDependency: "Dependency", job.ReasonLicense: "Licenses",
		job.ReasonBudget: "AssocGrpGRESMinutes",
	}
	reasonsToEnd = map[job.ReasonCode]string{
		job.ReasonTimeout: "TimeLimit", job.ReasonOutOfMemory: "OutOfMemory", job.ReasonGPUQuota: "OutOfMemory", job.ReasonLaunchFailed: "JobLaunchFailure",
		job.ReasonNodeLost: "NodeDown", job.ReasonSupervisorLost: "NodeDown", job.ReasonGPUFault: "NodeDown", job.ReasonPreempted: "Preempted",
		job.ReasonDependency: "DependencyNeverSatisfied", job.ReasonIdle: "InactiveLimit", job.ReasonStalled: "InactiveLimit",
	}
)

// reason is always one word.
func (j *Job) reason() string {
	switch code := j.Reason.Code; {
	case j.State == Pending && code == job.ReasonHeld && j.Reason.Text == "held by "+j.Owner.Name:
		return "JobHeldUser"
	case j.State == Pending && code == job.ReasonHeld:
		return "JobHeldAdmin"
	case j.State == Pending && code == job.ReasonLimit && j.throttled:
		return "JobArrayTaskLimit"
	case j.State == Pending && code == job.ReasonLimit && strings.Contains(j.Reason.Text, " running job"):
		return "AssocMaxJobsLimit"
	case j.State == Pending && code == job.ReasonLimit && strings.Contains(j.Reason.Text, " CPU"):
		return "AssocGrpCpuLimit"
	case j.State == Pending && reasonsToWait[code] != "":
		return reasonsToWait[code]
	case j.State.Ended() && reasonsToEnd[code] != "":
		return reasonsToEnd[code]
	case j.State == failed:
		return "NonZeroExitCode"
	}
	return "None"
}

// Exit gives the job's status, or else the signal that killed it.
func (j *Job) Exit() (status, signal int) {
	const signalBase = 128
	last := j.attempt()
	switch {
	case j.step != nil && (j.step.Signal != 0 || j.step.Code == nil):
		return 0, int(j.step.Signal)
	case j.step != nil:
		return int(*j.step.Code), 0
	case last == nil || last.Exit == nil:
		return 0, 0
	case last.Exit.Code == nil && j.State == failed:
		return 1, 0
	case last.Exit.Code == nil:
		return 0, 0
	}
	code, reason := int(*last.Exit.Code), last.Exit.Reason
	if code > signalBase && (reason.Code != job.ReasonExit || strings.HasPrefix(reason.Text, "killed by")) {
		return 0, code - signalBase
	}
	return code, 0
}

func (j *Job) exitCode() string {
	status, signal := j.Exit()
	return fmt.Sprint(status, ":", signal)
}
