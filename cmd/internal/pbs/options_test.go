package pbs

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
)

func TestPBSOptionsAreReadAsGetoptReadsThem(t *testing.T) {
	qstat := &cli.App{Name: "qstat"}
	for line, want := range map[string]struct {
		given    options
		operands string
	}{
		"-fx 1 2":        {options{'f': "", 'x': ""}, "1 2"},
		"1 -fu ann 2":    {options{'f': "", 'u': "ann"}, "1 2"},
		"-fuann - -Fdsv": {options{'f': "", 'u': "ann", 'F': "dsv"}, "-"},
		"-u ann -u=bob":  {options{'u': "=bob"}, ""},
		"-u -- -1 -- -f": {options{'u': "--", '1': ""}, "-f"},
	} {
		given, operands, err := parseOptions(qstat, strings.Fields(line))
		if err != nil || !cmp.Equal(given, want.given) || strings.Join(operands, " ") != want.operands {
			t.Errorf("%s: got %q, %q and %v", line, given, operands, err)
		}
	}
	for line, want := range map[string]string{
		"-fZ":    "invalid option -- 'Z'; `qstat --help` lists the options",
		"-é":     "invalid option -- 'é'",
		"-:":     "invalid option -- ':'",
		"-f-":    "invalid option -- '-'",
		"--full": "invalid option -- '-'",
		"1 -fu":  "option requires an argument -- 'u'",
	} {
		if _, _, err := parseOptions(qstat, strings.Fields(line)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
