package harness

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Every daemon that a test starts checks its invariants. The demo and the
// benchmark run it as users do.
func init() {
	if testing.Testing() {
		_ = os.Setenv("SHARDER_ASSERTIONS", "1") // Only a malformed name fails.
	}
}

// Sharder is a running daemon.
type Sharder struct {
	*Process
	HealthAddress, MetricsAddress, AdminAddress string

	cp    *ControlPlane
	flags []string
}

// StartSharder starts a sharder and waits until it is ready. Unless flags say
// otherwise it is an administrator, runs without leader election, and serves
// its endpoints on free ports, metrics over plain HTTP.
//
// A sharder serves every ring of its cluster, so a test that stops or
// configures one needs a control plane of its own.
func (cp *ControlPlane) StartSharder(t T, flags ...string) *Sharder {
	t.Helper()
	s := cp.LaunchSharder(t, flags...)
	s.WaitUntilReady()
	return s
}

// LaunchSharder is StartSharder without the wait.
func (cp *ControlPlane) LaunchSharder(t T, flags ...string) *Sharder {
	t.Helper()
	s := &Sharder{cp: cp, HealthAddress: FreeAddress(t), MetricsAddress: FreeAddress(t), AdminAddress: FreeAddress(t)}
	s.flags = withDefaults(flags,
		"--kubeconfig="+cp.Kubeconfig,
		"--leader-elect=false",
		"--health-probe-bind-address="+s.HealthAddress,
		"--metrics-bind-address="+s.MetricsAddress,
		"--metrics-secure=false",
		"--admin-bind-address="+s.AdminAddress)
	s.launch(t)
	return s
}

func (s *Sharder) launch(t T) {
	t.Helper()
	s.Process = StartProcess(t, "sharder", exec.Command(Binary(t, "sharder"), s.flags...))
}

// Restart kills the sharder if it still runs, and starts it with the same flags.
func (s *Sharder) Restart() {
	s.t.Helper()
	s.Kill()
	s.launch(s.t)
	s.WaitUntilReady()
}

// WaitUntilReady waits until /readyz answers 200.
func (s *Sharder) WaitUntilReady() {
	s.t.Helper()
	s.waitUntil("is ready", func() error { return Probe("http://" + s.HealthAddress + "/readyz") })
	// Under test/openssl/run.sh, a daemon on another OpenSSL would prove nothing.
	if library := os.Getenv("E2E_LIBSSL"); library != "" {
		mapped, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", s.Pid()))
		Must(s.t, err)
		Must(s.t, Contains(string(mapped), library))
	}
}

// CtlCommand is sharderctl, pointed at this sharder and its cluster.
func (s *Sharder) CtlCommand(t T, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(Binary(t, "sharderctl"),
		withDefaults(args, "--address="+s.AdminAddress, "--kubeconfig="+s.cp.Kubeconfig)...)
}

// Ctl runs sharderctl to its end.
func (s *Sharder) Ctl(t T, args ...string) Result {
	t.Helper()
	return RunCommand(t, s.CtlCommand(t, args...))
}

// Metrics is one scrape, by the names of the families.
type Metrics map[string]*dto.MetricFamily

// Metrics scrapes the sharder over plain HTTP.
func (s *Sharder) Metrics(t T) Metrics {
	t.Helper()
	return scrape(t, s.MetricsAddress)
}

func scrape(t T, address string) Metrics {
	t.Helper()
	code, body, err := Get("http://"+address+"/metrics", "")
	Must(t, err)
	Must(t, Equal(code, http.StatusOK))
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	Must(t, err)
	return families
}

// Series returns those series of controller_sharding_<name> that have all the
// labels, each written as "name=value".
func (m Metrics) Series(name string, labels ...string) (matching []*dto.Metric) {
	for _, series := range m["controller_sharding_"+name].GetMetric() {
		found := 0
		for _, label := range series.GetLabel() {
			if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
				found++
			}
		}
		if found == len(labels) {
			matching = append(matching, series)
		}
	}
	return matching
}

// Sum adds up what Series returns. A histogram counts its observations.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, series := range m.Series(name, labels...) {
		sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
	}
	return sum
}

const probeTimeout = 10 * time.Second

// The sharder's own certificate is self-signed, and all traffic is on loopback.
var probeClient = &http.Client{Timeout: probeTimeout, Transport: &http.Transport{
	DisableKeepAlives: true,
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
}}

// Get fetches url, with a bearer token if one is given.
func Get(url, token string) (code int, body string, err error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := probeClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// Probe is a check that url answers 200.
func Probe(url string) error {
	code, body, err := Get(url, "")
	if err == nil && code != http.StatusOK {
		return fmt.Errorf("%s answered %d: %s", url, code, body)
	}
	return err
}

// withDefaults puts those "--name=value" defaults before args that args do not set.
func withDefaults(args []string, defaults ...string) []string {
	unset := slices.DeleteFunc(defaults, func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return slices.ContainsFunc(args, func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") })
	})
	return append(unset, args...)
}

var shared struct {
	once    sync.Once
	scope   scope
	cp      *ControlPlane
	sharder *Sharder
}

// Shared returns the control plane and the sharder that the tests of a package
// have in common. Such a test must keep to its own ring and stop neither. The
// package's TestMain must call Main.
func Shared(t T) (*ControlPlane, *Sharder) {
	t.Helper()
	shared.once.Do(func() {
		shared.scope.name = "shared"
		<-shared.scope.spawn(func() {
			shared.cp = StartControlPlane(&shared.scope, Options{})
			shared.sharder = shared.cp.StartSharder(&shared.scope)
		})
	})
	if shared.sharder == nil || !shared.sharder.Running() {
		t.Fatalf("the shared sharder is not running; its log follows the last test")
	}
	return shared.cp, shared.sharder
}

// Main runs the tests of a package, stops what Shared started, and exits.
func Main(m interface{ Run() int }) {
	code := m.Run()
	if code != 0 {
		shared.scope.failed.Store(true)
	}
	shared.scope.close()
	os.Exit(code)
}
