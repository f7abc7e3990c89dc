package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/testsuite/pinned"
	"github.com/tessel-scheduler/tessel/testsuite/ports"
)

// keyedByData are the objects whose keys are not part of their shape.
var keyedByData = regexp.MustCompile(`\.(unavailable|parameters|env|held_s_by_user)$`)

// measuredByChance are objects that are null unless a reading happened to fall within a short job.
var measuredByChance = regexp.MustCompile(`\.(advice|summary\.peak_host_memory_bytes)$`)

func addJSON(offer pinned.Offer, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		offer.Add(path, "object")
		if !keyedByData.MatchString(path) && !measuredByChance.MatchString(path) {
			for name, inner := range value {
				addJSON(offer, path+"."+name, inner)
			}
		}
	case []any:
		offer.Add(path, "list")
		for _, inner := range value {
			if _, isObject := inner.(map[string]any); isObject {
				addJSON(offer, path+"[]", inner)
			}
		}
	case float64:
		offer.Add(path, "number")
	case nil:
		offer.Add(path, "")
	default:
		offer.Add(path, fmt.Sprintf("%T", value))
	}
}

// answers gives what a command prints with --json: one value, or one for each line.
func (c *cluster) answers(command, rest string) (values []any) {
	c.t.Helper()
	result := c.run(slices.Concat(words(command), words("--json"), words(rest))...)
	for decoder := json.NewDecoder(strings.NewReader(result.stdout)); decoder.More(); {
		var value any
		check(c.t, decoder.Decode(&value))
		values = append(values, value)
	}
	if len(values) == 0 {
		c.t.Fatalf("%s %s: %+v", command, rest, result)
	}
	return values
}

func TestJSONOnlyGrows(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=2xT4", "m=1xH100,mig=dynamic", "x=1xT4")
	c.configure("[prices]\n'*' = 1\n[[account]]\nname = 'lab'\nbudget = '99h'\nmax_jobs = 99\n[[rule]]\nwhen = 'true'\nset = { account = 'lab' }\n" +
		"[[license]]\nname = 'nuke'\ncount = 1\n")
	c.flags = append(c.flags, "--listen", "127.0.0.1:0")
	c.start()
	c.write("job.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1 --mail-type=END\n")
	c.write("nodes.csv", "name,gpus,model,cpus,mem\nn,2,T4,,\n")
	c.write("jobs.csv", "id,submit,runtime,gpus\n1,0,10,1\n2,0,10,9\n")
	c.ok("drain", "x")
	c.ok("sim", "fault", "x:0", "xid=31")
	c.ok("wait", c.submit("-g 0.5 --on n", "tessel exec -- echo out"), c.submit("--array 1-2 --on n", "true"))
	c.reach(c.submit("--mig 1g.10gb", gate("end")), "running")
	measured := c.startBurning("-g 1 -t 1h --on n --license nuke", 50)
	c.reach(c.submit("-g 1 -t 9h --on n --preemptible", gate("end")), "running")
	wide, narrow := c.submit("-g 2 -t 1h --on n", "true"), c.submit("-g 1 -t 5h --on n", "true")
	c.submit("--array 1-2 --after "+wide, "true")
	c.background("CUDA_VISIBLE_DEVICES=0 TESSEL_SIM_ROOT=$TESSEL_DIR/sim/x exec tessel sim burn --for 1h")
	until(t, "all is in place", func() bool {
		return !c.show(narrow).ExpectedStart.IsZero() && strings.Contains(c.ok("nodes", "--json"), `"desktop"`) &&
			strings.Contains(c.ok("show", "--json", measured), `"now": {`)
	})
	c.shell("git init -q && git add job.sh && git -c user.name=a -c user.email=a@example.org commit -qm first && echo '*' >.gitignore")
	failed, roomy := c.submit("--on m --snapshot --stall 1h --grid a=1", "no-such-program"), c.submit("--on m --mem 2G -t 9h", "true")
	c.run("wait", failed, roomy)
	offer := pinned.Offer{}
	for _, call := range []string{
		"show: 1", "show: 2", "show: 3", "show: 8", "queue: --all", "wait: 1 2", "status: 1", "logs: 1", "events:", "nodes:", "why: " + narrow, "why: " + wide,
		"show: " + measured, "show: " + failed, "show: " + failed + "_1", "show: " + roomy, "show --script: 1", "show --env: 1",
		"limits:", "licenses:", "parse: --license nuke -g 2,1 --notify end job.sh", "submit: --hold true", "submit: --dry-run -g 2 -t 5h --on n true", "parse: job.sh", "priority: " + wide, "priority: --dry-run --adjust -99999 " + wide,
		"move: --dry-run --top " + narrow, "policy set: age=4000", "policy:", "policy unset: age", "changes:", "undo:", "shares:",
		"reserve add: --on m --account lab --from +3000d --for 1h", "reserve list:", "report: --by model", "report: --by user,day", "report: --waste",
		"replay: --nodes nodes.csv --jobs jobs.csv", "doctor:", "selftest: x", "config path:", "config check: ../tessel.toml", "config show:", "version:", "token:",
	} {
		command, rest, _ := strings.Cut(call, ":")
		for _, value := range c.answers(command, rest) {
			addJSON(offer, command+":", value)
		}
	}
	pinned.Check(t, "json", offer)
}

func TestVariablesMetricsAndViewsOnlyGrow(t *testing.T) {
	c := prepare(t, "n=2xT4")
	address := fmt.Sprint("127.0.0.1:", ports.Free())
	c.configure(fmt.Sprintf("[metrics]\nlisten = %q\n[[user]]\nname = 'root'\nbudget = '99h'\n[[license]]\nname = 'nuke'\ncount = 1\n", address))
	c.start()
	c.submit("-g 1", "exec tessel sim burn --for 1h")
	offer := pinned.Offer{}
	for dialect, line := range map[string]string{
		"tessel": "#TESSEL -g 1 --array 1 -t 1h", "pbs": "#PBS -l ngpus=1 -J 1-2 -j oe", "slurm": "#SBATCH --gres=gpu:1 -a 1 -t 60", "lsf": "#BSUB -gpu num=1 -J a[1]", "sge": "#$ -l gpu=1 -t 1",
	} {
		c.write("job.sh", "#!/bin/sh\n"+line+"\nenv >>"+filepath.Join(c.work, dialect)+"\n")
		c.ok("wait", strings.TrimSpace(c.ok("submit", "-o", "/dev/null", "-e", "/dev/null", "job.sh")))
		for _, found := range regexp.MustCompile(`(?m)^((?:TESSEL|CUDA|PET|MASTER|NODE|PYTHON|PBS|NCPUS|SLURM|LSB|LS|SGE|JOB|NSLOTS|TMPDIR)\w*)=`).FindAllStringSubmatch(c.read(dialect), -1) {
			if name := found[1]; !slices.Contains(words("TESSEL_ATTEMPT_MARK TESSEL_SIM_ROOT TESSEL_TORCH_DEFAULTS"), name) {
				offer.Add("variable "+dialect+" "+name, "")
			}
		}
	}

	var page string
	until(t, "the GPUs have been read", func() bool {
		page = fetch(fmt.Sprintf("http://%s/metrics", address))
		return !slices.ContainsFunc(words("utilization_ratio memory_used_bytes power_watts temperature_celsius"), func(name string) bool { return !strings.Contains(page, "tessel_gpu_"+name+"{") })
	})
	for _, found := range regexp.MustCompile(`(?m)^(tessel_\w+)(\{.*\})? `).FindAllStringSubmatch(page, -1) {
		offer.Add("metric "+found[1], regexp.MustCompile(`="[^"]*"`).ReplaceAllString(found[2], ""))
	}

	c.ok("backup", "copy.db")
	db := must(sql.Open("sqlite", filepath.Join(c.work, "copy.db")))
	defer db.Close()
	columns := must(db.Query("SELECT view.name, col.name, col.cid FROM sqlite_schema AS view, pragma_table_info(view.name) AS col WHERE view.type = 'view'"))
	defer columns.Close()
	for columns.Next() {
		var view, column, position string
		check(t, columns.Scan(&view, &column, &position))
		offer.Add("view "+view+"."+column, position)
	}
	check(t, columns.Err())
	pinned.Check(t, "names", offer)
}
