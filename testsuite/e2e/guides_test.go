package e2e

import (
	"io"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// guide says what a page in docs/guides needs, beyond what it tells its reader to type.
type guide struct {
	nodes []string
	// standIns are shell scripts by name, for the reader's own programs and for what would change the machine.
	standIns map[string]string
	// before is shell text that makes the situation in which the page begins.
	before string
	// after checks what the page's commands do not print.
	after func(c *cluster, lastOutput string)
}

var guides = map[string]guide{
	"first-job.md": {},
	"training.md":  {nodes: []string{"n1=4xA100-80"}},
	"sweep.md":     {nodes: []string{"n1=4xA100-80"}},
	"notebook.md": {
		nodes:    []string{"n1=4xA100-80"},
		standIns: map[string]string{"jupyter": `echo "http://localhost:$4/lab?token=5d2c"; exec python3 -m http.server --bind 127.0.0.1 "$4"`},
		after:    checkForwardedPage,
	},
	"lab.md": {nodes: []string{"n1=8xA100-80", "n2=8xA100-80"}, standIns: map[string]string{"python": gate("never")}},
	"render-farm.md": {
		nodes:    []string{"n1=8xRTX4090"},
		standIns: map[string]string{"render": `case $1 in poster*) ` + gate("never") + `;; *) sleep 1;; esac`},
	},
	"from-slurm.md": {
		nodes: []string{"gpu1=4xA100-80", "gpu2=4xA100-80"},
		standIns: map[string]string{"slurms-sacct": `echo 'JobID|User|Account|Partition|Submit|Eligible|Start|End|Timelimit|ReqTRES|AllocTRES|JobName'
			for id in 1 2 3; do
				echo "$id|alice|lab|gpu|2026-11-02T09:00:00|2026-11-02T09:00:00|2026-11-02T1$id:00:00|2026-11-02T1$id:50:00|04:00:00|cpu=4,gres/gpu=4,node=1|cpu=4,gres/gpu=4,node=1|train"
			done`},
		before: `printf '%s\n' GresTypes=gpu 'NodeName=gpu[1-2] CPUs=32 RealMemory=256000 Gres=gpu:a100:4' \
			'PartitionName=gpu Nodes=ALL Default=YES MaxTime=2-00:00:00' Prolog=/etc/slurm/prolog.sh >slurm.conf`,
	},
	"driver-upgrade.md": {
		nodes: []string{"n1=4xA100-80", "n2=4xA100-80"},
		standIns: map[string]string{
			"apt":    "tessel sim fault n1 driver-mismatch",
			"reboot": "tessel sim fault n1 clear && tessel sim reboot n1",
		},
	},
	"replace-gpu.md": {
		nodes:  []string{"n1=4xA100-80"},
		before: "tessel sim fault n1:2 remap-failed",
		standIns: map[string]string{
			"nvidia-smi": "true",
			// A new card is one with another UUID in the same slot.
			"poweroff": `old=$(tessel nodes --wide | awk '$1 == "n1:2" { print $NF }')
				grep -rl --devices=skip "$old" "$TESSEL_DIR/sim" | xargs sed -i "s/$old/GPU-00000000-0000-4000-8000-000000000000/"
				tessel sim fault n1:2 clear && tessel sim reboot n1`,
		},
	},
	"billing.md": {
		nodes:  []string{"n1=4xA100-80", "n2=4xT4"},
		before: `tessel submit --wait -g 4 --model A100 --account vision -J train -- tessel sim burn --for 3s`,
	},
}

var (
	// A fenced block is a file if the line before it ends with "as `NAME`:".
	guideBlock = regexp.MustCompile("(?ms)(?:as\\s`([^`]+)`:\n\n)?^```(\\w+)\n(.*?)^```")
	// onlyReads matches the commands that a reader would repeat until they show what the page does.
	onlyReads = regexp.MustCompile(`^(tessel (queue|show|why|logs|nodes|report|limits|licenses)|squeue|sacct|cat|grep)\b`)
	number    = regexp.MustCompile(`\d[\w.:-]*`)
)

// TestGuides follows each guide. A toml block is added to the configuration, and each command of a console block
// must succeed and print what the page shows.
func TestGuides(t *testing.T) {
	t.Parallel()
	for _, page := range must(filepath.Glob("../../docs/guides/*.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			g, known := guides[filepath.Base(page)]
			if !known {
				t.Fatal("add this page to guides")
			}
			needRoot(t)
			c := startForGuide(t, g)
			text := strings.NewReplacer(
				"alice", must(user.Current()).Username, "/etc/slurm/", "", "/usr/bin/sacct", "slurms-sacct", "/usr/local/bin", "bin",
			).Replace(string(must(os.ReadFile(page))))
			lastOutput := ""
			for _, block := range guideBlock.FindAllStringSubmatch(text, -1) {
				switch file, language, content := block[1], block[2], block[3]; {
				case language == "toml":
					config := filepath.Join(c.dir, "tessel.toml")
					earlier, _ := os.ReadFile(config)
					check(t, os.WriteFile(config, append(earlier, content...), 0o644))
				case file != "":
					c.write(file, content)
				case language == "console":
					for _, step := range strings.Split("\n"+content, "\n$ ")[1:] {
						command, shown, _ := strings.Cut(step, "\n")
						lastOutput = c.typeIn(command, shown)
					}
				}
			}
			if g.after != nil {
				g.after(c, lastOutput)
			}
		})
	}
}

func startForGuide(t *testing.T, g guide) *cluster {
	c := prepare(t, g.nodes...)
	folder := filepath.Join(c.work, "bin")
	check(t, os.Mkdir(folder, 0o755))
	for _, scripts := range []map[string]string{{"sudo": `exec "$@"`, "python": `exec python3 "$@"`}, g.standIns} {
		for name, script := range scripts {
			// A file that a parallel test's child has inherited open for writing cannot be run.
			syscall.ForkLock.RLock()
			err := os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755)
			syscall.ForkLock.RUnlock()
			check(t, err)
		}
	}
	c.env[0] = strings.Replace(c.env[0], "PATH=", "PATH="+folder+":", 1)
	if len(g.nodes) == 0 { // The page starts Tessel itself.
		t.Cleanup(func() { c.run("down", "--cancel") })
		return c
	}
	c.start()
	c.shell(g.before)
	return c
}

// patternOf matches what a page shows. Numbers, spacing and wrapping may differ, lines may be left out, and "..." stands for any text.
func patternOf(shown string) *regexp.Regexp {
	pattern := "(?s)"
	for line := range strings.Lines(shown) {
		for i, word := range strings.Fields(line) {
			if i > 0 {
				pattern += `\s*`
			}
			word = strings.ReplaceAll(number.ReplaceAllString(word, "0"), "…", "...")
			pattern += strings.NewReplacer(`\.\.\.`, ".*", "0", number.String()).Replace(regexp.QuoteMeta(word))
		}
		pattern += ".*"
	}
	return regexp.MustCompile(pattern)
}

// typeIn runs one command of a guide, and gives what it printed. A command that is marked with "# exits with 1" must do so.
func (c *cluster) typeIn(command, shown string) string {
	c.t.Helper()
	wantedStatus := 0
	if strings.HasSuffix(command, "# exits with 1") {
		wantedStatus = 1
	}
	run, repeats := func() result { return finish(c.program("bash", "-c", "exec 2>&1; "+command)) }, onlyReads.MatchString(command)
	if strings.HasPrefix(command, "tessel forward") { // It runs until it is interrupted.
		c.background("exec " + command + " >forwarding")
		run, repeats = func() result { return result{stdout: c.read("forwarding")} }, true
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		ran := run()
		if ran.status == wantedStatus && patternOf(shown).MatchString(ran.stdout) {
			c.t.Logf("$ %s\n%s", command, ran.stdout)
			return ran.stdout
		}
		if !repeats || time.Now().After(deadline) {
			c.t.Fatalf("$ %s\nexited with %d, and printed:\n%s\nThe page shows:\n%s", command, ran.status, ran.stdout, shown)
		}
	}
}

func checkForwardedPage(c *cluster, address string) {
	until(c.t, "the job's server answers", func() bool {
		response, err := http.Get(strings.TrimSpace(address))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return strings.Contains(string(page), "Directory listing")
	})
}
