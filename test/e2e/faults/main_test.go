// Package faults breaks the world around a real sharder, and checks that it
// stays right and recovers without a restart.
//
// A test that needs its own sharder needs a control plane to itself, so those
// tests are grouped, and each group takes turns on one.
package faults

import (
	"context"
	"errors"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var ctx = context.Background()

// story is a test that has a control plane to itself while it runs.
type story struct {
	name string
	run  func(*testing.T, *harness.ControlPlane)
}

func takeTurns(t *testing.T, cp *harness.ControlPlane, stories ...story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) { s.run(t, cp) })
	}
}

func startSharderWith(t *testing.T, cp *harness.ControlPlane, config *clientcmdapi.Config) *harness.Sharder {
	t.Helper()
	return cp.StartSharder(t, "--kubeconfig="+harness.WriteKubeconfig(t, config))
}

// ringOfOne is a ring whose only shard is "a".
func ringOfOne(t *testing.T, cp *harness.ControlPlane, spec string) *harness.Ring {
	t.Helper()
	ring := cp.NewRing(t, spec)
	ring.ManualShard("a")
	return ring
}

func newObject(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring) *corev1.ConfigMap {
	t.Helper()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, GenerateName: "new-"}}
	cp.Create(t, object)
	return object
}

// expectService waits until a new object of a ringOfOne has its label.
func expectService(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring) {
	t.Helper()
	ring.WaitUntilOn("a", newObject(t, cp, ring))
}

// counted is a check that a counter of the sharder has left zero.
func counted(t *testing.T, sharder *harness.Sharder, name string, labels ...string) func() error {
	return func() error {
		if sharder.Metrics(t).Sum(name, labels...) == 0 {
			return errors.New("it is zero")
		}
		return nil
	}
}

// expectNoEviction fails t if a shard was fenced, or has lost its Lease.
func expectNoEviction(t *testing.T, cp *harness.ControlPlane, sharder *harness.Sharder, ring *harness.Ring) {
	t.Helper()
	harness.Must(t, harness.Equal(sharder.Metrics(t).Sum("fences_total"), 0))
	var leases coordinationv1.LeaseList
	harness.Must(t, cp.Client.List(ctx, &leases, client.InNamespace(ring.Namespace)))
	for _, lease := range leases.Items {
		harness.Must(t, harness.Equal(ptr.Deref(lease.Spec.HolderIdentity, ""), lease.Name))
	}
}

// An outage must not end the shards that a test means to keep.
const patientShard = "--lease-duration=180s"
