package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// The transcript is one shell's commands, each after "$ ", with what Debian's Slurm printed for them.
const transcriptPath = "testdata/slurm/transcript.txt"

const transcriptSettings = `SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
PriorityType=priority/multifactor
PriorityWeightAge=1000
EnforcePartLimits=ALL
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=ALL MaxTime=2:00:00
`

type exchange struct{ command, output string }

func readTranscript() (exchanges []exchange) {
	for _, text := range strings.Split("\n"+string(must(os.ReadFile(transcriptPath))), "\n$ ")[1:] {
		command, output, _ := strings.Cut(text, "\n")
		exchanges = append(exchanges, exchange{command, strings.TrimSuffix(output, "\n")})
	}
	return exchanges
}

// playTranscript gives what each command prints on this cluster, with the times and the folder masked.
func (c *cluster) playTranscript(exchanges []exchange) (played []exchange) {
	const mark = "\x1e"
	// By default sacct lists the jobs since midnight, so the shell is in a zone where it is about noon.
	script := fmt.Sprintf("export TZ=NOON%+d; mkdir transcript; cd transcript\n", time.Now().UTC().Hour()-12)
	for _, e := range exchanges {
		script += "printf " + mark + "; " + e.command + "\n"
	}
	c.lifetime = max(c.lifetime, 10*time.Minute)
	result := finish(c.program("bash", "-c", script))
	printed := strings.ReplaceAll(result.stdout, filepath.Join(c.work, "transcript"), "/FOLDER")
	printed = regexp.MustCompile(`20[2-8]\d-\d\d-\d\dT\d\d:\d\d:\d\d`).ReplaceAllString(printed, "YYYY-MM-DDThh:mm:ss")
	outputs := strings.Split(printed, mark)[1:]
	if len(outputs) != len(exchanges) {
		c.t.Fatalf("only %d of %d commands ran: %s", len(outputs), len(exchanges), result.stderr)
	}
	for i, output := range outputs {
		played = append(played, exchange{exchanges[i].command, strings.TrimSuffix(output, "\n")})
	}
	return played
}

func (c *cluster) matchesTranscript() {
	want := readTranscript()
	for i, got := range c.playTranscript(want) {
		if got != want[i] {
			c.t.Errorf("$ %s\n%s\n--- but the transcript has:\n%s", got.command, got.output, want[i].output)
		}
	}
}

func TestSlurmTranscript(t *testing.T) {
	needRoot(t) // The transcript has root's name.
	c := prepare(t, "localhost=8xT4,cpus=64,mem=512G").withCommandsOf("--slurm")
	c.configure("[[queue]]\nname = 'main'\n[[queue]]\nname = 'short'\nmax_time = '2h'\n[[rule]]\nwhen = 'job.queue == \"\"'\nset = { queue = 'main' }\n")
	c.start()
	c.matchesTranscript()
}

// `make test-slurm` runs this. With TESSEL_TEST_SLURM=record it writes Slurm's answers into the transcript.
func TestRealSlurmPrintsTheTranscript(t *testing.T) {
	mode := os.Getenv("TESSEL_TEST_SLURM")
	if mode == "" {
		skip(t, "needs Debian's Slurm; run make test-slurm")
	}
	s := startRealSlurm(t, transcriptSettings, true)
	if mode != "record" {
		s.matchesTranscript()
		return
	}
	var text strings.Builder
	for _, e := range s.playTranscript(readTranscript()) {
		text.WriteString(strings.TrimSuffix("$ "+e.command+"\n"+e.output, "\n") + "\n")
	}
	check(t, os.WriteFile(transcriptPath, []byte(text.String()), 0o644))
}
