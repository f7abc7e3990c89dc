package replay

import (
	"errors"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/slurmconf"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

// fileLimit is room for some two million jobs.
var fileLimit = textfile.Limit{Size: 256 * inventory.MiB, Remedy: "replay a shorter period"}

// LoadNodes reads nodes.csv or a slurm.conf.
func (w *Workload) LoadNodes(path string) error {
	source, err := textfile.Open(path, fileLimit)
	switch {
	case err != nil:
		return err
	case slurmconf.Is(source):
		return w.readSlurmNodes(source)
	}
	return w.readNodes(source)
}

// LoadJobs reads jobs.csv, the Standard Workload Format or the output of sacct. For the last, it gives the schedule that the jobs really had.
func (w *Workload) LoadJobs(path string) (recorded *Schedule, err error) {
	source, err := textfile.Open(path, fileLimit)
	if err != nil {
		return nil, err
	}
	switch sacct := isSacct(source); {
	case !sacct && isSWF(source):
		return nil, w.readSWF(source)
	case len(w.Nodes) == 0:
		return nil, errors.New("the jobs need nodes to run on; give --nodes FILE, which may be a slurm.conf")
	case sacct:
		return w.readSacct(source)
	}
	return nil, w.readJobs(source)
}

func (w *Workload) readSlurmNodes(source textfile.Source) error {
	cluster, err := slurmconf.Parse(source)
	if err != nil {
		return err
	}
	for _, described := range cluster.Nodes {
		node := newNode(string(described.Name), described.GPUModels)
		if described.CPUs > 0 {
			node.CPUs = described.CPUs
		}
		if described.Memory > 0 {
			node.Memory = described.Memory
		}
		w.Nodes = append(w.Nodes, node)
	}
	if len(w.Nodes) == 0 {
		return errors.New(source.Name + " lists no nodes; give the file with the NodeName lines")
	}
	return nil
}
