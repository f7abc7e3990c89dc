package pmi

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A message of version 2 is its length in six characters, and then cmd=NAME;KEY=VALUE;... in which a semicolon of a value's is doubled.
const lengthBytes = 6

func (s *Server) serveVersion2(rank int, in io.Reader, out io.Writer) error {
	for {
		r, err := readVersion2(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if r["cmd"] == "abort" {
			s.abort(rank, r)
			continue
		}
		fields, err := s.answerVersion2(rank, r)
		if err != nil {
			return err
		}
		if thread, threaded := r["thrid"]; threaded { //nolint:misspell // It is the protocol's name for a thread's id.
			fields = "thrid=" + thread + ";" + fields //nolint:misspell // It is the protocol's name for a thread's id.
		}
		text := "cmd=" + r["cmd"] + "-response;" + fields + "rc=0;"
		if _, err := fmt.Fprintf(out, "%-*d%s", lengthBytes, len(text), text); err != nil {
			return err
		}
	}
}

func readVersion2(in io.Reader) (request, error) {
	text := make([]byte, lengthBytes)
	if _, err := io.ReadFull(in, text); err != nil {
		return nil, err
	}
	length, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 16)
	if err != nil {
		return nil, fmt.Errorf("the program sent %q to PMI, where a length belongs", text)
	}
	text = make([]byte, length)
	if _, err := io.ReadFull(in, text); err != nil {
		return nil, err
	}
	r := request{}
	for pair := range strings.SplitSeq(strings.ReplaceAll(string(text), ";;", "\x00"), ";") {
		name, value, _ := strings.Cut(strings.ReplaceAll(pair, "\x00", ";"), "=")
		r[name] = value
	}
	return r, nil
}

func (s *Server) answerVersion2(rank int, r request) (fields string, err error) {
	switch forAll, forNode := (key{r["key"], everyNode}), (key{r["key"], s.nodeOf[rank]}); r["cmd"] {
	case "fullinit":
		return fmt.Sprintf("pmi-version=2;pmi-subversion=0;rank=%d;size=%d;appnum=0;debugged=FALSE;pmiverbose=FALSE;", rank, len(s.nodeOf)), nil
	case "job-getid":
		return "jobid=" + s.name + ";", nil
	case "kvs-put":
		s.put(forAll, r["value"])
	case "info-putnodeattr":
		s.put(forNode, r["value"])
	case "kvs-fence":
		s.barrier()
	case "kvs-get", "info-getjobattr":
		return foundFields(s.get(forAll, false)), nil
	case "info-getnodeattr":
		return foundFields(s.get(forNode, strings.EqualFold(r["wait"], "true"))), nil
	case "finalize":
		s.setActive(rank, false)
	default:
		return "", unsupported(r["cmd"])
	}
	return "", nil
}

func foundFields(value string, found bool) string {
	if !found {
		return "found=FALSE;"
	}
	return "found=TRUE;value=" + strings.ReplaceAll(value, ";", ";;") + ";"
}
