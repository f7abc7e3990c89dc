package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestFenceFiguresAndReportNameOneCardThoughItsMinorIsNotItsIndex(t *testing.T) {
	needRoot(t)
	c := start(t, "n=8xT4")
	var paths []string
	for _, gpu := range c.nodes()[0].GPUs {
		paths = append(paths, gpu.DevicePath)
	}
	id := c.submit("-g 1", "cat "+strings.Join(paths, " ")+" 2>probe; exec tessel sim burn --mem 3G --for 1h")
	own := c.gpu(c.reach(id, "running").gpus()[0])
	if own.UUID != c.card().UUID || strings.HasSuffix(own.DevicePath, "/nvidia0") {
		t.Fatalf("this needs index 0 with another minor, and has %+v", own)
	}
	contains(t, c.await("tessel-"+id+".out"), "on "+own.UUID)
	equal(t, strings.Join(opened(t, c.read("probe"), paths), " "), own.DevicePath)
	until(t, "its load is measured", func() bool {
		return c.deviceUsage(id).Peak == 3<<30 && slices.ContainsFunc(c.hoursByGPU(), func(row gpuHoursJSON) bool { return row.Busy > 0 })
	})
	for _, row := range c.hoursByGPU() {
		if its := row.Key == "n:0"; (row.Allocated > 0) != its || (row.Busy > 0) != its {
			t.Errorf("%+v", row)
		}
	}
}
