package sim

import (
	"fmt"
	"strings"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

type fabric int

const (
	pcieOnly fabric = iota
	// bridgedPairs and meshedFours have direct NVLinks within each group of two or four cards.
	bridgedPairs
	meshedFours
	switched
)

// model is a kind of card.
type model struct {
	name    inventory.Model
	product string
	arch    gonvml.DeviceArchitecture
	// usableMiB is 0 for a GPU that shares the host's memory.
	usableMiB, reservedMiB inventory.Bytes
	fabric                 fabric
	links                  int
	watts                  float64
}

var models = []model{
	{"K80", "Tesla K80", gonvml.DEVICE_ARCH_KEPLER, 11441, 79, pcieOnly, 0, 149},
	{"T4", "Tesla T4", gonvml.DEVICE_ARCH_TURING, 15360, 1024, pcieOnly, 0, 70},
	{"P100", "Tesla P100-PCIE-16GB", gonvml.DEVICE_ARCH_PASCAL, 16276, 108, pcieOnly, 0, 250},
	{"V100", "Tesla V100-SXM2-32GB", gonvml.DEVICE_ARCH_VOLTA, 32501, 267, meshedFours, 6, 300},
	{"A30", "NVIDIA A30", gonvml.DEVICE_ARCH_AMPERE, 24258, 318, bridgedPairs, 4, 165},
	{"A100-40", "NVIDIA A100-SXM4-40GB", gonvml.DEVICE_ARCH_AMPERE, 40339, 621, switched, 12, 400},
	{"A100-80", "NVIDIA A100-SXM4-80GB", gonvml.DEVICE_ARCH_AMPERE, 81050, 870, switched, 12, 400},
	{"H100", "NVIDIA H100 80GB HBM3", gonvml.DEVICE_ARCH_HOPPER, 81008, 551, switched, 18, 700},
	{"H200", "NVIDIA H200", gonvml.DEVICE_ARCH_HOPPER, 143156, 615, switched, 18, 700},
	{"B200", "NVIDIA B200", gonvml.DEVICE_ARCH_BLACKWELL, 182632, 727, switched, 18, 1000},
	{"L40S", "NVIDIA L40S", gonvml.DEVICE_ARCH_ADA, 45458, 610, pcieOnly, 0, 350},
	{"RTX4090", "NVIDIA GeForce RTX 4090", gonvml.DEVICE_ARCH_ADA, 24210, 354, pcieOnly, 0, 450},
	{"RTXPRO6000", "NVIDIA RTX PRO 6000 Blackwell Server Edition", gonvml.DEVICE_ARCH_BLACKWELL, 97249, 638, pcieOnly, 0, 600},
	{"GB200", "NVIDIA GB200", gonvml.DEVICE_ARCH_BLACKWELL, 188416, 1055, switched, 18, 1200},
	{"GB10", "NVIDIA GB10", gonvml.DEVICE_ARCH_BLACKWELL, 0, 0, pcieOnly, 0, 140},
}

func findModel(name string) (model, error) {
	var names []string
	for _, m := range models {
		if strings.EqualFold(string(m.name), name) {
			return m, nil
		}
		names = append(names, string(m.name))
	}
	return model{}, fmt.Errorf("no simulated model is named %q; there are %s", name, strings.Join(names, ", "))
}

// isSuperchip holds where the kernel manages each GPU's memory as a NUMA node, and NVLink reaches other machines.
func (m model) isSuperchip() bool { return m.name == "GB200" }
