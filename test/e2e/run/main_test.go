// Package run tests sharder-run and `sharderctl inject`.
package run

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var shortLease = "--lease-duration=" + harness.LeaseDuration.String()

func words(args ...string) []string { return args }

// sharedRing is the ring of a parallel test on the shared control plane.
func sharedRing(t *testing.T, spec string) (*harness.ControlPlane, *harness.Ring) {
	t.Helper()
	t.Parallel()
	cp, _ := harness.Shared(t)
	return cp, cp.NewRing(t, spec)
}

// idleShard wraps a controller that does nothing, so that the test can act in its place.
type idleShard struct {
	*harness.Wrapped
	t          *testing.T
	kubeconfig string
	token      string
}

func startIdle(t *testing.T, ring *harness.Ring, name string, flags ...string) *idleShard {
	t.Helper()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	flags = append(flags, "--controller-kubeconfig="+kubeconfig)
	return &idleShard{Wrapped: ring.StartWrapped(name, flags, "sleep", "1000"), t: t, kubeconfig: kubeconfig}
}

// nextRun waits for a start of the controller that it has not yet returned the configuration of.
func (s *idleShard) nextRun() (config *rest.Config) {
	s.t.Helper()
	harness.Eventually(s.t, s.Name+" starts its controller", func() error {
		content, err := os.ReadFile(s.kubeconfig)
		if err != nil {
			return err
		}
		if config, err = clientcmd.RESTConfigFromKubeConfig(content); err == nil && config.BearerToken == s.token {
			return fmt.Errorf("the token is still that of the last run")
		}
		return err
	})
	s.token, config.QPS = config.BearerToken, -1
	return config
}

func restarts(shard *harness.Wrapped, reason string) int {
	return int(shard.Metrics().Sum("run_restarts_total", "reason="+reason))
}

// isGone is a check that a process has exited, whether or not it has been collected.
func isGone(pid int) error {
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil && !strings.Contains(string(status), "\nState:\tZ") {
		return fmt.Errorf("process %d still runs", pid)
	}
	return nil
}

func statusOf(t *testing.T, shard *harness.Wrapped, path string) int {
	t.Helper()
	code, _, err := harness.Get("http://"+shard.Address+path, "")
	harness.Must(t, err)
	return code
}

// check fails the test, and goes on, unless got and want print alike.
func check(t *testing.T, what string, got, want any) {
	t.Helper()
	if err := harness.Equal(got, want); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
