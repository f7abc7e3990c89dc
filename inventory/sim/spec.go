package sim

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Spec describes one simulated node.
type Spec struct {
	Name   inventory.NodeName `json:"name"`
	GPUs   int                `json:"gpus"`
	Model  inventory.Model    `json:"model"`
	CPUs   inventory.MilliCPU `json:"cpus"`
	Memory inventory.Bytes    `json:"memory"`
	// MIG is Dynamic, or the profiles that each card is cut into, joined by slashes. Cards then start in MIG mode.
	MIG string `json:"mig,omitempty"`
	// Driver is a release branch, such as 580.
	Driver int `json:"driver"`
	// WSL makes it a WSL2 guest, whose cards have no device nodes and are not in /proc.
	WSL bool `json:"wsl,omitempty"`
}

// Dynamic lets Tessel cut the cards.
const Dynamic = "dynamic"

// The driver's features, by the branch that brought them.
const (
	recoveryActionsSince = 570
	translatedPIDsSince  = 570
	usualDriver          = 580
	memoryLimitsSince    = 615
)

func (s Spec) layout() []string {
	if s.MIG == "" || s.MIG == Dynamic {
		return nil
	}
	return strings.Split(s.MIG, "/")
}

const maxGPUs = 32

// ParseSpec reads NAME=COUNTxMODEL[,cpus=N][,mem=SIZE][,mig=dynamic|PROFILE/...][,driver=BRANCH][,wsl].
func ParseSpec(text string) (Spec, error) {
	spec, err := parseSpec(text)
	if err != nil {
		return Spec{}, fmt.Errorf("simulated node %q: %w", text, err)
	}
	return spec, nil
}

func parseSpec(text string) (spec Spec, err error) {
	fields := strings.Split(text, ",")
	name, cards, named := strings.Cut(fields[0], "=")
	count, modelName, counted := strings.Cut(strings.NewReplacer("×", "x").Replace(cards), "x")
	spec.GPUs, err = strconv.Atoi(count)
	if !named || !counted || err != nil {
		return spec, errors.New("write it as NAME=COUNTxMODEL[,cpus=N][,mem=SIZE], such as n=4xT4")
	}
	if spec.GPUs < 0 || spec.GPUs > maxGPUs {
		return spec, fmt.Errorf("it may have from 0 to %d GPUs", maxGPUs)
	}
	if spec.Name, err = inventory.ParseNodeName(name); err != nil {
		return spec, err
	}
	card, err := findModel(modelName)
	if err != nil {
		return spec, err
	}
	spec.Model, spec.Driver = card.name, usualDriver
	spec.CPUs = 8 * inventory.OneCPU * inventory.MilliCPU(max(spec.GPUs, 1))
	spec.Memory = 64 * inventory.GiB * inventory.Bytes(max(spec.GPUs, 1))
	for _, option := range fields[1:] {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "cpus":
			spec.CPUs, err = inventory.ParseCPUs(value)
		case "mem":
			spec.Memory, err = inventory.ParseBytes(value)
		case "mig":
			spec.MIG = value
			if card.profiles() == nil {
				err = fmt.Errorf("a %s has no MIG; the A30, A100, H100, H200, B200 and RTXPRO6000 do", card.name)
			} else {
				_, err = card.layOut(spec.layout(), cardState{})
			}
		case "driver":
			if spec.Driver, err = strconv.Atoi(value); err != nil {
				err = fmt.Errorf("%q is not a driver branch, such as %d", value, memoryLimitsSince)
			}
		case "wsl":
			spec.WSL = true
		default:
			err = fmt.Errorf("unknown option %q; there are cpus, mem, mig, driver and wsl", key)
		}
		if err != nil {
			return spec, err
		}
	}
	if spec.CPUs == 0 || spec.Memory == 0 {
		return spec, errors.New("it needs some CPUs and some memory")
	}
	return spec, nil
}

// String gives what ParseSpec reads back exactly.
func (s Spec) String() string {
	text := fmt.Sprintf("%s=%dx%s,cpus=%s,mem=%dB,driver=%d", s.Name, s.GPUs, s.Model, s.CPUs, s.Memory, s.Driver)
	if s.MIG != "" {
		text += ",mig=" + s.MIG
	}
	if s.WSL {
		text += ",wsl"
	}
	return text
}
