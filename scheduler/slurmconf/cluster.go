package slurmconf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/script"
	"github.com/tessel-scheduler/tessel/scheduler/textfile"
)

// Cluster is what a slurm.conf describes.
type Cluster struct {
	Nodes []*Node

	general    settings
	partitions []settings
	nodeSets   []settings
	byName     map[inventory.NodeName]*Node
	// lines are all those of the files, in order.
	lines []settings
}

// Node is a machine. An amount that is not given is 0.
type Node struct {
	Name   inventory.NodeName
	CPUs   inventory.MilliCPU
	Memory inventory.Bytes
	// GPUModels has Slurm's type for each GPU, or "" where there is none.
	GPUModels []string

	shards   int
	features []string
}

// maxNodes bounds what the ranges of all lines expand to.
const maxNodes = 100_000

// Load reads a slurm.conf, with the files that it includes and the gres.conf beside it.
func Load(path string) (*Cluster, error) {
	source, err := textfile.Open(path, fileLimit)
	if err != nil {
		return nil, err
	}
	return Parse(source)
}

// Parse is Load for a slurm.conf that has been read.
func Parse(source textfile.Source) (*Cluster, error) {
	files := reader{folder: filepath.Dir(source.Name)}
	if err := files.read(source); err != nil {
		return nil, err
	}
	if len(files.lines) == 0 {
		return nil, fmt.Errorf("%s has no settings; name the cluster's slurm.conf", source.Name)
	}
	c := &Cluster{lines: files.lines, byName: map[inventory.NodeName]*Node{}}
	var nodeDefaults, partitionDefaults settings
	for _, line := range files.lines {
		switch first, isDefault := line[0], strings.EqualFold(line[0].value, "DEFAULT"); {
		case line.peek("Name") != nil && line.peek("File") != nil:
			return nil, fmt.Errorf("%s: this is a line of gres.conf; name the slurm.conf, and keep gres.conf beside it", first.place)
		case first.is("NodeName") && isDefault:
			first.handled, nodeDefaults = true, append(nodeDefaults, line[1:]...)
		case first.is("PartitionName") && isDefault:
			first.handled, partitionDefaults = true, append(partitionDefaults, line[1:]...)
		case first.is("NodeName"):
			if err := c.addNodes(slices.Concat(nodeDefaults, line)); err != nil {
				return nil, err
			}
		case first.is("PartitionName"):
			c.partitions = append(c.partitions, slices.Concat(partitionDefaults, line))
		case first.is("NodeSet"):
			c.nodeSets = append(c.nodeSets, line)
		default:
			c.general = append(c.general, line...)
		}
	}
	return c, c.readGresConf(files.folder)
}

func (c *Cluster) addNodes(line settings) (err error) {
	number := func(keys ...string) (value int64) {
		for _, key := range keys {
			if one := line.take(key); one != nil && err == nil {
				if value, err = one.number(); value > math.MaxInt32 {
					err = one.errorf(errors.New("it is too large for one node"))
				}
			}
		}
		return value
	}
	cpus := number("Procs", "CPUs")
	threads := 1.0
	for _, keys := range [][]string{{"Boards"}, {"Sockets", "SocketsPerBoard"}, {"CoresPerSocket"}, {"ThreadsPerCore"}} {
		threads *= float64(max(number(keys...), 1))
	}
	if cpus == 0 && threads > 1 {
		cpus = int64(min(threads, math.MaxInt32))
	}
	like := Node{
		CPUs: inventory.OneCPU * inventory.MilliCPU(cpus), Memory: inventory.MiB * inventory.Bytes(number("RealMemory")),
		features: splitCommas(valueOf(cmp.Or(line.peek("Features"), line.peek("Feature")))),
	}
	if gres := line.take("Gres"); gres != nil && err == nil {
		err = like.addGres(gres)
	}
	if err != nil {
		return err
	}
	named := line.take("NodeName")
	names, err := slurm.HostList(named.value)
	if err == nil && len(c.Nodes)+len(names) > maxNodes {
		err = fmt.Errorf("there are more than %d nodes", maxNodes)
	}
	if err != nil {
		return named.errorf(err)
	}
	for _, name := range names {
		if c.byName[name] != nil {
			return named.errorf(fmt.Errorf("%s is on an earlier line too; keep one", name))
		}
		node := like
		node.Name, node.GPUModels = name, slices.Clone(like.GPUModels)
		c.Nodes, c.byName[name] = append(c.Nodes, &node), &node
	}
	return nil
}

func valueOf(s *setting) string {
	if s == nil {
		return ""
	}
	return s.value
}

// number gives 0 for no limit.
func (s *setting) number() (int64, error) {
	if slices.Contains([]string{"UNLIMITED", "INFINITE", "-1"}, strings.ToUpper(s.value)) {
		return 0, nil
	}
	value, err := strconv.ParseUint(s.value, 10, 40)
	if err != nil {
		return 0, s.errorf(fmt.Errorf("%.40q is not a whole number", s.value))
	}
	return int64(value), nil
}

var socketAffinity = script.Regexp(`\([^)]*\)`)

// addGres reads name[:type][:no_consume]:count, and leaves the setting unhandled if it has a resource that Tessel lacks.
func (n *Node) addGres(gres *setting) error {
	for _, item := range splitCommas(socketAffinity().ReplaceAllString(gres.value, "")) {
		fields, count := strings.Split(item, ":"), 1
		name := strings.ToLower(fields[0])
		if name != "gpu" && name != "shard" {
			gres.handled = gres.handled && name == "mps"
			continue
		}
		if last := fields[len(fields)-1]; script.IsNumber(last) {
			var err error
			if count, err = script.ParseCount(last); err != nil {
				return gres.errorf(err)
			}
			fields = fields[:len(fields)-1]
		}
		switch {
		case name == "shard":
			n.shards += count
		case len(n.GPUModels)+count > inventory.MaxGPUsPerNode:
			return gres.errorf(fmt.Errorf("a node may have at most %d GPUs", inventory.MaxGPUsPerNode))
		default:
			n.GPUModels = append(n.GPUModels, slices.Repeat([]string{append(fields, "")[1]}, count)...)
		}
	}
	return nil
}

// readGresConf takes the types and the shards that slurm.conf leaves out.
func (c *Cluster) readGresConf(folder string) error {
	source, err := textfile.Open(filepath.Join(folder, "gres.conf"), fileLimit)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	files := reader{folder: folder}
	if err == nil {
		err = files.read(source)
	}
	if err != nil {
		return err
	}
	c.lines = append(c.lines, files.lines...)
	models, shards := map[*Node][]string{}, map[*Node]int{}
	for _, line := range files.lines {
		name := strings.ToLower(valueOf(line.peek("Name")))
		if name != "" && name != "gpu" && name != "shard" && name != "mps" {
			line.keepOnly("Name")
			continue
		}
		nodes, count, err := c.gresLine(line)
		if err != nil {
			return err
		}
		model := line.text("Type")
		for _, node := range nodes {
			switch name {
			case "gpu":
				models[node] = append(models[node], slices.Repeat([]string{model}, min(count, inventory.MaxGPUsPerNode-len(models[node])))...)
			case "shard":
				shards[node] += count
			}
		}
	}
	for _, node := range c.Nodes {
		node.shards = cmp.Or(node.shards, shards[node])
		if len(models[node]) == len(node.GPUModels) && slices.Contains(node.GPUModels, "") {
			node.GPUModels = models[node]
		}
	}
	return nil
}

// keepOnly leaves one key to stand for a line that is not translated.
func (s settings) keepOnly(key string) {
	for _, one := range s {
		one.handled = !one.is(key)
	}
}

func (c *Cluster) gresLine(line settings) (nodes []*Node, count int, err error) {
	line.take("Name")
	nodes, count = c.Nodes, 1
	if named := line.take("NodeName"); named != nil {
		names, err := slurm.HostList(named.value)
		if err != nil {
			return nil, 0, named.errorf(err)
		}
		nodes = nil
		for _, name := range names {
			if node := c.byName[name]; node != nil {
				nodes = append(nodes, node)
			}
		}
	}
	if files := line.take("File"); files != nil {
		paths, err := slurm.ExpandRanges(files.value)
		if err != nil {
			return nil, 0, files.errorf(err)
		}
		count = len(paths)
	}
	if counted := line.take("Count"); counted != nil {
		if count, err = script.ParseCount(counted.value); err != nil {
			return nil, 0, counted.errorf(err)
		}
	}
	return nodes, count, nil
}

// nodesOf expands a list that may hold ALL and the names of node sets.
func (c *Cluster) nodesOf(list *setting, withSets bool) (map[inventory.NodeName]bool, error) {
	chosen := map[inventory.NodeName]bool{}
	if list == nil {
		return chosen, nil
	}
	names, err := slurm.ExpandRanges(list.value)
	if err != nil {
		return nil, list.errorf(err)
	}
	for _, name := range names {
		set := slices.IndexFunc(c.nodeSets, func(set settings) bool { return set[0].value == name })
		var feature string
		switch {
		case c.byName[inventory.NodeName(name)] != nil:
			chosen[inventory.NodeName(name)] = true
			continue
		case set >= 0 && withSets:
			c.nodeSets[set].take("NodeSet")
			members, err := c.nodesOf(c.nodeSets[set].take("Nodes"), false)
			if err != nil {
				return nil, err
			}
			maps.Copy(chosen, members)
			feature = c.nodeSets[set].text("Feature")
		case !strings.EqualFold(name, "ALL"):
			return nil, list.errorf(fmt.Errorf("no NodeName line has %.40q; add one, or take the name out", name))
		}
		for _, node := range c.Nodes {
			if set < 0 || slices.Contains(node.features, feature) {
				chosen[node.Name] = true
			}
		}
	}
	return chosen, nil
}

func splitCommas(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}
