package lsf

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func (p *parser) setGPUs(spec string) (err error) {
	p.gpus, p.gpusPerSlot, p.gpuFlag, p.gpusAt = 1, false, true, p.Position()
	for item := range strings.SplitSeq(spec, ":") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(item), "="); name {
		case "", "-":
		case "num":
			number, per, _ := strings.Cut(value, "/")
			p.gpus, err = script.ParseCount(number)
			if !script.IsOneOf(cmp.Or(per, "host"), "task host") {
				err = errors.New("a number of GPUs is for each /task or /host")
			}
			p.gpusPerSlot = per == "task"
		case "gmodel":
			// A size may follow the model, which the driver's own name has too.
			if model, size, sized := strings.Cut(value, "-"); sized && !script.IsNumber(size) {
				if memory, sizeErr := inventory.ParseBytes(size); sizeErr == nil {
					value = model
					p.Request.GPUMemory = cmp.Or(p.Request.GPUMemory, memory/10*9)
				}
			}
			p.SetModel(value)
		case "gmem":
			p.Request.GPUMemory, err = script.SizeIn("M")(value)
		case "mig":
			var size int
			gpuInstance, _, _ := strings.Cut(value, "/")
			size, err = script.ParsePositive(gpuInstance)
			p.Request.MIG = inventory.ProfileName(fmt.Sprint(size, "g"))
		case "mode", "j_exclusive", "mps":
			p.IgnoreText(item, script.NoSharing)
		case "aff", "block", "gpack", "glink", "nvlink", "gtile", "tile", "gvendor":
			p.IgnoreText(item, script.NoBinding)
		default:
			err = fmt.Errorf("%.40q is not a setting of -gpu; there are num, gmodel, gmem, mig and mode, among others", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var (
	sectionPattern = script.Regexp(`(\w+)\s*\[([^\[\]]*)\]`)
	hostPattern    = script.Regexp(`hname\s*(!=|==?)\s*['"]?([\w.-]+)['"]?`)
	coresPattern   = script.Regexp(`^\s*(?:core|thread)\s*(?:\(\s*(\d+)(?:[^()]|\([^()]*\))*\))?\s*(?:\*\s*(\d+))?`)
)

func (p *parser) addRequirements(spec string) error {
	if strings.ContainsAny(spec, "{}") {
		return script.Unsupported("ask for the same on every node")(spec)
	}
	sections := sectionPattern().FindAllStringSubmatch(spec, -1)
	if bare := strings.TrimSpace(sectionPattern().ReplaceAllString(spec, "")); strings.ContainsAny(bare, "[]") {
		return errors.New("a bracket is not closed; put quotes around the whole requirement")
	} else if bare != "" {
		sections = append(sections, []string{bare, "select", bare})
	}
	for _, section := range sections {
		var err error
		section[1] = strings.ToLower(section[1])
		switch section[1] {
		case "select":
			err = p.addSelection(section[0], section[2])
		case "span", "rusage":
			body, _, _ := strings.Cut(section[2], "||")
			p.addAlternatives(section[0], section[2])
			for item := range strings.FieldsFuncSeq(body, func(c rune) bool { return c == ',' || c == ':' }) {
				name, value, _ := strings.Cut(strings.ReplaceAll(item, " ", ""), "=")
				err = cmp.Or(err, p.setAmount(section[1], name, value))
			}
		case "affinity":
			if match := coresPattern().FindStringSubmatch(section[2]); match != nil {
				cores, coresErr := script.ParsePositive(cmp.Or(match[1], "1"))
				repeats, repeatsErr := script.ParsePositive(cmp.Or(match[2], "1"))
				p.coresPerSlot, err = cores*repeats, cmp.Or(coresErr, repeatsErr)
			} else {
				p.IgnoreText(section[0], script.NoBinding)
			}
		case "order", "same", "cu":
			p.IgnoreText(section[0], script.NoEffect)
		default:
			err = fmt.Errorf("there is no section %.40q; there are select, rusage and span", section[1])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var gpusAlone = script.Regexp(`^\s*(?:ngpus\w*|gpu)\s*=\s*([1-9]\d{0,3})\s*$`)

// addAlternatives takes those that are only counts of GPUs as sizes. Of any others, the first counts.
func (p *parser) addAlternatives(whole, body string) {
	var counts []int
	alternatives := strings.Split(body, "||")
	for _, alternative := range alternatives {
		if match := gpusAlone().FindStringSubmatch(alternative); match != nil && len(counts) < job.MaxSizes {
			count, _ := strconv.Atoi(match[1]) // The pattern has only digits.
			counts = append(counts, count)
		}
	}
	if len(counts) == len(alternatives) {
		p.gpuChoices = counts
	} else if len(alternatives) > 1 {
		p.IgnoreText(whole, "only its first alternative counts")
	}
}

func (p *parser) addSelection(whole, body string) (err error) {
	for _, match := range hostPattern().FindAllStringSubmatch(body, -1) {
		if match[1] == "!=" {
			err = cmp.Or(err, script.AddHosts(&p.Request.NotOn, match[2]))
		} else {
			err = cmp.Or(err, script.AddHosts(&p.Request.On, match[2]))
		}
	}
	if rest := hostPattern().ReplaceAllString(body, ""); strings.Trim(rest, "&|() ") != "" {
		if !strings.Contains(rest, "!=") {
			p.AddFeatures(rest)
		}
		p.Warn(whole, script.AsFeature)
	}
	return err
}

func (p *parser) setAmount(section, name, value string) (err error) {
	amount, per, _ := strings.Cut(value, "/")
	switch section + " " + name {
	case "span hosts", "span host":
		if value != "-1" {
			p.nodes, err = script.ParsePositive(value)
		}
	case "span ptile":
		p.slotsPerNode, err = script.ParsePositive(value)
		if strings.Contains(value, "!") {
			err = nil
		}
	case "rusage mem":
		p.memoryPer, err = per, p.setMemory(&p.memory, amount)
	case "rusage ngpus_excl_p", "rusage ngpus_excl_t", "rusage ngpus_physical", "rusage ngpus_shared", "rusage ngpus", "rusage gpu":
		if p.gpuFlag {
			p.IgnoreText(name+"="+value, "-gpu counts")
			break
		}
		p.gpus, err = script.ParseCount(strings.TrimSuffix(strings.TrimSuffix(amount, ".00"), ".0"))
		p.gpusPerSlot, p.gpusAt = per == "task", p.Position()
	case "span gtile":
		p.IgnoreText(name+"="+value, script.NoBinding)
	default:
		if near := script.NearestName(name, []string{"hosts", "ptile", "ngpus_excl_p", "ngpus_physical"}); near != "" || script.AboutGPUs().MatchString(name) && script.IsNumber(amount) {
			return fmt.Errorf("there is no %.40q in %s; mend it, %s", name, section, script.OrSkip)
		}
		switch text := section + "[" + name + "=" + value + "]"; {
		case p.NoteIfUnmet(name), p.AddIfLicense(name, amount):
		case section == "span" || script.IsOneOf(name, "duration decay tmp swp swap scratch"):
			p.Warn(text, script.NotKept)
		default:
			p.AddOtherResource(text, name, amount, script.NotKept)
		}
	}
	return err
}

// setMemory passes over a bare number: sites read it in KB, MB or GB, and a wrong guess would kill the job.
func (p *parser) setMemory(target *inventory.Bytes, value string) (err error) {
	if script.IsNumber(value) {
		p.Warn("memory of "+value, "its unit is a setting of each LSF site, so the job gets no limit; add MB or GB")
		return nil
	}
	*target, err = script.SizeIn("")(value)
	return err
}
