package plan

// maintenance knows the nodes that are wholly set aside for maintenance now. A job that must wait for one of them takes no
// room under a limit meanwhile, or its owner could run nothing on the other nodes.
type maintenance struct {
	nodes map[*node]bool
	// awaitedBy caches what awaitsMaintenance has found.
	awaitedBy map[*resourceDemand]bool
}

func (m *maintenance) add(n *node) {
	if m.nodes == nil {
		m.nodes, m.awaitedBy = map[*node]bool{}, map[*resourceDemand]bool{}
	}
	m.nodes[n] = true
}

// awaitsMaintenance reports whether too few of the other nodes could take a job.
func (s *schedule) awaitsMaintenance(next queueEntry) bool {
	m := &s.maintenance
	if m.nodes == nil || next.job.Request.Maintenance {
		return false
	}
	awaits, known := m.awaitedBy[next.resourceDemand]
	if !known {
		others := 0
		for i := range next.usable.all() {
			if n := &s.nodes.all[i]; others < next.nodeCount && !m.nodes[n] && len(s.demands.needsOn(next.resourceDemand, n)) > 0 {
				others++
			}
		}
		awaits = others < next.nodeCount
		m.awaitedBy[next.resourceDemand] = awaits
	}
	return awaits
}
