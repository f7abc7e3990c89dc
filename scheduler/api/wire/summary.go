package wire

import (
	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/hindsight"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func fromSpread[T hindsight.Amount](s *hindsight.Spread[T]) *v1.Spread {
	if s == nil {
		return nil
	}
	return &v1.Spread{Median: float64(s.Median), Highest: float64(s.Highest)}
}

func toSpread[T hindsight.Amount](s *v1.Spread) *hindsight.Spread[T] {
	if s == nil {
		return nil
	}
	return &hindsight.Spread[T]{Median: T(s.GetMedian()), Highest: T(s.GetHighest())}
}

// FromSummary converts one.
func FromSummary(s *hindsight.Summary) *v1.GetSummaryResponse {
	return &v1.GetSummaryResponse{
		GpuSeconds: float64(s.GPUTime), ForecastEnd: fromTime(s.ForecastEnd), RunSeconds: fromSpread(s.RunSeconds), FrameSeconds: fromSpread(s.FrameSeconds),
		GpuMemoryBytes: fromSpread(s.GPUMemory), HostMemoryBytes: fromSpread(s.HostMemory), SmPercent: fromSpread(s.SMPercent),
		Cpus: fromSpread(s.CPUs), GpusUsed: fromSpread(s.GPUsUsed), Succeeded: int32(s.Succeeded), Measured: int32(s.Measured), LeastDeviceBytes: int64(s.LeastDevice),
		Cost: s.Cost,
	}
}

// ToSummary converts one.
func ToSummary(s *v1.GetSummaryResponse) *hindsight.Summary {
	if s == nil { // The call failed.
		return &hindsight.Summary{}
	}
	return &hindsight.Summary{
		GPUTime: usage.GPUSeconds(s.GetGpuSeconds()), ForecastEnd: toTime(s.GetForecastEnd()), RunSeconds: toSpread[float64](s.GetRunSeconds()), FrameSeconds: toSpread[float64](s.GetFrameSeconds()),
		GPUMemory: toSpread[inventory.Bytes](s.GetGpuMemoryBytes()), HostMemory: toSpread[inventory.Bytes](s.GetHostMemoryBytes()), SMPercent: toSpread[float64](s.GetSmPercent()),
		CPUs: toSpread[float64](s.GetCpus()), GPUsUsed: toSpread[int](s.GetGpusUsed()), Succeeded: int(s.GetSucceeded()), Measured: int(s.GetMeasured()),
		LeastDevice: inventory.Bytes(s.GetLeastDeviceBytes()), Cost: s.Cost,
	}
}
