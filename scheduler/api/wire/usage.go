package wire

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func fromMeasured(m *usage.Measured) *v1.Measured {
	return &v1.Measured{
		SmBusy: fromDuration(m.SM.Busy), SmKnown: fromDuration(m.SM.Known), MemoryBusy: fromDuration(m.Memory.Busy), MemoryKnown: fromDuration(m.Memory.Known),
		PeakBytes: (*int64)(m.Peak), EnergyJ: (*float64)(m.Energy), Estimated: m.Estimated, Missing: job.Printable(m.Missing), CpuNs: (*int64)(m.CPU),
	}
}

func toMeasured(m *v1.Measured) usage.Measured {
	if m == nil {
		return usage.Measured{}
	}
	return usage.Measured{
		SM:     usage.Mean{Busy: m.GetSmBusy().AsDuration(), Known: m.GetSmKnown().AsDuration()},
		Memory: usage.Mean{Busy: m.GetMemoryBusy().AsDuration(), Known: m.GetMemoryKnown().AsDuration()},
		Peak:   (*inventory.Bytes)(m.PeakBytes), Energy: (*usage.Joules)(m.EnergyJ), Estimated: m.GetEstimated(), Missing: m.GetMissing(), CPU: (*time.Duration)(m.CpuNs),
	}
}

func fromRecord(r usage.Record) *v1.UsageRecord {
	record := &v1.UsageRecord{Attempt: r.Attempt, GpuUuid: string(r.GPU), Measured: fromMeasured(&r.Measured), History: r.History, MemoryHistory: numbersAs[int64](r.MemoryHistory)}
	if now := r.Now; now != nil {
		record.Now = &v1.CurrentUse{SmPercent: now.SMPercent, MemoryBytes: (*int64)(now.Memory), Watts: now.Watts}
	}
	return record
}

func toRecord(r *v1.UsageRecord) usage.Record {
	record := usage.Record{Attempt: r.GetAttempt(), GPU: inventory.UUID(r.GetGpuUuid()), Measured: toMeasured(r.GetMeasured()), History: r.GetHistory()}
	record.MemoryHistory = numbersAs[inventory.Bytes](r.GetMemoryHistory())
	if now := r.GetNow(); now != nil {
		record.Now = &usage.Current{SMPercent: now.SmPercent, Memory: (*inventory.Bytes)(now.MemoryBytes), Watts: now.Watts}
	}
	return record
}

func fromUsageSample(r link.UsageSample) *v1.Reading {
	reading := &v1.Reading{
		Number: int64(r.Number), Attempt: fromAttemptID(r.Attempt), GpuUuid: string(r.GPU), End: fromTime(r.End), Length: fromDuration(r.Length),
		Measured: fromMeasured(&r.Measured), Busy: float64(r.Busy), Sampled: float64(r.Sampled),
	}
	if r.Step != nil {
		reading.Step = fromStep(*r.Step)
	}
	return reading
}

func toUsageSample(r *v1.Reading) link.UsageSample {
	reading := link.UsageSample{
		Number: link.ReadingNumber(r.GetNumber()), Attempt: toAttemptID(r.GetAttempt()), GPU: inventory.UUID(r.GetGpuUuid()),
		End: toTime(r.GetEnd()), Length: r.GetLength().AsDuration(), Measured: toMeasured(r.GetMeasured()),
		Busy: usage.GPUSeconds(r.GetBusy()), Sampled: usage.GPUSeconds(r.GetSampled()),
	}
	if r.GetStep() != nil {
		reading.Step = new(toStep(r.GetStep()))
	}
	return reading
}

// FromQuery converts a request for a report.
func FromQuery(q *usage.Query) *v1.GetReportRequest {
	return &v1.GetReportRequest{
		From: fromTime(q.From), To: fromTime(q.To), Zone: q.Zone, By: job.Texts[string](q.By),
		User: q.User, Account: q.Account, Queue: q.Queue, Model: q.Model, Node: q.Node, Waste: q.Waste, Reprice: q.Reprice, BusyBelow: q.BusyBelow,
	}
}

// ToQuery converts a request for a report.
func ToQuery(q *v1.GetReportRequest) *usage.Query {
	return &usage.Query{
		From: toTime(q.GetFrom()), To: toTime(q.GetTo()), Zone: q.GetZone(), By: job.Texts[usage.Dimension](q.GetBy()),
		User: q.GetUser(), Account: q.GetAccount(), Queue: q.GetQueue(), Model: q.GetModel(), Node: q.GetNode(), Waste: q.GetWaste(), Reprice: q.GetReprice(), BusyBelow: q.GetBusyBelow(),
	}
}

// FromReport converts a report.
func FromReport(r *usage.Report) *v1.GetReportResponse {
	waste := func(w usage.Waste) *v1.Waste {
		return &v1.Waste{Job: w.Job, Name: w.Name, User: w.User, Sampled: float64(w.Sampled), Busy: float64(w.Busy)}
	}
	return &v1.GetReportResponse{
		From: fromTime(r.From), To: fromTime(r.To), Jobs: Each(r.Jobs, waste), Owners: Each(r.Owners, waste), Notes: r.Notes,
		Rows: Each(r.Rows, func(row usage.Row) *v1.ReportRow {
			return &v1.ReportRow{
				Keys: row.Keys, Whole: float64(row.Whole), Mig: float64(row.MIG), Shard: float64(row.Shard), Spare: float64(row.Spare),
				Planned: float64(row.Planned), Idle: float64(row.Idle), Down: float64(row.Down), Busy: float64(row.Busy),
				Sampled: float64(row.Sampled), EnergyJ: float64(row.Energy), Metered: float64(row.Metered), Cost: row.Cost,
				CpuSecondsBooked: float64(row.CPUBooked), CpuSecondsUsed: float64(row.CPUUsed),
			}
		}),
	}
}

// ToReport converts a report.
func ToReport(r *v1.GetReportResponse) *usage.Report {
	type seconds = usage.GPUSeconds
	waste := func(w *v1.Waste) usage.Waste {
		return usage.Waste{Job: w.GetJob(), Name: w.GetName(), User: w.GetUser(), Sampled: seconds(w.GetSampled()), Busy: seconds(w.GetBusy())}
	}
	return &usage.Report{
		From: toTime(r.GetFrom()), To: toTime(r.GetTo()), Jobs: Each(r.GetJobs(), waste), Owners: Each(r.GetOwners(), waste), Notes: r.GetNotes(),
		Rows: Each(r.GetRows(), func(row *v1.ReportRow) usage.Row {
			return usage.Row{Keys: row.GetKeys(), Cost: row.Cost, Amounts: usage.Amounts{
				Whole: seconds(row.GetWhole()), MIG: seconds(row.GetMig()), Shard: seconds(row.GetShard()), Spare: seconds(row.GetSpare()),
				Planned: seconds(row.GetPlanned()), Idle: seconds(row.GetIdle()), Down: seconds(row.GetDown()), Busy: seconds(row.GetBusy()),
				Sampled: seconds(row.GetSampled()), Energy: usage.Joules(row.GetEnergyJ()), Metered: seconds(row.GetMetered()),
				CPUBooked: usage.CPUSeconds(row.GetCpuSecondsBooked()), CPUUsed: usage.CPUSeconds(row.GetCpuSecondsUsed()),
			}}
		}),
	}
}
