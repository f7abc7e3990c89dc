// Package supervisor runs one attempt: it launches the job, holds its time limit, ends all of its
// processes and records the result. It needs neither the shim nor the controller to be alive.
//
// Old supervisors meet new shims, so their contract is small and versioned. It is a folder with:
//
//	spec    what to run, written by the shim before anything else is made
//	state   how far it has come, rewritten in place, so that a full disk cannot lose a result
//	lock    held from before the supervisor starts until it is done
//	socket  where it sends each new State, and takes Commands
//	console where it serves an interactive job's client
//	task-server where the task server takes the consoles of tasks and steps
//	steps   each start and end of a step, as a line of JSON
//	times   the CPU time of each task that has ended, in nanoseconds, one a line
package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Format is the version of the contract.
const Format = 1

// Enclosure is what a job is put inside.
type Enclosure struct {
	Group cgroup.Group `json:"group,omitzero"`
	// Canary is a device node that the fence must deny. It is empty where the fence is advisory.
	Canary string `json:"canary,omitempty"`
}

// Spec is an attempt as its node will run it.
type Spec struct {
	Format      int              `json:"format"`
	Incarnation link.Incarnation `json:"incarnation"`
	// Start has the job's whole environment, and no script.
	link.Start
	// Script is the path of the node's copy, if the job is a script.
	Script string `json:"script,omitempty"`
	// Scratch is its own TMPDIR, if it has one.
	Scratch string `json:"scratch,omitempty"`
	// MPSFolder is where an MPS daemon that the job starts has its pipes.
	MPSFolder string `json:"mps_folder,omitempty"`
	Enclosure
	Limits  cgroup.Limits  `json:"limits,omitzero"`
	Booking cgroup.Booking `json:"booking,omitzero"`
	// OOMAdjustment is the one that its processes start with.
	OOMAdjustment process.OOMAdjustment `json:"oom_adjustment,omitempty"`
	// UnpinnedCores are those that a job with none of its own starts on, where no cpuset says so.
	UnpinnedCores inventory.Cores `json:"unpinned_cores,omitempty"`
	// Marker is a variable of the job's, by which its processes are found where there is no cgroup.
	Marker string `json:"marker,omitempty"`
	// AnswersPings means that its supervisor does, so that silence is a fault.
	AnswersPings bool `json:"answers_pings,omitempty"`
	// TaskSocket is where the job's own processes reach its task server, once that runs.
	TaskSocket string `json:"task_socket,omitempty"`
	// Runtime is the path of the program that runs containers, if the node has one. Shared are the paths that each container gets.
	Runtime string   `json:"runtime,omitempty"`
	Shared  []string `json:"shared,omitempty"`
	// Local names the variables that differ from node to node.
	Local []string `json:"local,omitempty"`
}

// Members lists the job's processes, for someone other than its supervisor.
func (s *Spec) Members() []inventory.PID {
	if s.Group.Exists() {
		return s.Group.Members()
	}
	return process.Family(0, s.Marker)
}

// State is how far an attempt has come.
type State struct {
	// Claimed is set before the job can run. Without it, the attempt may safely be started again.
	Claimed bool `json:"claimed,omitempty"`
	link.Progress
	// Used is the job's CPU time and peak memory, once it has ended.
	Used usage.Measured `json:"used,omitzero"`
	// Rendezvous is set once an attempt with several nodes has been told to go.
	Rendezvous job.Rendezvous `json:"rendezvous,omitzero"`
	// Limit is its time limit, which it reaches at LimitAt. Both are 0 if it has none.
	Limit   time.Duration `json:"limit,omitempty"`
	LimitAt link.Uptime   `json:"limit_at,omitempty"`
	// KilledLeftovers means that some processes outlived the job's own, as its reason says.
	KilledLeftovers bool `json:"killed_leftovers,omitempty"`
	// FenceFailed means that the launch failed through the node's fault.
	FenceFailed bool `json:"fence_failed,omitempty"`
}

// Command is an order to a supervisor: to go, to stop, to signal, or to change its time limit or its lease.
type Command struct {
	Go   *job.Rendezvous `json:"go,omitempty"`
	Stop *job.Reason     `json:"stop,omitempty"`
	// AtOnce leaves out the grace time.
	AtOnce bool       `json:"at_once,omitempty"`
	Signal job.Signal `json:"signal,omitempty"`
	// Limit counts from the job's start, and 0 lifts it.
	Limit *time.Duration `json:"limit,omitempty"`
	// Ping asks for the state again.
	Ping bool `json:"ping,omitempty"`
	// Renew is the new end of its lease.
	Renew link.Uptime `json:"renew,omitempty"`
	// CutOff says whether the node has lost its link to the controller. It goes only to a job that NeedsLinkNews.
	CutOff *bool `json:"cut_off,omitempty"`
}

// Record is an attempt's folder.
type Record string

func (r Record) file(name string) string { return filepath.Join(string(r), name) }

// stateBytes is one page, which the kernel writes whole or not at all when a process is killed.
const stateBytes = 4096

// Create writes a new record. Nothing is synced: after a power cut the node's incarnation changes,
// which tells the controller that the record may be missing.
func (r Record) Create(spec *Spec) error {
	text, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := os.Mkdir(string(r), 0o700); err != nil {
		return err
	}
	if err := r.WriteState(State{}); err != nil {
		return err
	}
	return os.WriteFile(r.file("spec"), text, 0o600)
}

// Spec fails for a record that was never finished.
func (r Record) Spec() (*Spec, error) {
	text, err := os.ReadFile(r.file("spec"))
	if err != nil {
		return nil, err
	}
	spec := &Spec{}
	err = json.Unmarshal(text, spec)
	if spec.Format > Format {
		err = errors.New("written by a newer Tessel; install that one")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.file("spec"), err)
	}
	return spec, nil
}

// Unfinished reports whether an error from Spec means that a crash cut the record short.
func Unfinished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.As(err, new(*json.SyntaxError))
}

// State is only sure to be whole while no supervisor runs.
func (r Record) State() (state State, err error) {
	text, err := os.ReadFile(r.file("state"))
	if err != nil {
		return state, err
	}
	err = json.Unmarshal(text, &state)
	return state, err
}

// WriteState takes no new space after its first call.
func (r Record) WriteState(state State) error {
	text, err := json.Marshal(state)
	for most := stateBytes / 2; len(text) > stateBytes && most > 0; most /= 2 { // Only a reason can be so long.
		state.Stopping = shorten(state.Stopping, most)
		if state.Exit != nil {
			state.Exit = &job.Exit{At: state.Exit.At, Code: state.Exit.Code, Reason: shorten(state.Exit.Reason, most)}
		}
		text, err = json.Marshal(state)
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(r.file("state"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(text, bytes.Repeat([]byte(" "), max(stateBytes-len(text), 0))...))
	return errors.Join(err, file.Close())
}

// shorten keeps so many letters. It cuts the middle, since a reason begins with what failed and ends with why.
func shorten(reason job.Reason, most int) job.Reason {
	if letters := []rune(reason.Text); len(letters) > most {
		reason.Text = string(letters[:most/2]) + "…" + string(letters[len(letters)-most/2:])
	}
	return reason
}

// sync makes a result outlast a power cut.
func (r Record) sync() {
	for _, path := range []string{r.file("state"), r.file("spec"), string(r), filepath.Dir(string(r))} {
		file, err := os.Open(path)
		if err != nil { // The shim is done with the record already.
			return
		}
		_, _ = file.Sync(), file.Close()
	}
}
