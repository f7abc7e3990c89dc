package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/mail"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/testsuite/ports"
)

const monitoringFiles = "../../configs/monitoring"

func needMonitoring(t *testing.T) {
	if os.Getenv("TESSEL_TEST_MONITORING") == "" {
		t.Skip("it needs Prometheus and a mail server; run `make test-monitoring`")
	}
}

// fetch gives "" for a page that cannot be had.
func fetch(address string) string {
	response, err := http.Get(address) //nolint:gosec // It is a test's own server.
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

type prometheusServer struct{ address string }

// startPrometheus scrapes a controller and evaluates the shipped rules several times a second.
func (c *cluster) startPrometheus(target string) prometheusServer {
	c.write("prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: tessel, static_configs: [{targets: [%q]}]}]
`, must(filepath.Abs(filepath.Join(monitoringFiles, "alerts.yml"))), target))
	p := prometheusServer{fmt.Sprint("127.0.0.1:", ports.Free())}
	c.lifetime = 6 * patience
	c.background("exec prometheus --config.file prometheus.yml --storage.tsdb.path data --web.listen-address " + p.address)
	return p
}

// answers reports whether a query has any result.
func (p prometheusServer) answers(query string) bool {
	var answer struct {
		Data struct{ Result []json.RawMessage }
	}
	return json.Unmarshal([]byte(fetch("http://"+p.address+"/api/v1/query?query="+url.QueryEscape(query))), &answer) == nil && len(answer.Data.Result) > 0
}

func TestMonitoringPrometheusAnswersTheDashboardAndRaisesAlerts(t *testing.T) {
	needMonitoring(t)
	c, target := prepare(t, "a=3xT4", "b=1xT4"), fmt.Sprint("127.0.0.1:", ports.Free())
	c.configure(fmt.Sprintf("[metrics]\nlisten = %q\n[[account]]\nname = 'lab'\nbudget = '1s'\n[[license]]\nname = 'nuke'\ncount = 1\n", target))
	c.start()
	p := c.startPrometheus(target)
	c.reach(c.submit("-g 1 --on a --account lab --license nuke", "exec tessel sim burn --for 1h"), "running")
	c.submit("-g 3", "true")
	c.run("wait", c.submit("", "exit 3"))

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(monitoringFiles, "dashboard.json"))), &dashboard))
	queries, variables := 0, strings.NewReplacer("$node", ".*", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			until(t, "Prometheus answers "+target.Expr, func() bool { return p.answers(variables.Replace(target.Expr)) })
			queries++
		}
	}
	if queries == 0 {
		t.Fatal("the dashboard has no queries")
	}
	raised := func(alert, labels string) bool {
		return p.answers(fmt.Sprintf("ALERTS{alertname=%q,%s}", alert, labels))
	}
	until(t, "the budget's alert fires", func() bool { return raised("TesselBudgetLow", `account="lab",alertstate="firing"`) })
	equal(t, raised("TesselGPUDown", "") || raised("TesselNodeDown", ""), false)
	// A scrape that takes longer than its interval fails, and makes this alert due until the next.
	until(t, "the controller's alert is not due", func() bool {
		return p.answers(`up == 1 unless on () ALERTS{alertname="TesselControllerDown"}`)
	})

	c.ok("sim", "fault", "a:2", "xid=79")
	until(t, "the card's alert fires", func() bool { return raised("TesselGPUDown", `node="a",alertstate="firing"`) })
	c.crash("shim-b")
	until(t, "the node's alert is due", func() bool { return raised("TesselNodeDown", `node="b"`) })
	c.ok("reserve", "add", "--on", "b", "--until-resumed")
	until(t, "maintenance quiets it", func() bool { return !raised("TesselNodeDown", `node="b"`) })
	c.ok("down", "--controller")
	until(t, "the controller's alert is due", func() bool { return raised("TesselControllerDown", "") })
	if rules := fetch("http://" + p.address + "/api/v1/rules"); strings.Count(rules, `"health":"ok"`) != strings.Count(rules, `"type":"alerting"`) {
		t.Errorf("a rule cannot be evaluated: %s", rules)
	}
	c.up()
}

// letters gives what the mail server has received.
func (c *cluster) letters() (all []*mail.Message) {
	for _, path := range must(filepath.Glob(filepath.Join(c.work, "maildir", "new", "*"))) {
		all = append(all, must(mail.ReadMessage(strings.NewReader(string(must(os.ReadFile(path)))))))
	}
	return all
}

func (c *cluster) awaitLetter(to, subject string) (letter *mail.Message) {
	c.t.Helper()
	until(c.t, fmt.Sprintf("%s has mail about %q", to, subject), func() bool {
		all := c.letters()
		i := slices.IndexFunc(all, func(m *mail.Message) bool {
			return m.Header.Get("X-RcptTo") == to && strings.Contains(m.Header.Get("Subject"), subject)
		})
		if i >= 0 {
			letter = all[i]
		}
		return i >= 0
	})
	return letter
}

func TestMonitoringMailReachesOwnersAndOperatorsAfterAnOutage(t *testing.T) {
	needMonitoring(t)
	needRoot(t)
	c, server := prepare(t, "n=2xT4").withCommandsOf("--slurm"), fmt.Sprint("127.0.0.1:", ports.Free())
	c.configure(fmt.Sprintf("[notify]\nsmtp = 'smtp://%s'\nfrom = 'tessel@example.org'\ndomain = 'example.org'\noperators = ['admins@example.org']\n", server))
	c.start()
	// The mail server is not there yet, and the controller dies with the message unsent.
	c.run("wait", strings.TrimSpace(c.ok("submit", "--notify", "fail", "--name", "x=?utf-8?q?=0ABcc:_evil?=", "--", "false")))
	c.crash("controller")
	c.background("exec /usr/bin/python3 -m aiosmtpd -n -l " + server + " -c aiosmtpd.handlers.Mailbox maildir")
	c.up()
	letter := c.awaitLetter("root@example.org", "failed")
	equal(t, letter.Header.Get("Bcc"), "")
	equal(t, strings.Contains(letter.Header.Get("Subject"), "=?"), false)

	c.shell("sbatch --wait -J sweep --array 1-4 --mail-type END --mail-user ann@example.org --wrap true")
	c.awaitLetter("ann@example.org", `"sweep" of root succeeded`)
	said := finish(c.program("sh", "-c", "sbatch -J abroad --mail-type END --mail-user ann@elsewhere.example --wrap true")).said()
	contains(t, said, "only to addresses at example.org")
	c.awaitLetter("root@example.org", "abroad")
	c.ok("sim", "fault", "n:1", "xid=79")
	c.awaitLetter("admins@example.org", "GPU n:1 (T4) is down")
	equal(t, len(c.letters()), 4)
}
