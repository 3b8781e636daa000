// Package ctl tests sharderctl and the admin API against real control planes.
package ctl

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The exit codes that scripts depend on.
const (
	exitOK = iota
	exitNo
	exitUsage
	exitUnreachable
	exitStandby
	exitNotFound
	exitRefused
)

// ctl runs sharderctl against one sharder.
type ctl struct {
	t *testing.T
	*harness.Sharder
}

func shared(t *testing.T) (*harness.ControlPlane, ctl) {
	t.Parallel()
	cp, sharder := harness.Shared(t)
	return cp, ctl{t, sharder}
}

// run fails the test unless sharderctl exits with code.
func (c ctl) run(code int, args ...string) harness.Result {
	c.t.Helper()
	result := c.Ctl(c.t, args...)
	c.t.Logf("$ sharderctl %s\n%s%s", strings.Join(args, " "), result.Stderr, result.Stdout)
	if result.Code != code {
		c.t.Fatalf("exit code %d, want %d", result.Code, code)
	}
	return result
}

// says checks the standard output, in which any run of spaces counts as one.
func (c ctl) says(code int, args []string, parts ...string) {
	c.t.Helper()
	harness.Must(c.t, harness.Contains(squeeze(c.run(code, args...).Stdout), parts...))
}

// comesToSay is says, once the sharder has caught up.
func (c ctl) comesToSay(code int, args []string, parts ...string) {
	c.t.Helper()
	var result harness.Result
	harness.Eventually(c.t, "sharderctl "+args[0]+" has the answer", func() error {
		if result = c.Ctl(c.t, args...); result.Code != code {
			return fmt.Errorf("exit code %d, want %d: %s%s", result.Code, code, result.Stdout, result.Stderr)
		}
		return harness.Contains(squeeze(result.Stdout), parts...)
	})
	c.t.Logf("$ sharderctl %s\n%s", strings.Join(args, " "), result.Stdout)
}

// fails checks that sharderctl prints nothing but one line of error.
func (c ctl) fails(code int, args []string, parts ...string) {
	c.t.Helper()
	result := c.run(code, args...)
	if result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
		c.t.Errorf("want one line on standard error and no output")
	}
	harness.Must(c.t, harness.Contains(result.Stderr, parts...))
}

// start runs sharderctl in the background.
func (c ctl) start(args ...string) *harness.Process {
	return harness.StartProcess(c.t, "sharderctl", c.CtlCommand(c.t, args...))
}

func (c ctl) settle(ring *harness.Ring) {
	c.t.Helper()
	c.run(exitOK, "wait", ring.Name, "--timeout", harness.Timeout.String())
}

func decode[T any](c ctl, code int, args ...string) (answer T) {
	c.t.Helper()
	harness.Must(c.t, json.Unmarshal([]byte(c.run(code, append(args, "-o", "json")...).Stdout), &answer))
	return answer
}

type ringStatus struct {
	Ready, Settled bool
	Objects        struct{ Total, InPlace, Moving, Held, Draining int }
	Shards         []struct {
		Name, State string
		Objects     struct{ Main, Controlled, Target int }
	}
	Gaps []struct{ Cluster string }
}

func (c ctl) status(args ...string) ringStatus {
	c.t.Helper()
	return decode[struct{ Rings []ringStatus }](c, exitOK, append([]string{"status"}, args...)...).Rings[0]
}

func words(args ...string) []string { return args }

func squeeze(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' }), " ")
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	harness.Must(t, harness.Equal(got, want))
}

// childOf creates a Secret that owner controls.
func childOf(t *testing.T, cp *harness.ControlPlane, owner *corev1.ConfigMap) *corev1.Secret {
	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace:       owner.Namespace,
		Name:            owner.Name,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
	}}
	cp.Create(t, child)
	return child
}

// ownedBy returns the objects whose keys fall to shard, among shards.
func ownedBy(ring *harness.Ring, objects []*corev1.ConfigMap, shard string, shards ...string) (owned []*corev1.ConfigMap) {
	placement := harness.NewTokenRing(shards...)
	for _, object := range objects {
		if placement.Owner(ring.Key(object.Name)) == shard {
			owned = append(owned, object)
		}
	}
	return owned
}

// join adds a shard whose Lease outlasts the test, however busy the machine.
func join(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, name string) *harness.ManualShard {
	shard := ring.ManualShard(name)
	shard.Crash()
	cp.Patch(t, shard.Lease(), `{"spec": {"leaseDurationSeconds": 3600}}`)
	return shard
}

// fluxRing lists shard1 and shard2, and has a Lease for each of the selectors' hashes.
func fluxRing(t *testing.T, cp *harness.ControlPlane, hashes ...string) *harness.Ring {
	t.Helper()
	ring := cp.PrepareRing(t, "")
	ring.Create(fmt.Sprintf(`{resources: [{group: "", resource: configmaps}],
		flux: {controller: kustomize-controller, namespace: %s, shards: [shard1, shard2]}}`, ring.Namespace))
	for _, hash := range hashes {
		lease := ring.Lease("kustomize-controller-leader-election-"+hash, time.Hour)
		lease.Labels = nil
		cp.Create(t, lease)
	}
	return ring
}
