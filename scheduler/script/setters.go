package script

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// AllowReruns is the setter of an option that asks for what Tessel does anyway.
func (r *Reader) AllowReruns() {
	r.Request.NoRerun = false
	r.Ignore("a job runs again after preemption anyway; for the loss of its node, add `#TESSEL --rerun-if-lost`")
}

// SetRerunnable takes yes or no.
func (r *Reader) SetRerunnable(value string) error {
	allowed, err := ParseYesNo(value)
	r.Request.NoRerun = !allowed
	return err
}

// ParseDate is ParseTouchDate from the time of reading.
func (r *Reader) ParseDate(text string) (time.Time, error) { return ParseTouchDate(text, r.Now) }

// ParseArray sets the job's indices, and its throttle if the text has one.
func (r *Reader) ParseArray(text string) error {
	array, err := job.ParseArray(strings.TrimSuffix(PlainDashes(text), "%0"))
	if err != nil {
		return fmt.Errorf("%w%s", err, VariableHint(text))
	}
	r.Request.Array.Ranges = array.Ranges
	if array.Throttle > 0 {
		r.Request.Array.Throttle = array.Throttle
	}
	return nil
}

// IsArray reports whether the job has indices so far.
func (r *Reader) IsArray() bool { return len(r.Request.Array.Ranges) > 0 }

// AddDependency makes the job wait for another.
func (r *Reader) AddDependency(id string, on job.Condition) error {
	parsed, err := job.ParseID(id)
	r.Request.After = append(r.Request.After, job.Dependency{Job: parsed, On: on})
	if err != nil {
		return fmt.Errorf("%.40q is not a job id%s", id, VariableHint(id))
	}
	return nil
}

// AddDependencyOrName takes a job's name where the dialect allows one in place of its id.
func (r *Reader) AddDependencyOrName(name string, on job.Condition) error {
	if _, err := job.ParseID(name); err == nil || name == "" || strings.Contains(name, "$") {
		return r.AddDependency(name, on)
	}
	r.Request.Origin.AfterNames = append(r.Request.Origin.AfterNames, job.NamedDependency{Name: job.Printable(name), On: on})
	return nil
}

var featureWord = Regexp(`!\s*\([^)]*\)?|(?:!\s*)?[A-Za-z0-9][\w.-]*`)

// AddFeatures takes the words of an expression such as "a100|h100", less those that it rules out.
func (r *Reader) AddFeatures(expression string) {
	for _, word := range featureWord().FindAllString(expression, 64) {
		if word[0] != '!' && !IsNumber(word) {
			r.Request.Origin.Features = append(r.Request.Origin.Features, word)
		}
	}
}

// ProfileInType finds a MIG profile at the end of a GPU's type.
var ProfileInType = Regexp(`(?i)(?:^|[_.:-])((?:\dc\.)?\dg\.\d+gb(?:[+-][a-z.]+)?)$`)

var errSeveralInstances = errors.New("a job gets one MIG instance, since a CUDA process cannot work across several; ask for one, or for a larger profile")

// SetModel takes a GPU's type, which may be a MIG profile with or without its card's model.
func (r *Reader) SetModel(name string) {
	if match := ProfileInType().FindStringSubmatch(name); match != nil {
		r.Request.MIG = inventory.ProfileName(strings.ToLower(match[1]))
		r.AddFeatures(strings.TrimSuffix(name, match[0]))
	} else if name != "" {
		r.Request.Models = strings.FieldsFunc(name, func(c rune) bool { return c == '|' || c == ',' })
	}
}

// SettleGPUs takes a count that the dialect gave beside a profile as a count of instances.
func (r *Reader) SettleGPUs() error {
	request := &r.Request
	switch {
	case request.MIG != "" && request.GPUs > inventory.WholeGPU:
		return errSeveralInstances
	case request.MIG != "" && request.Shards > 0, request.GPUs != 0 && request.GPUs != inventory.WholeGPU && (request.MIG != "" || request.Shards > 0):
		return errors.New("a job gets whole GPUs, a share of one, or a MIG instance; ask for one of them")
	case request.MIG != "" || request.Shards > 0:
		request.GPUs = 0
	}
	r.SetModelsAside()
	return r.CheckSoFar()
}

// SetModelsAside takes the models out of a request for no GPUs, until RecallModels.
func (r *Reader) SetModelsAside() {
	if request := &r.Request; request.Devices() == 0 && len(request.Models) > 0 {
		r.Warn(strings.Join(request.Models, ","), noGPUs)
		r.spareModels, request.Models = request.Models, nil
	}
}

// RecallModels gives back the models that were set aside, once a flag has asked for GPUs.
func (r *Directives) RecallModels() {
	if len(r.Request.Models) == 0 {
		r.Request.Models = r.spareModels
	}
	r.spareModels, r.Ignored = nil, slices.DeleteFunc(r.Ignored, func(n Note) bool { return n.Why == noGPUs })
}

var variableStart = Regexp(`^[A-Za-z_]\w*(=|$)`)

// ParseVariables reads NAME[=VALUE],... in which a value may hold commas.
func (r *Reader) ParseVariables(list string) error {
	var items []string
	for piece := range strings.SplitSeq(list, ",") {
		last := len(items) - 1
		open := last >= 0 && (strings.Count(items[last], `"`)%2 == 1 || strings.Count(items[last], "='")%2 == 1 && !strings.HasSuffix(items[last], "'"))
		switch trimmed := strings.TrimLeft(piece, " "); {
		case last >= 0 && strings.HasSuffix(items[last], `\`):
			items[last] = strings.TrimSuffix(items[last], `\`) + "," + piece
		case !open && trimmed == "":
		case !open && variableStart().MatchString(trimmed):
			items = append(items, trimmed)
		case last >= 0 && strings.Contains(items[last], "="):
			items[last] += "," + piece
		default:
			return fmt.Errorf("%.40q is not a variable; write NAME or NAME=VALUE", piece)
		}
	}
	for _, item := range items {
		if name, value, _ := strings.Cut(item, "="); len(value) > 1 && value[0] == value[len(value)-1] && strings.ContainsRune(`"'`, rune(value[0])) {
			item = name + "=" + value[1:len(value)-1]
		}
		r.Variables = append(r.Variables, item)
	}
	return nil
}

// SetUmask takes octal digits.
func (r *Reader) SetUmask(digits string) error {
	mask, err := strconv.ParseUint(digits, 8, 9)
	if err != nil {
		return errors.New("a umask is in octal, such as 022")
	}
	r.Umask = new(uint32(mask))
	return nil
}
