package dialect_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func TestWhichLinesCount(t *testing.T) {
	for text, want := range map[string]string{
		"#SBATCH -c 3": "cpus=3",
		"\ufeff#SBATCH -c 3\r\n#SBATCH -J fir\r\ntrue\r\n":          "name=fir cpus=3",
		"#!/bin/sh\n#SBATCH -J fir\r\n":                             "name=fir",
		"#SBATCH\u00a0–mem=3G\u2003—job-name “a b”\n":               "name=a b mem=3G",
		"\u200b#SBATCH –-array=1–4\t-c\u200b 2\n":                   "cpus=2 array=1-4",
		"#SBATCH -c 3 \\\n#SBATCH -J fir\n":                         "name=fir cpus=3",
		"#SBATCH -c 3\n #SBATCH -c 4\n##SBATCH -c 5\n# SBATCH -c 6": "cpus=3",
		"#SBATCH -c 3\ndate\n#SBATCH -c 4\n":                        "cpus=3",
		"#SBATCHED -c 3\n#SBATCH\n#$HOME/bin/old\n#$ make\n":        "",
		"#PBS -N fir\n#SBATCH -c 3\n":                               "name=fir",
		":\n  #PBS -N fir\n":                                        "name=fir",
		"#PBS -l ncpus=2,\\\n  mem=1gb \\\n#PBS -N fir\n":           "name=fir cpus=2 mem=1G",
		"#PBS -N fir # not C:\\\n#PBS -l ncpus=2\n":                 "name=fir cpus=2",
		"date\n#BSUB -n 2\n":                                        "cpus=2",
		"#$ -N fir\nqsub <<-'END'\n#$ -N elm\n\tEND\n#$ -t 1-2\n":   "name=fir array=1-2",
		"echo $((1<<bits))\n#$ -N fir\n":                            "name=fir",
		"#SBATCH -J caf\xe9 -p \xff\n":                              `name=caf\xe9 queue=\xff`,
	} {
		if got := describe(&mustRead(t, job.UnixText([]byte(text))).Request); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	checkIgnored(t, []byte("#SBATCH -c 1\n #SBATCH -c 2\n#PBS -N fir\ndate\n#SBATCH -c 3\n#TESSEL -c 4\n"), "2 -c 2", "3 -N fir", "5 -c 3", "6 -c 4")
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfe\n\x00#\x00P\x00B\x00S\x00":          "line 1: the file: it is in UTF-16",
		"\xfe\xff\x00#\x00P\x00B\x00S":                "line 1: the file: it is in UTF-16",
		"#!/bin/sh\r#PBS -l ncpus=2\rtrue\r":          "line 1: the file: its lines end in CR",
		"#!/bin/sh\rtrue":                             "line 1: the file: its lines end in CR",
		"cd data\rtrue\r":                             "line 1: the file: its lines end in CR",
		"{\\rtf1\\ansi\n#SBATCH -G 1\\\n}":            "line 1: the file: it is rich text",
		"```sh\n#SBATCH -G 1\n```\n":                  "line 1: ```sh: it is the fence",
		"\n#SBATCH\xa0--mem=3G\n":                     `line 2: \xa0--mem=3G`,
		"\n#$ \x96l gpu=1\n":                          `line 2: \x96l gpu=1`,
		"#SBATCH -J “fir\n":                           "a quote is not closed",
		strings.Repeat("#PBS -m n\n", 1001):           "line 1001",
		"#PBS -v " + strings.Repeat("A,\\\n", 20_000): "32K",
	} {
		if _, err := script.Read([]byte(text), dialect.All(), now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string][]string{
		`-a "b c"'d # e' f\ g # it's`: {"-a", "b cd # e", "f g"},
		`"" "a\"b\n" y#z`:             {"", `a"b\n`, "y"},
		"—job–name=a–b c–d \xe9":      {"-job-name=a–b", "c–d", "\xe9"},
	} {
		if got, err := (script.Directive{Text: text}).Words(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
}
