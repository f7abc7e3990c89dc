package render

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// ReportJSON is what report gives.
type ReportJSON struct {
	From stamp     `json:"from"`
	To   stamp     `json:"to"`
	Rows []rowJSON `json:"rows"`
}

type rowJSON struct {
	Key       string                     `json:"key"`
	Keys      map[usage.Dimension]string `json:"keys"`
	Capacity  *usage.GPUSeconds          `json:"capacity_s"`
	Allocated *usage.GPUSeconds          `json:"allocated_s"`
	Whole     *usage.GPUSeconds          `json:"whole_s"`
	MIG       *usage.GPUSeconds          `json:"mig_s"`
	Shard     *usage.GPUSeconds          `json:"shard_s"`
	Spare     *usage.GPUSeconds          `json:"spare_s"`
	Occupied  *usage.GPUSeconds          `json:"occupied_s"`
	Planned   *usage.GPUSeconds          `json:"planned_s"`
	Idle      *usage.GPUSeconds          `json:"idle_s"`
	Down      *usage.GPUSeconds          `json:"down_s"`
	Busy      *usage.GPUSeconds          `json:"busy_s"`
	Measured  *usage.GPUSeconds          `json:"measured_s"`
	Energy    *usage.Joules              `json:"energy_j"`
	Cost      *float64                   `json:"cost"`
	CPUBooked *usage.CPUSeconds          `json:"cpu_booked_s"`
	CPUUsed   *usage.CPUSeconds          `json:"cpu_used_s"`
}

// fine keeps six decimals: enough that the parts still add up, and few enough to hide rounding.
func fine[T ~float64](value T, known bool) *T {
	if !known {
		return nil
	}
	return new(T(math.Round(float64(value)*1e6) / 1e6))
}

// fineCost keeps nine decimals, since a second of a GPU costs very little.
func fineCost(cost *float64) *float64 {
	if cost == nil {
		return nil
	}
	return new(math.Round(*cost*1e9) / 1e9)
}

// ReportOf converts a report.
func ReportOf(query *usage.Query, r *usage.Report) ReportJSON {
	hardware := query.OfHardware()
	return ReportJSON{stamp(r.From), stamp(r.To), list(r.Rows, func(row usage.Row) rowJSON {
		keys := map[usage.Dimension]string{}
		for i, by := range query.By {
			keys[by] = row.Keys[i]
		}
		return rowJSON{
			strings.Join(row.Keys, "/"), keys, fine(row.Capacity(), hardware), fine(row.Allocated(), true), fine(row.Whole, true),
			fine(row.MIG, true), fine(row.Shard, true), fine(row.Spare, hardware), fine(row.Allocated()+row.Spare, hardware),
			fine(row.Planned, hardware), fine(row.Idle, hardware), fine(row.Down, hardware),
			fine(row.Busy, row.Sampled > 0 || row.Allocated() == 0), fine(row.Sampled, true), fine(row.Energy, row.Metered > 0), fineCost(row.Cost),
			fine(row.CPUBooked, query.CountsCPUs()), fine(row.CPUUsed, query.CountsCPUs()),
		}
	})}
}

// WasteJSON is what report --waste gives.
type WasteJSON struct {
	From  stamp       `json:"from"`
	To    stamp       `json:"to"`
	Jobs  []wasteJSON `json:"jobs"`
	Users []wasteJSON `json:"users"`
}

type wasteJSON struct {
	Job      *string           `json:"job"`
	Name     *string           `json:"name"`
	User     string            `json:"user"`
	Unused   *usage.GPUSeconds `json:"unused_s"`
	Measured *usage.GPUSeconds `json:"measured_s"`
	Busy     *usage.GPUSeconds `json:"busy_s"`
}

// WasteOf converts a report of waste.
func WasteOf(r *usage.Report) WasteJSON {
	convert := func(w usage.Waste) wasteJSON {
		return wasteJSON{known(w.Job), known(w.Name), w.User, fine(w.Unused(), true), fine(w.Sampled, true), fine(w.Busy, true)}
	}
	return WasteJSON{stamp(r.From), stamp(r.To), list(r.Jobs, convert), list(r.Owners, convert)}
}

// inert keeps a spreadsheet from taking a name for a formula.
func inert(text string) string {
	if bare := strings.TrimSpace(text); bare != "" && strings.ContainsAny(bare[:1], "=+-@") {
		return "'" + text
	}
	return text
}

func numeral[T ~float64](value *T) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*value), 'f', -1, 64)
}

// ReportCSV has the figures of the JSON, with an empty cell for null.
func ReportCSV(out io.Writer, query *usage.Query, r *usage.Report) error {
	if query.Waste {
		rows, waste := [][]string{{"job", "name", "user", "unused_s", "measured_s", "busy_s"}}, append(r.Jobs, r.Owners...)
		for _, w := range waste {
			rows = append(rows, []string{w.Job, inert(w.Name), inert(w.User), numeral(fine(w.Unused(), true)), numeral(fine(w.Sampled, true)), numeral(fine(w.Busy, true))})
		}
		return csv.NewWriter(out).WriteAll(rows)
	}
	rows := [][]string{slices.Concat([]string{"key"}, texts(query.By), strings.Fields(
		"capacity_s allocated_s whole_s mig_s shard_s spare_s occupied_s planned_s idle_s down_s busy_s measured_s energy_j cost cpu_booked_s cpu_used_s"))}
	for i, row := range ReportOf(query, r).Rows {
		rows = append(rows, slices.Concat([]string{inert(row.Key)}, list(r.Rows[i].Keys, inert), list([]*usage.GPUSeconds{
			row.Capacity, row.Allocated, row.Whole, row.MIG, row.Shard, row.Spare, row.Occupied, row.Planned, row.Idle, row.Down, row.Busy, row.Measured,
		}, numeral), []string{numeral(row.Energy), numeral(row.Cost), numeral(row.CPUBooked), numeral(row.CPUUsed)}))
	}
	return csv.NewWriter(out).WriteAll(rows)
}
