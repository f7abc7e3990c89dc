package wire

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func fromAttemptID(a job.AttemptID) *v1.AttemptID {
	return &v1.AttemptID{Job: FromID(a.Job), Number: int32(a.Number)}
}

func toAttemptID(a *v1.AttemptID) job.AttemptID {
	return job.AttemptID{Job: ToID(a.GetJob()), Number: job.AttemptNumber(a.GetNumber())}
}

func fromUptime(u link.Uptime) *durationpb.Duration { return fromDuration(time.Duration(u)) }

func toUptime(d *durationpb.Duration) link.Uptime { return link.Uptime(d.AsDuration()) }

func fromStatus(s link.Status) *v1.Status {
	return &v1.Status{
		Attempt: fromAttemptID(s.Attempt), GpuUuids: job.Texts[string](s.GPUs),
		StartedAt: fromTime(s.StartedAt), Stopping: fromReason(s.Stopping), Exit: fromExit(s.Exit),
		InstanceUuid: string(s.Grant.Instance), MemoryLimit: string(s.Grant.Limit), ReadyPort: uint32(s.ReadyPort), Delay: s.Delay, Port: uint32(s.Port),
		LogStart: int64(s.LogStart),
	}
}

func toStatus(s *v1.Status) link.Status {
	return link.Status{
		Attempt: toAttemptID(s.GetAttempt()), GPUs: job.Texts[inventory.UUID](s.GetGpuUuids()),
		Progress: link.Progress{
			ReadyPort: job.Port(s.GetReadyPort()), StartedAt: toTime(s.GetStartedAt()), Stopping: toReason(s.GetStopping()), Exit: toExit(s.GetExit()),
			Grant: job.Grant{Instance: inventory.UUID(s.GetInstanceUuid()), Limit: job.MemoryLimit(s.GetMemoryLimit())}, Delay: s.GetDelay(), Port: job.Port(s.GetPort()),
			LogStart: inventory.Bytes(s.GetLogStart()),
		},
	}
}

// FromMessage converts what a shim sends.
func FromMessage(m link.Message) *v1.LinkRequest {
	out := &v1.LinkRequest{Spool: string(m.UsageSamples.Spool), Readings: Each(m.UsageSamples.List, fromUsageSample)}
	if m.Report != nil {
		out.Message = &v1.LinkRequest_Report{Report: &v1.Report{
			Node: fromNode(&m.Report.Node), Attempts: Each(m.Report.Attempts, fromStatus), SentAt: fromUptime(m.Report.SentAt),
			Temperatures: fromTemperatures(m.Report.Temperatures),
		}}
	} else {
		out.Message = &v1.LinkRequest_Status{Status: fromStatus(*m.Status)}
	}
	return out
}

// ToMessage sets no field for a kind of message that this version does not know.
func ToMessage(m *v1.LinkRequest) (message link.Message) {
	message.UsageSamples = link.UsageSamples{Spool: link.SpoolID(m.GetSpool()), List: Each(m.GetReadings(), toUsageSample)}
	if report := m.GetReport(); report != nil {
		message.Report = &link.Report{
			Node: toNode(report.GetNode()), Attempts: Each(report.GetAttempts(), toStatus), SentAt: toUptime(report.GetSentAt()),
			Temperatures: toTemperatures(report.GetTemperatures()),
		}
	} else if status := m.GetStatus(); status != nil {
		message.Status = new(toStatus(status))
	}
	return message
}

// FromOrder converts what the controller sends.
func FromOrder(o link.Order) *v1.LinkResponse {
	out := &v1.LinkResponse{Epoch: int64(o.Epoch)}
	switch {
	case o.Start != nil:
		s := o.Start
		out.Order = &v1.LinkResponse_Start{Start: &v1.StartOrder{
			Attempt: fromAttemptID(s.Attempt), Owner: fromUser(s.Owner), Request: FromRequest(&s.Request), Files: FromFiles(s.Files),
			Program: FromProgram(&s.Program), Parts: Each(s.Parts, fromPart), Rank: int32(s.Rank), Rerun: s.Rerun, Covers: fromRange(s.Covers),
			LeaseUntil: fromUptime(s.LeaseUntil), EmptyStdout: s.EmptyStdout, EmptyStderr: s.EmptyStderr, Alias: int64(s.Alias),
		}}
	case o.Stop != nil:
		out.Order = &v1.LinkResponse_Stop{Stop: &v1.StopOrder{Attempt: fromAttemptID(o.Stop.Attempt), Reason: fromReason(o.Stop.Reason)}}
	case o.Signal != nil:
		out.Order = &v1.LinkResponse_Signal{Signal: &v1.SignalOrder{Attempt: fromAttemptID(o.Signal.Attempt), Signal: int32(o.Signal.Signal)}}
	case o.Limit != nil:
		out.Order = &v1.LinkResponse_Limit{Limit: &v1.LimitOrder{Attempt: fromAttemptID(o.Limit.Attempt), Time: fromDuration(o.Limit.Time)}}
	case o.Renew != nil:
		out.Order = &v1.LinkResponse_Renew{Renew: &v1.RenewOrder{Attempt: fromAttemptID(o.Renew.Attempt), Until: fromUptime(o.Renew.Until)}}
	case o.Attach != nil:
		out.Order = &v1.LinkResponse_Attach{Attach: &v1.AttachOrder{
			Stream: string(o.Attach.Stream), Attempt: fromAttemptID(o.Attach.Attempt), Task: string(o.Attach.Task), Resume: o.Attach.Resume,
		}}
	case o.HangUp != nil:
		out.Order = &v1.LinkResponse_HangUp{HangUp: &v1.HangUpOrder{Attempt: fromAttemptID(o.HangUp.Attempt), Task: string(o.HangUp.ID)}}
	case o.Go != nil:
		out.Order = &v1.LinkResponse_Go{Go: &v1.GoOrder{Attempt: fromAttemptID(o.Go.Attempt), Address: o.Go.Rendezvous.Address, Port: uint32(o.Go.Rendezvous.Port)}}
	case o.SelfTest != "":
		out.Order = &v1.LinkResponse_SelfTest{SelfTest: string(o.SelfTest)}
	case o.Reload:
		out.Order = &v1.LinkResponse_Reload{Reload: true}
	case o.Forget != nil:
		out.Order = &v1.LinkResponse_Forget{Forget: fromAttemptID(*o.Forget)}
	case o.Stored != nil:
		out.Order = &v1.LinkResponse_Stored{Stored: int64(*o.Stored)}
	case o.ClearFault != nil:
		out.Order = &v1.LinkResponse_ClearFault{ClearFault: string(*o.ClearFault)}
	case o.ReadOutput != nil:
		r := o.ReadOutput
		out.Order = &v1.LinkResponse_ReadOutput{ReadOutput: &v1.ReadOutputOrder{
			Stream: string(r.Stream), Owner: fromUser(r.Owner), Path: []byte(r.Path), Tail: int32(r.Tail), Follow: r.Follow, Offset: r.Offset,
			Preceding: r.Preceding,
		}}
	}
	return out
}

// ToOrder sets no field for a kind of order that this version does not know.
func ToOrder(o *v1.LinkResponse) link.Order {
	order := link.Order{Epoch: link.Epoch(o.GetEpoch())}
	switch kind := o.GetOrder().(type) {
	case *v1.LinkResponse_Start:
		s := kind.Start
		order.Start = &link.Start{
			Attempt: toAttemptID(s.GetAttempt()), Owner: toUser(s.GetOwner()), Request: ToRequest(s.GetRequest()),
			Files: ToFiles(s.GetFiles()), Program: ToProgram(s.GetProgram()), Parts: Each(s.GetParts(), toPart), Rank: int(s.GetRank()),
			Rerun: s.GetRerun(), Covers: toRange(s.GetCovers()), LeaseUntil: toUptime(s.GetLeaseUntil()),
			EmptyStdout: s.GetEmptyStdout(), EmptyStderr: s.GetEmptyStderr(), Alias: job.Number(s.GetAlias()),
		}
	case *v1.LinkResponse_Stop:
		order.Stop = &link.Stop{Attempt: toAttemptID(kind.Stop.GetAttempt()), Reason: toReason(kind.Stop.GetReason())}
	case *v1.LinkResponse_Signal:
		order.Signal = &link.Signal{Attempt: toAttemptID(kind.Signal.GetAttempt()), Signal: job.Signal(kind.Signal.GetSignal())}
	case *v1.LinkResponse_Limit:
		order.Limit = &link.Limit{Attempt: toAttemptID(kind.Limit.GetAttempt()), Time: kind.Limit.GetTime().AsDuration()}
	case *v1.LinkResponse_Renew:
		order.Renew = &link.Renew{Attempt: toAttemptID(kind.Renew.GetAttempt()), Until: toUptime(kind.Renew.GetUntil())}
	case *v1.LinkResponse_Attach:
		a := kind.Attach
		order.Attach = &link.Attach{Stream: link.StreamID(a.GetStream()), Attempt: toAttemptID(a.GetAttempt()), Task: link.TaskID(a.GetTask()), Resume: a.GetResume()}
	case *v1.LinkResponse_HangUp:
		order.HangUp = &link.Task{Attempt: toAttemptID(kind.HangUp.GetAttempt()), ID: link.TaskID(kind.HangUp.GetTask())}
	case *v1.LinkResponse_Go:
		order.Go = &link.Go{Attempt: toAttemptID(kind.Go.GetAttempt()), Rendezvous: job.Rendezvous{Address: kind.Go.GetAddress(), Port: job.Port(kind.Go.GetPort())}}
	case *v1.LinkResponse_SelfTest:
		order.SelfTest = link.StreamID(kind.SelfTest)
	case *v1.LinkResponse_Reload:
		order.Reload = kind.Reload
	case *v1.LinkResponse_Forget:
		order.Forget = new(toAttemptID(kind.Forget))
	case *v1.LinkResponse_Stored:
		order.Stored = new(link.ReadingNumber(kind.Stored))
	case *v1.LinkResponse_ClearFault:
		order.ClearFault = new(inventory.UUID(kind.ClearFault))
	case *v1.LinkResponse_ReadOutput:
		r := kind.ReadOutput
		order.ReadOutput = &link.ReadOutput{
			Stream: link.StreamID(r.GetStream()), Owner: toUser(r.GetOwner()), Path: job.Raw(r.GetPath()),
			Tail: int(r.GetTail()), Follow: r.GetFollow(), Offset: r.GetOffset(), Preceding: r.GetPreceding(),
		}
	}
	return order
}
