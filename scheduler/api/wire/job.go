// Package wire converts between Tessel's plain types and the API's messages.
package wire

import (
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Each converts a list.
func Each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func fromTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

func toTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func fromDuration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// toShare is exact, since a float64 has more digits than a Share. What is out of range becomes
// negative, which every check refuses.
func toShare(gpus float64) inventory.Share {
	if !(gpus >= 0 && gpus <= 1e6) {
		return -1
	}
	whole, fraction := math.Modf(gpus)
	return inventory.GPUs(int(whole)) + inventory.Share(math.Round(fraction*float64(inventory.WholeGPU)))
}

// FromID gives "" for no job.
func FromID(id job.ID) string {
	if id == (job.ID{}) {
		return ""
	}
	return id.String()
}

// ToID gives the zero ID, which no job has, for what is not an id.
func ToID(text string) job.ID {
	if text == "" {
		return job.ID{}
	}
	id, _ := job.ParseID(text)
	return id
}

// ToIDs refuses what is not an id.
func ToIDs(texts ...string) (ids []job.ID, err error) {
	ids = make([]job.ID, len(texts))
	for i, text := range texts {
		if ids[i], err = job.ParseID(text); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func fromUser(u job.User) *v1.User {
	return &v1.User{Uid: uint32(u.UID), Gid: uint32(u.GID), Name: u.Name}
}

func toUser(u *v1.User) job.User {
	return job.User{UID: job.UID(u.GetUid()), GID: job.GID(u.GetGid()), Name: u.GetName()}
}

// FromRequest converts a request.
func FromRequest(r *job.Request) *v1.Request { return fromRequestInto(nil, r) }

func fromRequestInto(spent *v1.Request, r *job.Request) *v1.Request {
	message := orNew(spent)
	*message = v1.Request{
		Name: r.Name, Queue: string(r.Queue), Nodes: int32(min(r.Nodes, math.MaxInt32)), Gpus: r.GPUs.Float(),
		Shards: int32(r.Shards), MigProfile: string(r.MIG), GpuMemoryBytes: int64(r.GPUMemory), HardIsolation: r.Hard, Account: r.Account,
		MilliCpus: int64(r.CPUs), MemoryBytes: int64(r.Memory), Time: fromDuration(r.Time), Models: r.Models,
		On: job.Texts[string](r.On), NotOn: job.Texts[string](r.NotOn), Begin: fromTime(r.Begin), Now: r.Now,
		Grace: durationpb.New(r.Grace), WarningSignal: int32(r.Warning.Signal), WarningBefore: fromDuration(r.Warning.Before),
		Qos: r.QOS, Preemptible: string(r.Preemptible), Retries: int32(r.Retries), After: Each(r.After, fromDependency),
		Array: Each(r.Array.Ranges, fromRange), Chunk: int32(r.Array.Chunk), Throttle: int32(r.Array.Throttle),
		Exclusive: r.Exclusive, EachNode: r.EachNode, RerunIfLost: r.RerunIfLost, NoRerun: r.NoRerun,
		Sizes: Each(r.Sizes, fromSize), Licenses: Each(r.Licenses, fromLicense), ArrayOrder: r.Array.Order,
		TimeoutRequeues: int32(r.TimeoutRequeues), Stall: fromDuration(r.Stall),
		Notify: job.Texts[string](r.Notify), MailTo: r.MailTo, Maintenance: r.Maintenance,
		Comment: r.Comment, NeedsRuntime: r.NeedsRuntime, Interactive: r.Interactive, Origin: fromOrigin(&r.Origin),
	}
	return message
}

// ToRequest fills in what a client left out.
func ToRequest(r *v1.Request) job.Request {
	request := job.Request{
		Name: r.GetName(), Queue: job.QueueName(r.GetQueue()), Account: r.GetAccount(), Nodes: int(r.GetNodes()),
		GPUNeed: job.GPUNeed{
			GPUs: toShare(r.GetGpus()), Shards: int(r.GetShards()), MIG: inventory.ProfileName(r.GetMigProfile()),
			GPUMemory: inventory.Bytes(r.GetGpuMemoryBytes()), Hard: r.GetHardIsolation(),
		},
		CPUs: inventory.MilliCPU(r.GetMilliCpus()), Memory: inventory.Bytes(r.GetMemoryBytes()),
		Time: r.GetTime().AsDuration(), Models: r.GetModels(), Begin: toTime(r.GetBegin()), Now: r.GetNow(),
		On: job.Texts[inventory.NodeName](r.GetOn()), NotOn: job.Texts[inventory.NodeName](r.GetNotOn()),
		Grace:   r.GetGrace().AsDuration(),
		Warning: job.Warning{Signal: job.Signal(r.GetWarningSignal()), Before: r.GetWarningBefore().AsDuration()},
		QOS:     r.GetQos(), Preemptible: job.Preemptible(r.GetPreemptible()), Retries: int(r.GetRetries()), After: Each(r.GetAfter(), toDependency),
		Array:     job.Array{Ranges: Each(r.GetArray(), toRange), Order: r.GetArrayOrder(), Chunk: int(r.GetChunk()), Throttle: int(r.GetThrottle())},
		Exclusive: r.GetExclusive(), EachNode: r.GetEachNode(), RerunIfLost: r.GetRerunIfLost(), NoRerun: r.GetNoRerun(),
		Sizes: Each(r.GetSizes(), toSize), Licenses: Each(r.GetLicenses(), toLicense),
		TimeoutRequeues: int(r.GetTimeoutRequeues()), Stall: r.GetStall().AsDuration(),
		Notify: job.Texts[job.Moment](r.GetNotify()), MailTo: r.GetMailTo(), Maintenance: r.GetMaintenance(),
		Comment: r.GetComment(), NeedsRuntime: r.GetNeedsRuntime(), Interactive: r.GetInteractive(), Origin: toOrigin(r.GetOrigin()),
	}
	if request.Nodes == 0 {
		request.Nodes = 1
	}
	if r.GetGrace() == nil {
		request.Grace = job.DefaultGrace
	}
	return request
}

func fromSize(s job.Size) *v1.Size {
	return &v1.Size{Nodes: int32(s.Nodes), Gpus: s.GPUs.Float(), MilliCpus: int64(s.CPUs), MemoryBytes: int64(s.Memory), Slots: int32(s.Slots)}
}

func toSize(s *v1.Size) job.Size {
	return job.Size{
		Nodes: int(s.GetNodes()), GPUs: toShare(s.GetGpus()), CPUs: inventory.MilliCPU(s.GetMilliCpus()),
		Memory: inventory.Bytes(s.GetMemoryBytes()), Slots: int(s.GetSlots()),
	}
}

func fromLicense(l job.License) *v1.License {
	return &v1.License{Name: string(l.Name), Count: int32(l.Count)}
}

func toLicense(l *v1.License) job.License {
	return job.License{Name: job.LicenseName(l.GetName()), Count: int(l.GetCount())}
}

// FromRanges converts some frames.
func FromRanges(ranges []job.Range) []*v1.Range { return Each(ranges, fromRange) }

// ToRanges converts some frames.
func ToRanges(ranges []*v1.Range) []job.Range { return Each(ranges, toRange) }

// FromFiles gives nil for files that are withheld.
func FromFiles(f job.Files) *v1.Files {
	if f == (job.Files{}) {
		return nil
	}
	files := &v1.Files{Folder: []byte(f.Folder), Stdout: []byte(f.Stdout), Stderr: []byte(f.Stderr), Stdin: []byte(f.Stdin), Append: f.Append, Preface: f.Preface}
	files.Container, files.GitCommit, files.GitTreeState = fromContainer(f.Container), f.Git.Commit, string(f.Git.Tree)
	if s := f.Snapshot; s != (job.Snapshot{}) {
		files.Snapshot = &v1.Snapshot{Root: []byte(s.Root), Store: []byte(s.Store), Id: s.ID[:]}
	}
	if f.Source != "" {
		files.Source, files.SourceHash = []byte(f.Source), f.SourceHash[:]
	}
	return files
}

// ToFiles converts a job's paths.
func ToFiles(f *v1.Files) job.Files {
	files := job.Files{
		Folder: job.Raw(f.GetFolder()), Stdout: job.Raw(f.GetStdout()), Stderr: job.Raw(f.GetStderr()), Append: f.GetAppend(),
		Stdin: job.Raw(f.GetStdin()), Preface: f.GetPreface(), Source: job.Raw(f.GetSource()), Container: toContainer(f.GetContainer()),
		Git:      job.Git{Commit: f.GetGitCommit(), Tree: job.TreeState(f.GetGitTreeState())},
		Snapshot: job.Snapshot{Root: job.Raw(f.GetSnapshot().GetRoot()), Store: job.Raw(f.GetSnapshot().GetStore())},
	}
	copy(files.Snapshot.ID[:], f.GetSnapshot().GetId())
	copy(files.SourceHash[:], f.GetSourceHash())
	return files
}

// FromProgram converts a program.
func FromProgram(p *job.Program) *v1.Program {
	return &v1.Program{
		Args: job.Texts[[]byte](p.Args), Script: p.Script, Env: job.Texts[[]byte](p.Env), Umask: &p.Umask,
		Expands: job.Texts[[]byte](p.Expands), Sweep: p.Sweep, LinesAreCommands: p.LinesAreCommands,
		Limits: Each(p.Limits, func(l job.Limit) *v1.Limit { return &v1.Limit{Resource: int32(l.Resource), Soft: l.Soft} }),
	}
}

// ToProgram fills in what a client left out.
func ToProgram(p *v1.Program) job.Program {
	program := job.Program{Script: p.GetScript(), Sweep: p.GetSweep(), Env: job.Texts[job.Raw](p.GetEnv()), Command: job.Command{
		Args: job.Texts[job.Raw](p.GetArgs()), Umask: p.GetUmask(), Expands: job.Texts[job.Raw](p.GetExpands()), LinesAreCommands: p.GetLinesAreCommands(),
		Limits: Each(p.GetLimits(), func(l *v1.Limit) job.Limit {
			return job.Limit{Resource: job.Resource(l.GetResource()), Soft: l.GetSoft()}
		}),
	}}
	if p == nil || p.Umask == nil {
		program.Umask = 0o022
	}
	return program
}

func fromReason(r job.Reason) *v1.Reason {
	if r.Code == "" {
		return nil
	}
	// A reason can quote a path, and the wire takes only UTF-8.
	return &v1.Reason{Node: string(r.Node), Code: string(r.Code), Text: job.Printable(r.Text), BlockedBy: Each(r.BlockedBy, FromID)}
}

func toReason(r *v1.Reason) job.Reason {
	return job.Reason{Node: inventory.NodeName(r.GetNode()), Code: job.ReasonCode(r.GetCode()), Text: r.GetText(), BlockedBy: Each(r.GetBlockedBy(), ToID)}
}

func fromExit(e *job.Exit) *v1.Exit {
	if e == nil {
		return nil
	}
	return &v1.Exit{At: fromTime(e.At), Code: (*int32)(e.Code), Reason: fromReason(e.Reason)}
}

func toExit(e *v1.Exit) *job.Exit {
	if e == nil {
		return nil
	}
	return &job.Exit{At: toTime(e.GetAt()), Code: (*job.ExitCode)(e.Code), Reason: toReason(e.GetReason())}
}

func fromPart(p job.Part) *v1.Part {
	return &v1.Part{
		Node: string(p.Node), MilliCpus: int64(p.CPUs), MemoryBytes: int64(p.Memory),
		Devices: Each(p.Devices, func(d job.Device) *v1.Device {
			return &v1.Device{
				Kind: string(d.Kind), GpuUuid: string(d.GPU), Index: int32(d.Index), Model: string(d.Model),
				Share: d.Share.Float(), MemoryBytes: int64(d.Memory), MemoryLimit: string(d.Limit),
				Profile: string(d.Profile), Positions: uint32(d.Positions), InstanceUuid: string(d.Instance),
			}
		}),
	}
}

func toPart(p *v1.Part) job.Part {
	return job.Part{
		Node: inventory.NodeName(p.GetNode()), CPUs: inventory.MilliCPU(p.GetMilliCpus()), Memory: inventory.Bytes(p.GetMemoryBytes()),
		Devices: Each(p.GetDevices(), func(d *v1.Device) job.Device {
			return job.Device{
				Kind: job.DeviceKind(d.GetKind()), GPU: inventory.UUID(d.GetGpuUuid()), Index: int(d.GetIndex()),
				Model: inventory.Model(d.GetModel()), Share: toShare(d.GetShare()),
				Memory: inventory.Bytes(d.GetMemoryBytes()), Limit: job.MemoryLimit(d.GetMemoryLimit()),
				Profile: inventory.ProfileName(d.GetProfile()), Positions: inventory.Positions(d.GetPositions()), Instance: inventory.UUID(d.GetInstanceUuid()),
			}
		}),
	}
}

// FromView converts a job.
func FromView(j *job.View) *v1.Job { return FromViewInto(nil, j) }

// FromViewInto uses the memory of a message that has been sent, which spares a long list most of its garbage.
func FromViewInto(spent *v1.Job, j *job.View) *v1.Job {
	message := orNew(spent)
	*message = v1.Job{
		Id: FromID(j.ID), Owner: fromUser(j.Owner), Request: fromRequestInto(spent.GetRequest(), &j.Request), State: string(j.State),
		Reason: fromReason(j.Reason), SubmittedAt: fromTime(j.SubmittedAt), EndedAt: fromTime(j.EndedAt),
		ExpectedStart: fromTime(j.ExpectedStart), Files: FromFiles(j.Files), Args: job.Texts[[]byte](j.Args), Usage: Each(j.Usage, fromRecord),
		Priority: int64(j.Priority), Members: fromMembers(j.Members), Covers: fromRange(j.Covers), Retried: int32(j.Retried), Alias: int64(j.Alias),
		Redo: fromRange(j.Redo.Frames), Continued: int32(j.Continued), Parameters: Each(j.Parameters, func(p job.Parameter) *v1.Parameter { return &v1.Parameter{Name: p.Name, Value: []byte(p.Value)} }),
		Steps: Each(j.Steps, fromStep), Routed: j.Request.Routed, ExpectedStartIsForecast: j.StartIsForecast, ForecastMs: j.Forecast.Milliseconds(), ForecastBasis: j.ForecastBasis,
		Attempts: Each(j.Attempts, func(a job.Attempt) *v1.Attempt {
			return &v1.Attempt{
				Number: int32(a.Number), Parts: Each(a.Parts, fromPart), AssignedAt: fromTime(a.AssignedAt),
				StartedAt: fromTime(a.StartedAt), Exit: fromExit(a.Exit), Notes: a.Notes, Port: uint32(a.Port), LogStart: int64(a.LogStart),
				Ends: Each(a.Ends, func(end job.PartEnd) *v1.PartEnd {
					return &v1.PartEnd{Node: string(end.Node), At: fromTime(end.At), LogStart: int64(end.LogStart)}
				}),
			}
		}),
	}
	return message
}

func orNew[T any](message *T) *T {
	if message == nil {
		return new(T)
	}
	return message
}

// ToView converts a job.
func ToView(j *v1.Job) *job.View {
	view := &job.View{}
	SetView(view, j)
	return view
}

// SetView is ToView in place.
func SetView(view *job.View, j *v1.Job) {
	request := ToRequest(j.GetRequest())
	request.Routed = j.GetRouted()
	*view = job.View{Args: job.Texts[job.Raw](j.GetArgs()), Usage: Each(j.GetUsage(), toRecord), Priority: job.Points(j.GetPriority()), Job: job.Job{
		Members: toMembers(j.GetMembers()), Covers: toRange(j.GetCovers()), Retried: int(j.GetRetried()), Alias: job.Number(j.GetAlias()),
		ID: ToID(j.GetId()), State: job.State(j.GetState()), Reason: toReason(j.GetReason()),
		Submission:  job.Submission{Owner: toUser(j.GetOwner()), Request: request, Files: ToFiles(j.GetFiles())},
		SubmittedAt: toTime(j.GetSubmittedAt()), EndedAt: toTime(j.GetEndedAt()),
		Attempts: Each(j.GetAttempts(), func(a *v1.Attempt) job.Attempt {
			return job.Attempt{
				Number: job.AttemptNumber(a.GetNumber()), Parts: Each(a.GetParts(), toPart), AssignedAt: toTime(a.GetAssignedAt()),
				StartedAt: toTime(a.GetStartedAt()), Exit: toExit(a.GetExit()), Notes: a.GetNotes(), Port: job.Port(a.GetPort()), LogStart: inventory.Bytes(a.GetLogStart()),
				Ends: Each(a.GetEnds(), func(end *v1.PartEnd) job.PartEnd {
					return job.PartEnd{Node: inventory.NodeName(end.GetNode()), Exit: job.Exit{At: toTime(end.GetAt())}, LogStart: inventory.Bytes(end.GetLogStart())}
				}),
			}
		}),
	}}
	view.Steps, view.Continued = Each(j.GetSteps(), toStep), int(j.GetContinued())
	view.Redo.Frames = toRange(j.GetRedo())
	view.Parameters = Each(j.GetParameters(), func(p *v1.Parameter) job.Parameter {
		return job.Parameter{Name: p.GetName(), Value: string(p.GetValue())}
	})
	view.ExpectedStart, view.StartIsForecast = toTime(j.GetExpectedStart()), j.GetExpectedStartIsForecast()
	view.Forecast, view.ForecastBasis = time.Duration(j.GetForecastMs())*time.Millisecond, j.GetForecastBasis()
}
