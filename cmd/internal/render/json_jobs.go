package render

import (
	"math"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// JobJSON is a job as show and queue give it.
type JobJSON struct {
	ID            job.ID        `json:"id"`
	Name          string        `json:"name"`
	User          string        `json:"user"`
	UID           job.UID       `json:"uid"`
	Queue         job.QueueName `json:"queue"`
	Account       *string       `json:"account"`
	Priority      job.Points    `json:"priority"`
	State         job.State     `json:"state"`
	Reason        *reasonJSON   `json:"reason"`
	ExitCode      *job.ExitCode `json:"exit_code"`
	SubmittedAt   stamp         `json:"submitted_at"`
	StartedAt     stamp         `json:"started_at"`
	EndedAt       stamp         `json:"ended_at"`
	ExpectedStart stamp         `json:"expected_start"`
	Request       requestJSON   `json:"request"`
	Attempts      []attemptJSON `json:"attempts"`
	Command       []string      `json:"command"`
	Folder        *string       `json:"folder"`
	Stdout        *string       `json:"stdout"`
	Stderr        *string       `json:"stderr"`
	Image         *string       `json:"image"`
	Mounts        *string       `json:"mounts"`
	Members       *membersJSON  `json:"members"`
	RetriesUsed   int           `json:"retries_used"`
	// Forecast is for the whole run, and for an array that of each member.
	Forecast   *float64          `json:"forecast_s"`
	IsForecast bool              `json:"expected_start_is_forecast"`
	Parameters map[string]string `json:"parameters"`
	Git        *gitJSON          `json:"git"`
	Snapshot   *job.Hash         `json:"snapshot"`
	Port       *job.Port         `json:"port"`
	// Only show gives these.
	Diagnosis *diagnosisJSON    `json:"diagnosis"`
	Advice    *changeJSON       `json:"advice"`
	Summary   *arraySummaryJSON `json:"summary"`
	Cost      *float64          `json:"cost"`
}

type gitJSON struct {
	Commit string `json:"commit"`
	Dirty  *bool  `json:"dirty"`
}

type membersJSON struct {
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
}

type dependencyJSON struct {
	Job job.ID        `json:"id"`
	On  job.Condition `json:"on"`
}

type reasonJSON struct {
	Code      job.ReasonCode `json:"code"`
	Text      string         `json:"text"`
	BlockedBy []string       `json:"blocked_by"`
}

type requestJSON struct {
	Name            *string          `json:"name"`
	Queue           *job.QueueName   `json:"queue"`
	Nodes           int              `json:"nodes"`
	GPUs            *float64         `json:"gpus_per_node"`
	Model           *string          `json:"gpu_model"`
	GPUMemory       *inventory.Bytes `json:"gpu_mem_bytes"`
	MIGProfile      *string          `json:"mig_profile"`
	Shards          *int             `json:"shards"`
	CPUs            *float64         `json:"cpus_per_node"`
	Memory          *inventory.Bytes `json:"mem_bytes_per_node"`
	WallSeconds     *float64         `json:"walltime_s"`
	ArrayCount      *int             `json:"array_count"`
	ArrayLimit      *int             `json:"array_limit"`
	HardIsolation   bool             `json:"hard_isolation"`
	On              []string         `json:"on"`
	NotOn           []string         `json:"not_on"`
	Begin           stamp            `json:"begin"`
	Array           *string          `json:"array"`
	Chunk           *int             `json:"array_chunk"`
	After           []dependencyJSON `json:"after"`
	Preemptible     *job.Preemptible `json:"preemptible"`
	Retries         int              `json:"retries"`
	QOS             *string          `json:"qos"`
	Comment         *string          `json:"comment"`
	Account         *string          `json:"account"`
	Exclusive       bool             `json:"exclusive"`
	EachNode        bool             `json:"each_node"`
	RerunIfLost     bool             `json:"rerun_if_lost"`
	NoRerun         bool             `json:"no_rerun"`
	Interactive     bool             `json:"interactive"`
	Sizes           []sizeJSON       `json:"sizes"`
	Licenses        []job.License    `json:"licenses"`
	TimeoutRequeues int              `json:"requeue_on_timeout"`
	StallSeconds    *float64         `json:"stall_s"`
	NeedsRuntime    bool             `json:"needs_container_runtime"`
	GraceSeconds    float64          `json:"grace_s"`
	Signal          *string          `json:"signal"`
	SignalSeconds   *float64         `json:"signal_before_s"`
	Notify          []string         `json:"notify"`
	MailTo          *string          `json:"mail_to"`
	Maintenance     bool             `json:"maintenance"`
}

type attemptJSON struct {
	GPUs       float64           `json:"gpus_per_node"`
	Number     job.AttemptNumber `json:"number"`
	StartedAt  stamp             `json:"started_at"`
	EndedAt    stamp             `json:"ended_at"`
	ExitCode   *job.ExitCode     `json:"exit_code"`
	Reason     *reasonJSON       `json:"reason"`
	Nodes      []string          `json:"nodes"`
	Devices    []deviceJSON      `json:"devices"`
	CPUSeconds *float64          `json:"cpu_s"`
	PeakMemory *inventory.Bytes  `json:"peak_host_memory_bytes"`
	Efficiency *string           `json:"efficiency"`
	Notes      []string          `json:"notes"`
	Steps      []stepJSON        `json:"steps"`
}

type deviceJSON struct {
	Node        inventory.NodeName `json:"node"`
	Kind        job.DeviceKind     `json:"kind"`
	UUID        *inventory.UUID    `json:"uuid"`
	GPU         inventory.UUID     `json:"gpu_uuid"`
	Index       int                `json:"index"`
	Model       inventory.Model    `json:"model"`
	Profile     *string            `json:"profile"`
	Share       float64            `json:"share"`
	Memory      inventory.Bytes    `json:"memory_bytes"`
	MemoryLimit job.MemoryLimit    `json:"memory_limit"`
	Usage       *usageJSON         `json:"usage"`
}

type usageJSON struct {
	HeldSeconds float64           `json:"held_s"`
	GPUSeconds  float64           `json:"gpu_s"`
	SMPercent   *float64          `json:"sm_util_pct"`
	MemPercent  *float64          `json:"mem_util_pct"`
	PeakMemory  *inventory.Bytes  `json:"peak_memory_bytes"`
	Joules      *usage.Joules     `json:"energy_j"`
	History     []*int32          `json:"sm_util_history_pct"`
	Estimated   []string          `json:"estimated"`
	Unavailable map[string]string `json:"unavailable"`
	Now         *currentJSON      `json:"now"`
}

type currentJSON struct {
	SMPercent *int32           `json:"sm_util_pct"`
	Memory    *inventory.Bytes `json:"memory_bytes"`
	Watts     *float64         `json:"power_w"`
}

// JobsJSON converts a list of jobs.
func (s *Screen) JobsJSON(jobs []*job.View) []JobJSON { return list(jobs, s.JobJSON) }

// JobJSON converts a job.
func (s *Screen) JobJSON(j *job.View) JobJSON {
	r := &j.Request
	out := JobJSON{
		ID: j.ID, Name: r.Name, User: j.Owner.Name, UID: j.Owner.UID, Queue: r.Queue, Account: known(r.Account), State: j.State, Reason: reasonOf(j.Reason),
		SubmittedAt: stamp(j.SubmittedAt), EndedAt: stamp(j.EndedAt), ExpectedStart: stamp(j.ExpectedStart),
		Attempts: list(j.Attempts, func(a job.Attempt) attemptJSON { return s.attemptJSON(j, &a) }),
		Command:  job.Texts[string](j.Args),
		Folder:   known(string(j.Files.Folder)), Stdout: known(string(j.Files.Stdout)), Stderr: known(string(j.Files.Stderr)),
		Image: known(string(j.Files.Container.Image)), Mounts: known(string(j.Files.Container.Mounts)),
		Request:  requestOf(new(r.Preferred())),
		Priority: j.Priority, RetriesUsed: j.Retried, Forecast: known(j.Forecast.Seconds()), IsForecast: j.StartIsForecast,
		Snapshot: known(j.Files.Snapshot.ID), Port: known(portOf(j)),
	}
	if j.Parameters != nil {
		out.Parameters = map[string]string{}
	}
	for _, parameter := range j.Parameters {
		out.Parameters[parameter.Name] = parameter.Value
	}
	if git := j.Files.Git; git.Commit != "" {
		out.Git = &gitJSON{git.Commit, map[job.TreeState]*bool{job.TreeDirty: new(true), job.TreeClean: new(false)}[git.Tree]}
	}
	if m := j.Members; m != nil {
		out.Members, out.StartedAt = new(membersJSON(m.Tally)), stamp(m.StartedAt)
		if j.State == job.Succeeded {
			out.ExitCode = new(job.ExitCode(0))
		}
	}
	if last := j.Last(); last != nil && !j.State.Waiting() {
		out.StartedAt = stamp(last.StartedAt)
		if last.Exit != nil {
			out.ExitCode = last.Exit.Code
		}
	}
	return out
}

type sizeJSON struct {
	Nodes  int              `json:"nodes"`
	GPUs   int              `json:"gpus_per_node"`
	CPUs   *float64         `json:"cpus_per_node"`
	Memory *inventory.Bytes `json:"mem_bytes_per_node"`
}

func requestOf(r *job.Request) requestJSON {
	out := requestJSON{
		Name: known(r.Name), Queue: known(r.Queue), Account: known(r.Account), Exclusive: r.Exclusive, EachNode: r.EachNode, Interactive: r.Interactive, Nodes: r.Nodes, GPUs: known(r.GPUs.Float()), Model: known(strings.Join(r.Models, ",")),
		GPUMemory: known(r.GPUMemory), MIGProfile: known(string(r.MIG)), Shards: known(r.Shards), HardIsolation: r.Hard,
		CPUs: known(r.CPUs.Float()), Memory: known(r.Memory), WallSeconds: known(r.Time.Seconds()),
		On: texts(r.On), NotOn: texts(r.NotOn), Begin: stamp(r.Begin), RerunIfLost: r.RerunIfLost, NoRerun: r.NoRerun,
		ArrayCount: known(r.Array.Count()), ArrayLimit: known(r.Array.Throttle), Array: known(r.Array.Text()), Chunk: known(r.Array.Chunk),
		After:       list(r.After, func(d job.Dependency) dependencyJSON { return dependencyJSON(d) }),
		Preemptible: known(r.Preemptible), Retries: r.Retries, QOS: known(r.QOS), Comment: known(r.Comment),
		TimeoutRequeues: r.TimeoutRequeues, StallSeconds: known(r.Stall.Seconds()), NeedsRuntime: r.NeedsRuntime, GraceSeconds: r.Grace.Seconds(), SignalSeconds: known(r.Warning.Before.Seconds()),
		Notify: texts(r.Notify), MailTo: known(r.MailTo), Maintenance: r.Maintenance,
	}
	out.Licenses, out.Sizes = append([]job.License{}, r.Licenses...), list(r.Sizes, func(size job.Size) sizeJSON {
		at := r.At(size)
		return sizeJSON{at.Nodes, at.Devices(), known(at.CPUs.Float()), known(at.Memory)}
	})
	if r.Warning.Signal != 0 {
		out.Signal = new(r.Warning.Signal.String())
	}
	if r.Devices() == 0 {
		out.GPUs = new(0.0)
	}
	return out
}

func reasonOf(reason job.Reason) *reasonJSON {
	if reason.Code == "" {
		return nil
	}
	return &reasonJSON{reason.Code, reason.Text, idTexts(reason.BlockedBy)}
}

func (s *Screen) attemptJSON(j *job.View, a *job.Attempt) attemptJSON {
	out := attemptJSON{Number: a.Number, StartedAt: stamp(a.StartedAt), Nodes: nodesOf(a.Parts), Devices: devicesOf(a.Parts), Notes: texts(a.Notes), Steps: stepsJSON(j, a)}
	out.GPUs = rank.Held(a.Parts[:1]).Float()
	if a.Exit != nil {
		out.EndedAt, out.ExitCode, out.Reason = stamp(a.Exit.At), a.Exit.Code, reasonOf(a.Exit.Reason)
	}
	host := j.UsageOf(a, "")
	out.PeakMemory, out.Efficiency = host.Peak, known(s.efficiency(j, a))
	if host.CPU != nil {
		out.CPUSeconds = rounded(new(host.CPU.Seconds()))
	}
	for i, device := range out.Devices {
		r, held := j.UsageOf(a, device.GPU), s.held(a, device.Node).Seconds()
		u := &usageJSON{
			HeldSeconds: held, GPUSeconds: *rounded(new(held * device.Share)), SMPercent: rounded(r.SM.Percent()), MemPercent: rounded(r.Memory.Percent()),
			PeakMemory: r.Peak, Joules: rounded(r.Energy), Estimated: []string{}, Unavailable: unavailable(j, &r),
			History: list(r.History, func(percent int32) *int32 { return map[bool]*int32{true: &percent}[percent >= 0] }),
		}
		out.Devices[i].Usage = u
		if r.Now != nil {
			u.Now = &currentJSON{r.Now.SMPercent, r.Now.Memory, rounded(r.Now.Watts)}
		}
		if r.Estimated {
			u.Estimated = append(u.Estimated, "energy_j")
		}
	}
	return out
}

// rounded keeps three decimals, and keeps null.
func rounded[T ~float64](value *T) *T {
	if value == nil {
		return nil
	}
	return new(T(math.Round(float64(*value)*1000) / 1000))
}

func nodesOf(parts []job.Part) []string {
	return list(parts, func(part job.Part) string { return string(part.Node) })
}

func devicesOf(parts []job.Part) []deviceJSON {
	devices := []deviceJSON{}
	for _, part := range parts {
		for _, d := range part.Devices {
			own := d.GPU
			if d.Kind == job.KindMIG {
				own = d.Instance
			}
			devices = append(devices, deviceJSON{
				Node: part.Node, Kind: d.Kind, UUID: known(own), GPU: d.GPU, Index: d.Index, Model: d.Model, Profile: known(string(d.Profile)),
				Share: d.Share.Float(), Memory: d.Memory, MemoryLimit: d.Limit,
			})
		}
	}
	return devices
}

// ExplanationJSON is what why and --dry-run give.
type ExplanationJSON struct {
	ID            *job.ID          `json:"id"`
	State         job.State        `json:"state"`
	Reason        *reasonJSON      `json:"reason"`
	StartsNow     bool             `json:"starts_now"`
	ExpectedStart stamp            `json:"expected_start"`
	Nodes         []string         `json:"nodes"`
	Devices       []deviceJSON     `json:"devices"`
	Details       []string         `json:"details"`
	Suggestions   []suggestionJSON `json:"suggestions"`
	IsForecast    bool             `json:"expected_start_is_forecast"`
}

type suggestionJSON struct {
	Change        string `json:"change"`
	StartsNow     bool   `json:"starts_now"`
	ExpectedStart stamp  `json:"expected_start"`
	IsForecast    bool   `json:"expected_start_is_forecast"`
}

// ExplanationOf converts the planner's answer. The id is zero for a dry run.
func ExplanationOf(id job.ID, e *job.Explanation) ExplanationJSON {
	return ExplanationJSON{
		known(id), e.State, reasonOf(e.Reason), e.StartsNow, stamp(e.ExpectedStart), nodesOf(e.Parts), devicesOf(e.Parts), texts(e.Details),
		list(e.Suggestions, func(s job.Suggestion) suggestionJSON {
			return suggestionJSON{s.Flags, s.Now, stamp(s.Start), s.IsForecast}
		}),
		e.IsForecast,
	}
}

// EventJSON is one event.
type EventJSON struct {
	Sequence job.Sequence        `json:"sequence"`
	At       stamp               `json:"at"`
	Kind     job.EventKind       `json:"kind"`
	Job      *job.ID             `json:"job"`
	Node     *inventory.NodeName `json:"node"`
	By       *string             `json:"by"`
	Text     *string             `json:"text"`
}

// EventOf converts an event.
func EventOf(e job.Notice) EventJSON {
	return EventJSON{e.Sequence, stamp(e.At), e.Kind, known(e.Job), known(e.Node), known(e.By.Name), known(e.Text)}
}
