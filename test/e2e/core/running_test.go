package core

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

func runSharder(t *testing.T, args ...string) harness.Result {
	t.Helper()
	cmd := exec.Command(harness.Binary(t, "sharder"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return harness.RunCommand(t, cmd)
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	help := runSharder(t, "--help")
	harness.Must(t, harness.Equal(help.Code, 0))
	harness.Must(t, harness.Contains(help.Stdout, "--kubeconfig", "--config", "--leader-elect", "--health-probe-bind-address",
		"--metrics-bind-address", "--metrics-secure", "--admin-bind-address", "--workload-kubeconfig", "--workload-secrets"))

	if version := runSharder(t, "--version"); version.Code != 0 || !regexp.MustCompile(`\d+\.\d+\.\d+`).MatchString(version.Stdout) {
		t.Errorf("--version gave %+v", version)
	}
}

func TestBadInputGetsOneLineThatNamesTheCause(t *testing.T) {
	t.Parallel()
	file := func(name, content string) string { return harness.WriteFile(t, name, []byte(content)) }
	kubeconfig := func(context, cluster string) string {
		return file("cluster.yaml", "current-context: "+context+"\ncontexts: [{name: dev, context: {cluster: dev}}]\n"+
			"clusters: [{name: dev, cluster: {server: 'https://"+harness.FreeAddress(t)+"', "+cluster+"}}]")
	}
	good := "--kubeconfig=" + kubeconfig("dev", "")
	_, running := harness.Shared(t)

	for name, input := range map[string]struct{ args, want []string }{
		"an unknown flag":      {[]string{"--leader-elekt"}, []string{"--leader-elekt", "--leader-elect"}},
		"a bad boolean":        {[]string{good, "--metrics-secure=perhaps"}, []string{"--metrics-secure", "perhaps"}},
		"a bad address":        {[]string{good, "--metrics-bind-address", "127.0.0.1:99999"}, []string{"--metrics-bind-address", "99999"}},
		"a missing config":     {[]string{good, "--config", "/no/such/config.yaml"}, []string{"/no/such/config.yaml"}},
		"a misspelt field":     {[]string{good, "--config", file("c.yaml", configHeader+"controller: {sharder: {syncPeriode: 1m}}")}, []string{"c.yaml", "syncPeriode", "syncPeriod\""}},
		"a bad duration":       {[]string{good, "--config", file("c.yaml", configHeader+"gracefulShutDown: soon")}, []string{"c.yaml", "gracefulShutDown", "such as"}},
		"broken YAML":          {[]string{good, "--config", file("c.yaml", configHeader+"health: {")}, []string{"c.yaml"}},
		"no cluster at all":    {nil, []string{"--kubeconfig"}},
		"a missing kubeconfig": {[]string{"--kubeconfig=/no/such/kubeconfig"}, []string{"/no/such/kubeconfig"}},
		"an unknown context":   {[]string{"--kubeconfig", kubeconfig("prod", "")}, []string{"cluster.yaml", "prod"}},
		"a bad CA":             {[]string{"--kubeconfig", kubeconfig("dev", "certificate-authority-data: '!!'")}, []string{"cluster.yaml", "certificate-authority-data"}},
		"a port that is taken": {[]string{good, "--metrics-bind-address=0", "--admin-bind-address=0", "--health-probe-bind-address=" + running.HealthAddress}, []string{running.HealthAddress}},
	} {
		t.Run(name, func(t *testing.T) {
			result := runSharder(t, input.args...)
			if result.Code <= 0 || strings.Count(result.Stderr, "\n") != 1 {
				t.Errorf("expected one line and a non-zero exit, got %+v", result)
			}
			harness.Must(t, harness.Contains(result.Stderr, input.want...))
		})
	}
}

func TestAnAPIServerThatIsDownIsWaitedFor(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	ring := cp.NewRing(t, "")
	manual := ring.ManualShard("a")
	createFamilies(t, cp, ring, 20)

	t.Log("at start")
	cp.StopAPIServer()
	sharder := cp.LaunchSharder(t)
	health := "http://" + sharder.HealthAddress
	harness.Eventually(t, "the sharder is alive", func() error { return harness.Probe(health + "/healthz") })
	harness.Consistently(t, aWhile, "it is not ready", func() error {
		code, _, err := harness.Get(health+"/readyz", "")
		harness.Must(t, err)
		return harness.Equal(code >= http.StatusInternalServerError, true)
	})
	cp.StartAPIServer()
	sharder.WaitUntilReady()
	ring.WaitUntilSettled("a")

	t.Log("later, and for so long that the shard's Lease would be taken")
	cp.StopAPIServer()
	harness.Consistently(t, 2*harness.LeaseDuration+time.Second, "the sharder stays alive", func() error { return harness.Probe(health + "/healthz") })
	cp.StartAPIServer()
	ring.CreateObjects("after", 20)
	ring.WaitUntilSettled("a")
	harness.Must(t, harness.Equal(*ring.WaitForState(manual.Name, "ready").Spec.HolderIdentity, "a"))
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
	metrics := sharder.Metrics(t)
	harness.Must(t, harness.Equal(metrics.Sum("fences_total"), 0))
	if metrics.Sum("requests_total", "code=error") == 0 || metrics.Sum("watch_restarts_total") == 0 {
		t.Errorf("the outage left no trace in the metrics: %v %v", metrics.Series("requests_total"), metrics.Series("watch_restarts_total"))
	}

	t.Log("and when the sharder is asked to stop")
	cp.StopAPIServer()
	sharder.Stop()
	checkLog(t, sharder.Log())
}

// checkLog checks that every line is JSON, and that none is repeated endlessly.
func checkLog(t *testing.T, log string) {
	t.Helper()
	repeats := map[string]int{}
	for line := range strings.Lines(log) {
		var entry map[string]any
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry["level"] == nil || entry["msg"] == nil || entry["ts"] == nil {
			t.Fatalf("this line is not a structured log entry: %s", line)
		}
		delete(entry, "ts")
		timeless, err := json.Marshal(entry)
		harness.Must(t, err)
		if repeats[string(timeless)]++; repeats[string(timeless)] > 5 {
			t.Fatalf("this line keeps coming: %s", line)
		}
	}
	if len(repeats) == 0 {
		t.Error("nothing was logged")
	}
}
