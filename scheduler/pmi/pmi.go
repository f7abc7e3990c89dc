// Package pmi serves the Process Management Interface, versions 1 and 2, by which the ranks of an MPI program learn of each other.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Server is for the tasks of one step. It is safe for concurrent use.
type Server struct {
	name string
	// nodeOf has each rank's node, counted from 0.
	nodeOf  []int
	onAbort func(why string, code int)

	mutex   sync.Mutex
	changed *sync.Cond
	values  map[key]string
	// arrived counts the ranks at the present barrier, and barriers those that all have passed.
	arrived, barriers int
	// active are the ranks that have begun, and have not said that they are done.
	active map[int]bool
	// missing are the ranks that have gone without saying so.
	missing []int
}

// key is for all ranks, or with a node for those on it.
type key struct {
	name string
	node int
}

const everyNode = -1

// NewServer calls onAbort when the whole step is to end. That must not block.
func NewServer(name string, nodeOf []int, onAbort func(why string, code int)) *Server {
	s := &Server{name: name, nodeOf: nodeOf, onAbort: onAbort, active: map[int]bool{}, values: map[key]string{
		{"PMI_process_mapping", everyNode}: mapping(nodeOf), {"universeSize", everyNode}: strconv.Itoa(len(nodeOf)),
	}}
	s.changed = sync.NewCond(&s.mutex)
	return s
}

// mapping has, for each run of ranks, its first node, its number of nodes and the ranks on each.
func mapping(nodeOf []int) string {
	type block struct{ first, nodes, each int }
	var blocks []block
	for len(nodeOf) > 0 {
		next := block{nodeOf[0], 1, 1}
		for next.each < len(nodeOf) && nodeOf[next.each] == next.first {
			next.each++
		}
		nodeOf = nodeOf[next.each:]
		if last := len(blocks) - 1; last >= 0 && blocks[last].each == next.each && blocks[last].first+blocks[last].nodes == next.first {
			blocks[last].nodes++
		} else {
			blocks = append(blocks, next)
		}
	}
	text := "(vector"
	for _, b := range blocks {
		text += fmt.Sprintf(",(%d,%d,%d)", b.first, b.nodes, b.each)
	}
	return text + ")"
}

// Leave takes a rank whose process has ended.
func (s *Server) Leave(rank int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if active, begun := s.active[rank]; active || !begun {
		s.missing = append(s.missing, rank)
	}
	delete(s.active, rank)
	s.abortIfStranded()
}

func (s *Server) setActive(rank int, active bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.active[rank] = active
	s.abortIfStranded()
}

// abortIfStranded ends the ranks that would wait for good. It is called under the mutex.
func (s *Server) abortIfStranded() {
	if len(s.missing) > 0 && slices.Contains(slices.Collect(maps.Values(s.active)), true) {
		s.onAbort(fmt.Sprintf("rank %d ended without MPI_Finalize, and the others would wait for it", s.missing[0]), 1)
	}
}

func (s *Server) put(k key, value string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.values[k] = value
	s.changed.Broadcast()
}

func (s *Server) get(k key, wait bool) (value string, found bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for value, found = s.values[k]; wait && !found; value, found = s.values[k] {
		s.changed.Wait()
	}
	return value, found
}

func (s *Server) barrier() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	own := s.barriers
	s.arrived++
	if s.arrived == len(s.nodeOf) {
		s.arrived, s.barriers = 0, s.barriers+1
		s.changed.Broadcast()
	}
	for s.barriers == own {
		s.changed.Wait()
	}
}

// request is one command of either version.
type request map[string]string

// maxRequestBytes is far above what either version allows.
const maxRequestBytes = 1 << 16

// Serve answers one rank until its connection ends. Both versions begin with the same line.
func (s *Server) Serve(rank int, conn io.ReadWriter) error {
	in := bufio.NewReaderSize(conn, maxRequestBytes)
	for {
		line, err := in.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r := parseVersion1(string(line))
		answer, err := s.answerVersion1(rank, r)
		if err == nil && answer != "" {
			_, err = io.WriteString(conn, "cmd="+answer+"\n")
		}
		if err != nil {
			return err
		}
		if r["cmd"] == "init" && r["pmi_version"] == "2" {
			return s.serveVersion2(rank, in, conn)
		}
	}
}

// parseVersion1 lets a value run to the end of its line.
func parseVersion1(line string) request {
	words, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " value=")
	r := request{"value": value}
	for word := range strings.FieldsSeq(words) {
		name, text, _ := strings.Cut(word, "=")
		r[name] = text
	}
	return r
}

func (s *Server) answerVersion1(rank int, r request) (string, error) {
	switch r["cmd"] {
	case "init":
		s.setActive(rank, true)
		if r["pmi_version"] == "2" {
			return "response_to_init rc=0 pmi_version=2 pmi_subversion=0", nil
		}
		return "response_to_init rc=0 pmi_version=1 pmi_subversion=1", nil
	case "get_maxes":
		return "maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024", nil
	case "get_appnum":
		return "appnum rc=0 appnum=0", nil
	case "get_universe_size":
		return fmt.Sprint("universe_size rc=0 size=", len(s.nodeOf)), nil
	case "get_my_kvsname":
		return "my_kvsname rc=0 kvsname=" + s.name, nil
	case "put":
		s.put(key{r["key"], everyNode}, r["value"])
		return "put_result rc=0", nil
	case "get":
		if value, found := s.get(key{r["key"], everyNode}, false); found {
			return "get_result rc=0 value=" + value, nil
		}
		return "get_result rc=-1 msg=key_not_found", nil
	case "barrier_in":
		s.barrier()
		return "barrier_out rc=0", nil
	case "finalize":
		s.setActive(rank, false)
		return "finalize_ack rc=0", nil
	case "abort":
		s.abort(rank, r)
		return "", nil
	}
	return "", unsupported(r["cmd"] + r["mcmd"])
}

func unsupported(command string) error {
	return fmt.Errorf("the program asked PMI for %.40q, which srun lacks; start it with mpiexec", command)
}

func (s *Server) abort(rank int, r request) {
	code, err := strconv.Atoi(r["exitcode"])
	if err != nil {
		code = 1
	}
	s.onAbort(fmt.Sprintf("rank %d aborted it", rank), code)
}
