package core

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestACrashedShardExpiresAndIsFencedBeforeItsObjectsMove(t *testing.T) {
	cp, ring := sharedRing(t, "")
	shards := manualShards(ring, "a", "b")
	object := objectFor(t, cp, ring, "app", "a", "a", "b")
	ring.WaitUntilOn("a", object, createChild(t, cp, object, ring.Namespace, "child"))
	ring.WaitForState("a", "ready")
	history := ring.History("ConfigMap")

	shards["a"].Crash()
	lastRenewal := ring.WaitForState("a", "expired").Spec.RenewTime.Time
	fence := ring.WaitForState("a", "dead").Spec
	harness.Must(t, harness.Equal(*fence.HolderIdentity, "shardlease-controller"))
	harness.Must(t, harness.Equal(*fence.LeaseDurationSeconds, 15))
	harness.Must(t, harness.Equal(*fence.LeaseTransitions, 1))

	ring.WaitUntilSettled("b")
	writes := history.Writes()
	if len(writes) != 1 || writes[0].After != (harness.Labels{Shard: "b"}) {
		t.Fatalf("expected one move with no drain, got %+v", writes)
	}
	if silence := writes[0].At.Sub(lastRenewal); silence < 2*harness.LeaseDuration {
		t.Errorf("the object moved only %v after the shard's last renewal", silence)
	}

	harness.Eventually(t, "the fence is lifted", func() error {
		return harness.Equal(ptr.Deref(ring.WaitForState("a", "dead").Spec.HolderIdentity, ""), "")
	})
	if held := time.Since(fence.AcquireTime.Time); held < 15*time.Second {
		t.Errorf("the fence was lifted after only %v", held)
	}
}

func TestAReleasedLeaseIsDeletedAfterAMinute(t *testing.T) {
	cp, ring := sharedRing(t, "")
	gone := manualShards(ring, "a", "gone")["gone"]
	ringless := cp.PrepareRing(t, "").ManualShard("ringless")
	ringless.Release()
	ringlessVersion := cp.Metadata(t, ringless.Lease()).ResourceVersion

	released := time.Now()
	gone.Release()
	ring.WaitForState("gone", "dead")
	harness.EventuallyWithin(t, time.Minute+harness.Timeout, "the orphaned Lease is deleted", func() error {
		err := cp.Client.Get(context.Background(), client.ObjectKeyFromObject(gone.Lease()), &coordinationv1.Lease{})
		return harness.Equal(apierrors.IsNotFound(err), true)
	})
	if kept := time.Since(released); kept < time.Minute {
		t.Errorf("the Lease was deleted after only %v", kept)
	}
	ring.WaitForStatus("counts one shard", func(s harness.RingStatus) error { return harness.Equal(s.Shards, 1) })
	// A Lease whose ring does not exist is left alone.
	harness.Must(t, harness.Equal(cp.Metadata(t, ringless.Lease()).ResourceVersion, ringlessVersion))
}

func TestLeasesExpireByTheShardersClockAlone(t *testing.T) {
	cp, ring := sharedRing(t, "")
	skewed := func(name string, by time.Duration) *coordinationv1.Lease {
		lease := ring.Lease(name, harness.LeaseDuration)
		lease.Spec.RenewTime.Time = time.Now().Add(by) // This sets AcquireTime too.
		cp.Create(t, lease)
		return lease
	}
	behind, ahead := skewed("behind", -time.Hour), skewed("ahead", time.Hour)

	// One keeps renewing with a clock that is an hour slow; the other has died.
	harness.Eventually(t, "the silent shard is dead", func() error {
		cp.Patch(t, behind, fmt.Sprintf("spec: {renewTime: %q}", time.Now().Add(-time.Hour).UTC().Format(metav1.RFC3339Micro)))
		return harness.Equal(cp.Metadata(t, ahead).Labels[harness.StateLabel], "dead")
	})
	harness.Must(t, harness.Equal(*ring.WaitForState("behind", "ready").Spec.HolderIdentity, "behind"))
}

func TestABadLeaseIsReportedAndLeftOut(t *testing.T) {
	cp, ring := sharedRing(t, "")
	tooLongForALabel := strings.Repeat("x", 64)
	ring.ManualShard(tooLongForALabel)
	ring.ManualShard("a")
	ring.CreateObjects("app", 20)

	cp.WaitForEvent(t, "Lease", tooLongForALabel, "InvalidLease", "63")
	ring.WaitUntilSettled("a")
	ring.WaitForShards(1)
}

func TestLeasesOutsideLeaseNamespacesAreNotShards(t *testing.T) {
	cp, ring := preparedRing(t)
	ring.Create("leaseNamespaces: [" + ring.Namespace + "]")
	outsider := ring.Lease("outsider", time.Hour)
	outsider.Namespace = cp.CreateNamespace(t, ring.Name+"-elsewhere", nil).Name
	cp.Create(t, outsider)
	ring.ManualShard("a")
	ring.WaitForState("a", "ready")
	ring.CreateObjects("app", 20)
	ring.WaitUntilSettled("a")
	ring.WaitForShards(1)

	ring.Edit("leaseNamespaces: null")
	ring.WaitForShards(2)
}

func TestAnObjectOfAnUnknownShardMovesAfterALeaseDuration(t *testing.T) {
	cp, ring := preparedRing(t)
	restored := ring.ConfigMap("restored")
	restored.Labels = map[string]string{ring.ShardLabel(): "long-gone", ring.DrainLabel(): "true"}
	cp.Create(t, restored)
	history := ring.History("ConfigMap")
	began := time.Now()
	ring.ManualShard("a")
	ring.Create("")

	ring.WaitUntilSettled("a")
	if waited := history.Writes()[0].At.Sub(began); waited < 15*time.Second {
		t.Errorf("the object moved after only %v, before its shard could have recreated its Lease", waited)
	}
}

func TestChildrenStayUntilTheirOwnerIsAcknowledged(t *testing.T) {
	cp, ring := sharedRing(t, "")
	a := manualShards(ring, "a")["a"]
	owner := objectFor(t, cp, ring, "app", "b", "a", "b")
	oldChild := createChild(t, cp, owner, ring.Namespace, "old")
	ring.WaitUntilOn("a", owner, oldChild)

	ring.ManualShard("b")
	harness.Eventually(t, "the owner is being drained", func() error { return harness.Equal(a.Draining(), []string{owner.Name}) })
	// Shard a is still at work, and creates another child.
	newChild := createChild(t, cp, owner, ring.Namespace, "new")
	ring.WaitUntilOn("a", newChild)
	stayOn(t, ring, "a", owner, oldChild, newChild)

	children := ring.History("Secret")
	a.Acknowledge(owner)
	ring.WaitUntilSettled("a", "b")
	if slices.ContainsFunc(children.Writes(), func(w harness.Write) bool { return w.After.Draining }) {
		t.Errorf("a child was drained: %+v", children.Writes())
	}
}

func TestObjectsLeaveAShardThatDiesWhileDraining(t *testing.T) {
	cp, ring := sharedRing(t, "")
	a := manualShards(ring, "a")["a"]
	createFamilies(t, cp, ring, 20)
	ring.WaitUntilSettled("a")
	ring.ManualShard("b")
	waitForDrains(t, a, 1)

	a.Release()
	ring.WaitUntilSettled("b")
}

// waitForDrains waits until shard is asked to let go of at least n objects.
func waitForDrains(t *testing.T, shard *harness.ManualShard, n int) {
	t.Helper()
	harness.Eventually(t, shard.Name+" is being drained", func() error { return harness.Equal(min(len(shard.Draining()), n), n) })
}
