package replay_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/replay"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(t *testing.T, text string) (*replay.Workload, error) {
	t.Helper()
	path, workload := filepath.Join(t.TempDir(), "jobs"), &replay.Workload{}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if first, _, _ := strings.Cut(text, "\n"); !strings.HasPrefix(first, ";") && !strings.HasSuffix(first, " -1") { // Only the Standard Workload Format brings its own nodes.
		workload.Nodes = []plan.Node{{Name: "n"}}
	}
	_, err := workload.LoadJobs(path)
	return workload, err
}

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	const clean = "id,submit,runtime,gpus,mem,user,now\né1,12000,90,0.5,1.5G,u,true\n"
	want := []replay.Job{{Label: "é1", User: "u", Submit: 12000 * time.Second, Runtime: 90 * time.Second, Request: job.Request{
		Nodes: 1, GPUNeed: job.GPUNeed{GPUs: inventory.WholeGPU / 2}, Memory: 1536 * inventory.MiB, Now: true,
	}}}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(clean))
	_ = zipper.Close()
	for name, text := range map[string]string{
		"clean":            clean,
		"mark and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 with tabs": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))),
		"big-endian":       must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"gzip":             zipped.String(),
		"European":         "sep=;\nid;submit;runtime;gpus;mem;user;now\né1;12.000,00;90;0,5;1,5 GB;u;TRUE",
		"titles and gaps":  "Jobs by user,,\n,,,\n\nID , Submit,RUNTIME,gpus,mem,user,now,,\n,,,,\n é1 , 1.2E+04, 0:01:30,.5,1.5G,u,True,,\n,,\n",
		"quoted, moved":    `"now","notes","user","mem","gpus","runtime","submit","id"` + "\n" + `"true","a, ""b""` + "\n" + `c","u","1.5G","0.50","90.0","12,000.00","é1"`,
	} {
		workload, err := read(t, text)
		if diff := cmp.Diff(want, workload.Jobs); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestEncodingIsNeverGuessed(t *testing.T) {
	const text, invalid = "runtime,id\r\n5,a\r\n5,é", "line 3 is not valid UTF-8 or UTF-16"
	windows := must(charmap.Windows1252.NewEncoder().String(text))
	marked := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
	for name, c := range map[string]struct{ data, cause string }{
		"Windows-1252":              {windows, invalid},
		"Windows-1252 after a mark": {"\ufeff" + windows, invalid},
		"UTF-16 that is cut short":  {marked[:len(marked)-1], invalid},
		"UTF-16 with no mark":       {marked[2:], "UTF-16 with no byte order mark"},
	} {
		_, err := read(t, c.data)
		if err == nil || !strings.Contains(err.Error(), c.cause) || !strings.Contains(err.Error(), "save the file as UTF-8") {
			t.Errorf("%s: got %v, want %q and the remedy", name, err, c.cause)
		}
	}
	if _, err := read(t, "runtime,id\n5,\ufffd"); err != nil {
		t.Errorf("a replacement character is valid UTF-8: %v", err)
	}
}

func TestBadInputIsNamedByLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "has no header",
		"id,gpus\n1,1":                       `:1: the column "runtime" is missing`,
		"id,runtime,gpu\n1,1,1":              `:1: there is no column "gpu"; name it "gpus"`,
		"id,runtime,Runtime\n1,1,1":          ":1: there are two columns",
		"id,runtime\n\n1,5\n2,-5":            `:4: runtime: "-5" is not`,
		"id,runtime\n1,1:30":                 `:2: runtime: "1:30" can be read in two ways; write 1h30m or 1m30s`,
		"id,runtime\n1,5\n2;5":               `:3: the row is all one cell; separate its cells with ','`,
		"submit,runtime\n0,5\n#REF!,5":       `:3: submit: "#REF!" is not`,
		"id,runtime\n1,NaN":                  `:2: runtime: "NaN" is not`,
		"id,runtime\n1,\"1,200\"":            `:2: runtime: "1,200" can be read in two ways`,
		"id;runtime\n1;1.200":                `:2: runtime: "1.200" can be read in two ways`,
		"id,runtime\n1,1,5":                  ":2: the row has more cells",
		"id,runtime\n1,":                     ":2: runtime: it is empty",
		"id,runtime\n1,1\n1,1":               `:3: id: "1" is also on line 2`,
		"id,runtime\n1,1\nTotal,1":           "row of sums",
		"id,runtime,mem\n1,1,8":              ":2: mem: \"8\" has no unit",
		"id,runtime,gpus\n1,1,2.5":           ":2: gpus:",
		"id,runtime,nodes\n1,1,0":            ":2: nodes:",
		"id,runtime,now\n1,1,soon":           ":2: now:",
		"runtime,id\n1,\"a\n2,b\n3,c\n":      ":2: a quote opens here",
		"PK\x03\x04":                         "save the sheet as CSV",
		swfLine(1, 0, 5, 1, 5) + "2 0 0 5\n": ":2: a job in the Standard Workload Format has 18 fields",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRowWithAMarkBeforeItIsLeftOutUnlessAllHaveOne(t *testing.T) {
	for rows, want := range map[string]string{"a,5\n#b,5\n# c,5\n": "a", "#1,5\n#2,5\n": "#1 #2"} {
		workload := must(read(t, "id,runtime\n"+rows))
		var labels []string
		for _, j := range workload.Jobs {
			labels = append(labels, j.Label)
		}
		if notes := fmt.Sprint(workload.Notes); strings.Join(labels, " ") != want || strings.Contains(notes, "on lines 3 and 4") != (want == "a") {
			t.Errorf("%q: got %q, with the notes %s", rows, labels, notes)
		}
	}
}

func swfLine(id, submit, runtime, processors, limit int) string {
	return fmt.Sprintf(" %d %d 0 %d %d -1 -1 %[4]d %d -1 1 7 -1 -1 -1 -1 -1 -1\n", id, submit, runtime, processors, limit)
}

// A textbook case of EASY backfill on four processors, worked out on paper.
func TestSWFUnderEASY(t *testing.T) {
	workload := must(read(t, "; MaxProcs: 4\n"+swfLine(1, 0, 80, 2, 100)+swfLine(2, 1, 50, 3, 50)+
		swfLine(3, 2, 500, 2, 200)+ // It would delay the second, and is cut at its limit.
		swfLine(4, 3, 300, 1, 300)+ // It takes the one processor that the second does not need.
		swfLine(5, 4, 90, 1, 90)+ // It ends before the second was promised, and so holds it up when the first ends early.
		swfLine(6, 5, -1, 1, 10)))
	rules := policy.Default()
	rules.Order, rules.Reservations = policy.FIFO, 1
	schedule := must(replay.Replay(t.Context(), workload, rules, func(int) {}))
	var got []string
	for _, run := range schedule.Runs {
		got = append(got, fmt.Sprint(run.Label, ":", run.Start.Seconds(), "-", run.End.Seconds()))
	}
	if diff := cmp.Diff([]string{"1:0-80", "4:3-303", "5:4-94", "2:94-144", "3:144-344"}, got); diff != "" || len(workload.Notes) != 1 {
		t.Error(diff, workload.Notes)
	}
	summary := schedule.Summarize(workload)
	if got := fmt.Sprintf("%v %v %.3f %.3f", summary.MeanWait, summary.LongestWait, summary.Slowdown, summary.Allocation); got != "47s 2m22s 1.514 0.799" {
		t.Error(got)
	}
}
