package meter

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
)

// answer gives the body of a mock exporter's answer.
func answer(ctx context.Context, t *testing.T, exporter http.HandlerFunc) io.Reader {
	t.Helper()
	server := httptest.NewServer(exporter)
	t.Cleanup(server.Close)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body
}

func scrape(t *testing.T, page string) (map[InstanceKey]inventory.Activity, error) {
	t.Helper()
	read, err := ReadExporter(answer(t.Context(), t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) }))
	return read.Instances, err
}

const (
	engineActive  = "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
	firstInstance = engineActive + `{UUID="GPU-a",GPU_I_ID="1"} `
)

func TestExporterIsMatchedByCardAndInstance(t *testing.T) {
	got, err := scrape(t, `# HELP DCGM_FI_PROF_GR_ENGINE_ACTIVE Ratio of time the graphics engine is active.
# TYPE DCGM_FI_PROF_GR_ENGINE_ACTIVE gauge
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="0",UUID="GPU-a",device="nvidia0",GPU_I_PROFILE="3g.20gb",GPU_I_ID="1",Hostname="n"} 0.750000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="0",UUID="GPU-a",device="nvidia0",GPU_I_PROFILE="1g.5gb",GPU_I_ID="13",Hostname="n"} 0.000000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="1",UUID="GPU-b",device="nvidia1",GPU_I_PROFILE="3g.20gb",GPU_I_ID="1",Hostname="n"} 1.000000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="2",UUID="GPU-whole",device="nvidia2",Hostname="n"} 0.900000
DCGM_FI_PROF_DRAM_ACTIVE{gpu="0",UUID="GPU-a",GPU_I_ID="1"} 0.250000
DCGM_FI_DEV_POWER_USAGE{gpu="0",UUID="GPU-a",GPU_I_ID="2"} 0.5
`)
	want := map[InstanceKey]inventory.Activity{
		{"GPU-a", 1}: {SM: new(0.75), Memory: new(0.25)}, {"GPU-a", 13}: {SM: new(0.0)}, {"GPU-b", 1}: {SM: new(1.0)},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestExporterIsReadUnderItsOtherNames(t *testing.T) {
	for version, page := range map[string]string{
		"4.9": `DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO{gpu="0",UUID="GPU-a",GPU_I_ID="1",hostname="n"} 0.75
DCGM_FI_PROF_DRAM_UTIL_RATIO{gpu="0",UUID="GPU-a",GPU_I_ID="1",hostname="n"} 0.25
`,
		"1.x": `dcgm_fi_prof_gr_engine_active{gpu="0",uuid="GPU-a",GPU_I_ID="1"} 0.75
dcgm_fi_prof_dram_active{gpu="0",uuid="GPU-a",GPU_I_ID="1"} 0.25
`,
	} {
		got, err := scrape(t, page)
		if diff := cmp.Diff(map[InstanceKey]inventory.Activity{{"GPU-a", 1}: {SM: new(0.75), Memory: new(0.25)}}, got); err != nil || diff != "" {
			t.Error(version, err, diff)
		}
	}
}

func TestExportedValueThatIsNoRatioIsUnknown(t *testing.T) {
	pages := []string{"", "# TYPE " + engineActive + " counter\n" + firstInstance + "0.5\n"}
	for _, bad := range []string{"140737488355328", "9223372036854775794", "-0.1", "75", "NaN", "+Inf"} {
		pages = append(pages, firstInstance+bad+"\n")
	}
	for _, page := range pages {
		if got, err := scrape(t, page); err != nil || got[InstanceKey{gpu, 1}].SM != nil {
			t.Errorf("%q gave %v, %v", page, got, err)
		}
	}
}

func TestGarbledExporterGivesNoFigures(t *testing.T) {
	for _, rest := range []string{"<html>Bad gateway</html>\n", "\x00\xff\xfe\n", firstInstance + "N/A\n", engineActive + `{UUID="GP`, firstInstance + "0."} {
		if got, err := scrape(t, firstInstance+"0.5\n"+rest); got != nil || err == nil || !strings.Contains(err.Error(), "text format") {
			t.Errorf("%q gave %v, %v", rest, got, err)
		}
	}
}

func TestExporterThatFallsSilentIsNotCalledGarbled(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	page := answer(ctx, t, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(w, firstInstance+"0.5\n")
		_ = http.NewResponseController(w).Flush()
		<-request.Context().Done()
	})
	giveUp()
	if got, err := ReadExporter(page); got.Instances != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", got, err)
	}
}
