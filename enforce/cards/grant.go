package cards

import (
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Grant is what a fence leaves open of NVIDIA's devices.
type Grant struct {
	Cards []Access
	// Driver opens the nodes that all CUDA programs share.
	Driver bool
	// Owner is set for a job, which may get an IMEX channel.
	Owner *job.UID
}

// Nodes gives the device nodes to leave open, and makes those of the driver's that are missing.
func (grant Grant) Nodes(root devfs.Root, majors devfs.Majors) (nodes []devfs.Node, err error) {
	if grant.Driver {
		nodes = root.SharedNodes(majors)
	}
	for _, card := range grant.Cards {
		nodes = append(nodes, root.CardNode(majors, card.Minor))
	}
	for _, node := range nodes {
		if err := node.Provide(); err != nil {
			return nil, err
		}
	}
	// The rest exist already, or are udev's or the site's to make.
	for _, card := range grant.Cards {
		nodes = append(nodes, card.Caps...)
		if card.Draws {
			nodes = append(nodes, root.DRMNodes(card.PCI)...)
		}
	}
	if grant.Owner != nil && len(grant.Cards) > 0 && grant.Cards[0].Instance == "" {
		if channel, exists := root.IMEXChannel(majors, uint32(*grant.Owner)); exists {
			nodes = append(nodes, channel)
		}
	}
	return nodes, nil
}
