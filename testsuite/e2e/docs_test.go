package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func pages() []string {
	return slices.Concat(must(filepath.Glob("../../*.md")), must(filepath.Glob("../../docs/*.md")), must(filepath.Glob("../../docs/*/*.md")))
}

func examplesIn(page, language string) (blocks []string) {
	for _, found := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
		blocks = append(blocks, found[1])
	}
	return blocks
}

var (
	ownCommand = regexp.MustCompile(`^(sudo |\w+=\$\()?(tessel|qsub|curl) `)
	// needsMore matches what needs a port, a server, another machine or a history. Its command and flags are checked, and other tests run it.
	needsMore = regexp.MustCompile(`tessel (up --listen|forward|token|join|store move|declare-dead|doctor|replay --history)`)
)

// examplePrelude stands in for a reader's own programs and files.
const examplePrelude = `sudo() { "$@"; }
export HOME=$PWD PATH=$PWD/bin:$PATH
mkdir bin
for name in python torchrun; do ln -s /bin/true bin/$name; done
printf '#!/bin/sh\ntest "$2" != 1\n' | install /dev/stdin bin/render
for name in train.sh encode.sh job.sh job.pbs job.sbatch; do echo '#!/bin/sh' >$name; done
printf 'name,gpus,model,cpus,mem\nn,2,T4,,\n' >nodes.csv
printf 'id,submit,runtime,gpus\n1,0,10,1\n' >jobs.csv
echo '1 0 0 10 1 -1 -1 1 20 -1 1 1 1 1 1 1 -1 -1' | gzip >log.swf.gz
: >new.toml
echo true | tee commands.txt >videos.txt
echo '*' >.gitignore && git init -q && git add -f train.sh
`

// patientReader lets all jobs end before each command, so that what a command finds does not hang on timing.
const patientReader = `tessel() { command tessel wait --mine >/dev/null 2>&1 || true; command tessel "$@"; }
`

func TestExamplesInTheDocsRun(t *testing.T) {
	t.Parallel()
	for _, page := range pages() {
		var script string
		for line := range strings.Lines(strings.Join(examplesIn(page, "sh"), "")) {
			line, _, _ = strings.Cut(strings.TrimSuffix(line, "\n"), " # ")
			if needsMore.MatchString(line) {
				script += line + " --help >/dev/null\n"
			} else if ownCommand.MatchString(line) {
				script += line + "\n"
			}
		}
		if script == "" {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			c := prepare(t, "n1=8xA100-80", "n2=8xA100-80")
			c.configure("[[queue]]\nname = 'devel'\n[[license]]\nname = 'redshift'\ncount = 4\n[[account]]\nname = 'vision'\n")
			c.start()
			// The examples name jobs up to 14. Only those about the order need them to wait.
			flags, shell, reader := "", "true", patientReader
			if strings.Contains(script, "tessel move") {
				flags, shell, reader = "-N 2 -g 8 -t 1h", gate("end"), ""
			}
			for range 14 {
				c.submit(flags, shell)
			}
			if ran := finish(c.program("bash", "-ec", examplePrelude+reader+"set -x\n"+script)); ran.status != 0 {
				t.Error(ran.stderr)
			}
		})
	}
}

func TestConfigurationsInTheDocsLoad(t *testing.T) {
	c, count := prepare(t), 0
	for _, page := range pages() {
		for _, text := range examplesIn(page, "toml") {
			c.write("example.toml", text)
			c.ok("config", "check", "example.toml")
			count++
		}
	}
	if count == 0 {
		t.Error("no example was found")
	}
}

// punctuation is left out of the anchor of a heading.
var punctuation = regexp.MustCompile("[.'`]")

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			text, _ := os.ReadFile(target)
			heading := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(regexp.QuoteMeta(link[2]), "-", `\W+`) + `$`)
			text = punctuation.ReplaceAll(text, nil)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.Match(text) {
				t.Errorf("%s: %s", page, link[0])
			}
		}
	}
}
