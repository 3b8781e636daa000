// An upgrade: today's daemon starts on what a release left in a cluster.

package compat

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sharder/test/e2e/harness"
)

func TestAnUpgradeWritesNoObject(t *testing.T) {
	t.Parallel()
	if recording() && !t.Run("record", recordCluster) {
		return
	}
	for _, release := range releases(t) {
		t.Run(filepath.Base(release), func(t *testing.T) { upgradeFrom(t, release) })
	}
}

func upgradeFrom(t *testing.T, release string) {
	cp := startControlPlane(t)
	restore(t, cp, release)
	before := versions(t, cp)
	expectNoWrite := func() {
		t.Helper()
		if diff := cmp.Diff(before, versions(t, cp)); diff != "" {
			t.Fatalf("the sharder wrote (-before +after):\n%s", diff)
		}
	}

	sharder := startOn(t, cp, filepath.Join(release, "config.yaml"))
	harness.Eventually(t, "every ring has been swept", func() error {
		// Nobody acknowledges a drain here, so a ring with one would never settle.
		expectNoWrite()
		return swept(t, cp, sharder)
	})

	// A sharder that overlooked objects would write none either.
	objects := list(t, cp, objectKinds...)
	for _, ring := range status(t, sharder) {
		if want := labelledFor(ring, objects); ring.Objects.Total != want {
			t.Errorf("ring %s has %d objects, and the release labelled %d", ring.Name, ring.Objects.Total, want)
		}
	}
	// Only with the release's election Lease does it never lead beside an old replica.
	leases := list(t, cp, leaseKind)
	if election := slices.IndexFunc(leases, isElection); election < 0 || holder(leases[election]) == "" {
		t.Error("the sharder leads without the election Lease that its config file names")
	}
	sharder.Stop()
	expectNoWrite()

	expectFluxLabelsAreOurs(t, cp, sharder)
}

// expectFluxLabelsAreOurs fails t if the release's Flux labels count as someone
// else's, which the sharder would never move. That shows only when one is to change.
func expectFluxLabelsAreOurs(t *testing.T, cp *harness.ControlPlane, sharder *harness.Sharder) {
	t.Helper()
	cp.Delete(t, (&harness.Ring{Name: "flux"}).Object())
	harness.Output(t, sharder.CtlCommand(t, "unlabel", "flux", "--flux", "--resource=configmaps"))
	for _, object := range list(t, cp, configMapKind) {
		if object.GetLabels()[fluxLabel] != "" {
			t.Errorf("the release's label on %s is taken for someone else's", identify(object))
		}
	}
}

// startOn starts the daemon in the same way for the recording and for the upgrade.
func startOn(t *testing.T, cp *harness.ControlPlane, config string) *harness.Sharder {
	t.Helper()
	return cp.StartSharder(t, "--config="+config, "--leader-elect=true", "--workload-secrets="+clustersNamespace)
}

// versions changes with each write to an object, to a shard's Lease, or to a
// ring's spec or labels. A later release may have more to say in a ring's status.
func versions(t *testing.T, cp *harness.ControlPlane) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, object := range slices.DeleteFunc(list(t, cp, slices.Concat(objectKinds, []kind{leaseKind, ringKind})...), isElection) {
		version := object.GetResourceVersion()
		if object.GetKind() == ringKind.name {
			version = fmt.Sprint(object.GetGeneration())
		}
		found[identify(object)+" version"] = version
		for key, value := range object.GetLabels() {
			found[identify(object)+" "+key] = value
		}
	}
	return found
}

type ringStatus struct {
	Name             string
	Settled          bool
	UnsettledReasons []string
	Settings         struct{ FluxController string }
	Objects          struct{ Total int }
}

func status(t *testing.T, sharder *harness.Sharder) []ringStatus {
	t.Helper()
	return decode[struct{ Rings []ringStatus }](t, harness.Output(t, sharder.CtlCommand(t, "status", "--output=json"))).Rings
}

// swept is a check that all rings are settled. Without counts that is the
// daemon's own verdict: in each cluster, a whole sweep has found nothing to do.
func swept(t *testing.T, cp *harness.ControlPlane, sharder *harness.Sharder) error {
	t.Helper()
	result := sharder.Ctl(t, "status", "--no-counts", "--output=json")
	if result.Code != 0 {
		return fmt.Errorf("sharderctl status: %s", result.Stderr)
	}
	rings := decode[struct{ Rings []ringStatus }](t, result.Stdout).Rings
	for _, ring := range rings {
		if !ring.Settled {
			return fmt.Errorf("ring %s: %v", ring.Name, ring.UnsettledReasons)
		}
	}
	return harness.Equal(len(rings), len(list(t, cp, ringKind)))
}

// labelledFor counts the objects that have a shard in the ring. A cluster's Secret is in no count.
func labelledFor(ring ringStatus, objects []*unstructured.Unstructured) (count int) {
	label := shardLabelPrefix + ring.Name
	if ring.Settings.FluxController != "" {
		label = fluxLabel
	}
	for _, object := range objects {
		if object.GetLabels()[label] != "" && object.GetNamespace() != clustersNamespace {
			count++
		}
	}
	return count
}
