package configs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func load(t *testing.T, text string) (configs.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return configs.Load(path)
}

func TestTheExampleHoldsTheDefaults(t *testing.T) {
	config, err := configs.Load("tessel.toml")
	if diff := cmp.Diff(configs.Default(), config, cmpopts.EquateEmpty()); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestFileFromWindowsLoads(t *testing.T) {
	config, err := load(t, "\ufeff[scheduler]\r\norder = \"fifo\"\r\nkeep_cpus_per_gpu = 1.5\r\nkeep_mem_per_gpu = \"0G\"\r\nmax_hold = \"1d\"")
	want := policy.Default()
	want.Order, want.KeepCPUsPerGPU, want.KeepMemoryPerGPU = policy.FIFO, new(inventory.MilliCPU(1500)), new(inventory.Bytes(0))
	want.MaxHold = new(policy.Duration(24 * time.Hour))
	if diff := cmp.Diff(want, config.Scheduler); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestErrorsGiveFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"\n[scheduler]\n# order\nordr = 'fifo'":                          `c.toml:4: unknown key "scheduler.ordr"; the nearest known key is "scheduler.order"`,
		"\n\n[schedular]\norder = 'fifo'":                                `c.toml:3: unknown key "schedular"; the nearest known key is "scheduler"`,
		"\nscheduler.ordr = 'fifo'":                                      `c.toml:2: unknown key`,
		"\nreservations = 1":                                             `c.toml:2: unknown key "reservations"; "reservations" belongs under [scheduler]`,
		"[scheduler]\noperators = 'x'":                                   "c.toml:2: unknown key \"scheduler.operators\"; \"operators\" belongs at the top",
		"[scheduler]\norder = 'lifo'":                                    `c.toml:2: scheduler.order: "lifo" is not an order`,
		"[scheduler]\nreservations = -1":                                 "c.toml:2: scheduler.reservations: -1 is not a whole number",
		"[scheduler]\nkeep_mem_per_gpu = 16":                             "c.toml:2: scheduler.keep_mem_per_gpu: \"16\" has no unit",
		"[scheduler]\nkeep_mem_per_gpu = 16G":                            `the value needs quotes: "16G"`,
		"[scheduler]\njob_lease = '3s'":                                  "c.toml:2: scheduler.job_lease: it must be at least 10s",
		"[scheduler]\nopen_backfill = 60":                                "c.toml:2: scheduler.open_backfill: \"60\" has no unit",
		"[scheduler]\norder = “fifo”":                                    "c.toml:2: scheduler.order: it has curly quotes",
		"[[node]]\nname='a'\nmig='on'\n[[node]]\nname='b'\nmig='static'": `c.toml:3: node.mig: "on" is not a MIG mode`,
		"[[node]]\nname='a'\n[[node]]\nmig='static'":                     "c.toml:3: node: the table has no name",
		"[[node]]\nname='a'\nshard_per_gpu=1":                            `c.toml:3: unknown key "node.shard_per_gpu"; the nearest known key is "node.shards_per_gpu"`,
		"[scheduler]\nshards_per_gpu=29":                                 "the next count down that works is 28",
		"\noperators = 5":                                                "c.toml:2: operators: the value needs quotes",
		"[scheduler]\norder='fifo'\norder='fifo'":                        "c.toml:3:",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestErrorsInTheSitesTablesGiveTheirLineHoweverTheFileWasSaved(t *testing.T) {
	const queues = "[[queue]]\nname='a'\nmax_time='1h'\n\n[[queue]] # second\nname='b'\n"
	const rules = "[[rule]]\nwhen='true'\nreject='no'\n[[rule]]\n"
	const third = "\n[[queue]]\nname='c'\nmax_time='2h'\npreempts=['a']\n"
	for text, want := range map[string]string{
		queues + "max_time='soon'" + third:                         `7: queue.max_time: "soon"`,
		queues + "max_tim='1h'" + third:                            `7: unknown key "queue.max_tim"; the nearest known key is "queue.max_time"`,
		queues + "default_time='2h'\nmax_time='1h'" + third:        "7: queue.default_time: 2h is more than",
		queues + "preempts=['z']" + third:                          `7: queue.preempts: there is no queue named "z"`,
		queues + "preempts=['b']" + third:                          "7: queue.preempts: ",
		queues + "preempts='a'" + third:                            "7: queue.preempts: it takes a list",
		queues + "preemptible='later'" + third:                     `7: queue.preemptible: "later"`,
		queues + "accounts=['z']" + third:                          `7: queue.accounts: there is no account named "z"`,
		queues + "nodes=['n[']" + third:                            `7: queue.nodes: "n[" is not a pattern`,
		queues + "max_waiting=0" + third:                           "7: queue.max_waiting: 0 is not",
		queues + "[[queue]]\nname='a'":                             `8: queue.name: an earlier table is also named "a"`,
		queues + "[[queue]]\npriority=1" + third:                   "7: queue: the table has no name",
		"\n[queue]\nname='a'":                                      "2: queue: write its heading as [[queue]]",
		"\n[[limits]]\ngpus_per_user=1":                            "2: limits: write its heading as [limits]",
		rules + "when='job.gpu > 1'\nreject='no'":                  "5: rule.when: a job has no field gpu",
		rules + "when='job.gpus'\nreject='no'":                     "5: rule.when: expected bool",
		rules + "when='job.gpus > \"1\"'\nreject='no'":             "5: rule.when: invalid operation",
		rules + "when='true'":                                      "4: rule: a rule needs either set or reject",
		rules + "reject='no'":                                      "4: rule: the table has no condition",
		rules + "when='true'\nset={queue='z'}":                     `6: rule.set: there is no queue named "z"`,
		rules + "when='true'\nqueue='a'":                           `6: unknown key "rule.queue"; "queue" belongs in set = { ... }`,
		"[[user]]\nname='a'\nshare=1\n[[user]]\nname='b'\nshare=0": "6: user.share: 0 is not a share",
		"[[account]]\nname='a'\n[[account]]\nname='a'":             "4: account.name: an earlier table",
		"[scheduler]\nreservations='2'":                            `2: scheduler.reservations: "2" has quotes`,
		"[limits]\ngpus_per_user=-1":                               "2: limits.gpus_per_user: -1 is not",
		"[priority]\nsize=1\nage=-1":                               "3: priority.age: it cannot be negative",
		"\npriority.age=-1\npriority.size=1":                       "2: priority.age: it cannot be negative",
		"[hooks]\nprolog='check.sh'":                               `2: hooks.prolog: "check.sh" is not an absolute path`,
		"[hooks]\nnotify='/bin/tell --quiet'":                      "2: hooks.notify: no shell reads",
		"[hooks]\nnotify_on=['ended','done']":                      `2: hooks.notify_on: "done" is not an event`,
	} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			if _, err := load(t, saved); err == nil || !strings.Contains(err.Error(), "c.toml:"+want) {
				t.Errorf("%q:\n got %v\nwant %s", saved, err, want)
			}
		}
	}
}

func TestQueueThatRulesSetAndTestNeedsNoTable(t *testing.T) {
	const rules = "[[rule]]\nwhen = 'job.gpus > 0'\nset = { queue = 'old' }\n[[rule]]\nreject = 'no'\nwhen = "
	config, err := load(t, rules+`'job.queue == "old" && job.nodes in [2, 3]'`)
	if err != nil || len(config.Scheduler.Queues) != 1 || config.Scheduler.Queues[0].Name != "old" {
		t.Errorf("got %+v, %v", config.Scheduler.Queues, err)
	}
	if _, err := load(t, rules+`'job.queue == "odl"'`); err == nil {
		t.Error("a queue that is named once was taken")
	}
}

func TestKeyOrTableInTheWrongPlaceIsToldWhereItBelongs(t *testing.T) {
	for text, want := range map[string]string{
		"[[queue]]\nname='a'\naccount='x'":        `"account" belongs under [[user]]`,
		"[[user]]\nname='a'\nqueue='x'":           `"queue" belongs in set = { ... }, under [[rule]]`,
		"[[user]]\nname='a'\nlicense='x'":         "there is a table [[license]], but it is no key of [[user]]",
		"[scheduler]\ncount=4":                    `"count" belongs under [[license]]`,
		"budget='5h'":                             `"budget" belongs under [[user]], or under [[account]]`,
		"[scheduler.limits]\ngpus_per_user=1":     "it is a table of its own, with the heading [limits]",
		"[[account]]\nname='a'\n[[account.user]]": "it is a table of its own, with the heading [[user]]",
		"[prices.T4]\nhour=1":                     "prices.T4: it takes a value, and not a table; write it as T4 = VALUE, under [prices]",
		"[operators]\ngroup='x'":                  "write it as operators = VALUE, at the top of the file",
		"[[user]]\nname='a'\n[user.budget]\nx=1":  "write it as budget = VALUE, under [[user]]",
		"[limits]\ngpus_per_user.A100=2":          "write it as gpus_per_user = VALUE, under [limits]",
		"[limits]\ngpus_per_user_by_model=2":      "write it as gpus_per_user_by_model = { KEY = VALUE }",
		"[[weights]]\nT4=1":                       "write its heading as [weights]",
		"notify='https://chat.example.org'":       "write its heading as [notify]",
		"account='lab'":                           "write its heading as [[account]]",
		"[notify.operators]\na=1":                 "it takes a list",
		"[limits]\ngpus_per_user=[1]":             "it takes one value, and not a list",
		"[prices]\nH100=2\nh100=1":                "it is the same model as H100",
		"[metrics]\nlisten=':99999'":              "is not a port",
		"operators=1":                             "the value needs quotes",
		"allow_root='yes'":                        "write true or false",
		"user=['ann']":                            "write its heading as [[user]]",
	} {
		_, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || regexp.MustCompile(`map\[|interface|destination|policy\.`).MatchString(err.Error()) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
