package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"sharder/test/e2e/harness"
)

const (
	alertsFile    = "deploy/components/alerts/alerts.yaml"
	dashboardFile = "deploy/components/dashboard/sharder.json"
)

func read(t *testing.T, file string) string {
	content, err := os.ReadFile(harness.RepoPath(file))
	harness.Must(t, err)
	return string(content)
}

// checkMonitoringUsesOnly fails if an alert or a panel needs a metric that a scrape lacks.
func checkMonitoringUsesOnly(t *testing.T, scrape string) {
	for _, file := range []string{alertsFile, dashboardFile} {
		for _, name := range regexp.MustCompile(`controller_sharding_\w+`).FindAllString(read(t, file), -1) {
			if !regexp.MustCompile(`(?m)^` + name + `[{ ]`).MatchString(scrape) {
				t.Errorf("%s uses %s, which the sharder does not export", file, name)
			}
		}
	}
}

func TestEveryAlertHasATestAndAFix(t *testing.T) {
	t.Parallel()
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, alertsFile), -1)
	if len(alerts) == 0 {
		t.Fatal("found no alert")
	}
	for _, alert := range alerts {
		if !strings.Contains(read(t, "docs/operations.md"), "### "+alert[1]+"\n") {
			t.Errorf("docs/operations.md has no section on %s", alert[1])
		}
		if !strings.Contains(read(t, "test/deploy/alerts_test.yaml"), "alertname: "+alert[1]+"\n") {
			t.Errorf("test/deploy/alerts_test.yaml does not test %s", alert[1])
		}
	}
}

type panel struct {
	Title   string
	Targets []struct{ Expr string }
}

func panels(t *testing.T) []panel {
	var dashboard struct{ Panels []panel }
	harness.Must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	return dashboard.Panels
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	var rules []map[string]string
	for _, panel := range panels(t) {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "panel", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("found no query")
	}
	file, err := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	harness.Must(t, err)
	harness.Output(t, exec.Command(harness.Tool(t, "promtool"), "check", "rules", "--lint=none", harness.WriteFile(t, "rules.yaml", file)))
}
