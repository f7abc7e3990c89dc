package meter

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tessel-scheduler/tessel/inventory"
)

// InstanceKey is how dcgm-exporter names an instance: by its card and the id of its GPU instance.
type InstanceKey struct {
	GPU         inventory.UUID
	GPUInstance int
}

// Engine and memory activity are ratios, and are among the exporter's default counters. Each list has the metric's name
// from version 4.9 on, its earlier name, and its name in the counters that mimic 1.x.
var (
	engineNames = []string{"DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", "DCGM_FI_PROF_GR_ENGINE_ACTIVE", "dcgm_fi_prof_gr_engine_active"}
	memoryNames = []string{"DCGM_FI_PROF_DRAM_UTIL_RATIO", "DCGM_FI_PROF_DRAM_ACTIVE", "dcgm_fi_prof_dram_active"}
)

// ExporterPage is one answer of dcgm-exporter.
type ExporterPage struct {
	Instances map[InstanceKey]inventory.Activity
	// Digest changes when any of DCGM's figures does, which shows that the exporter has read the GPUs again.
	Digest uint32
}

// ReadExporter parses dcgm-exporter's metrics page. It drops values outside 0 to 1, because DCGM uses such values to mean "blank".
func ReadExporter(page io.Reader) (ExporterPage, error) {
	text, err := io.ReadAll(io.LimitReader(page, 16<<20))
	if err != nil {
		return ExporterPage{}, fmt.Errorf("its answer broke off: %w", err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return ExporterPage{}, errors.New("its answer is not in Prometheus's text format")
	}
	instances := map[InstanceKey]inventory.Activity{}
	for _, name := range slices.Concat(engineNames, memoryNames) {
		for _, metric := range families[name].GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			id, err := strconv.Atoi(labels["GPU_I_ID"])
			if err != nil || metric.GetGauge() == nil && metric.GetUntyped() == nil { // Another type would read as zero.
				continue
			}
			gpu := inventory.UUID(cmp.Or(labels["UUID"], labels["uuid"])) // Older exporters write the label in lower case.
			key, ratio := InstanceKey{gpu, id}, validRatio(new(metric.GetGauge().GetValue()+metric.GetUntyped().GetValue()))
			activity := instances[key]
			if slices.Contains(engineNames, name) {
				activity.SM = ratio
			} else {
				activity.Memory = ratio
			}
			instances[key] = activity
		}
	}
	var digest uint32
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte("DCGM_")) || bytes.HasPrefix(line, []byte("dcgm_")) {
			digest += crc32.ChecksumIEEE(line) // A sum, since the order of the lines can change by itself.
		}
	}
	return ExporterPage{instances, digest}, nil
}
