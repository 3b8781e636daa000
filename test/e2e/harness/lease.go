package harness

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Keys on a shard's Lease.
const (
	RingLabel          = "alpha.sharding.timebertt.dev/controllerring"
	StateLabel         = "alpha.sharding.timebertt.dev/state"
	CordonedAnnotation = "alpha.sharding.timebertt.dev/cordoned"
	WeightAnnotation   = "alpha.sharding.timebertt.dev/weight"
)

// Lease is a shard's Lease in the ring's namespace, as if it was just acquired.
func (r *Ring) Lease(name string, duration time.Duration) *coordinationv1.Lease {
	now := metav1.NowMicro()
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: name, Labels: map[string]string{RingLabel: r.Name}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &name,
			LeaseDurationSeconds: ptr.To(int32(duration.Seconds())),
			AcquireTime:          &now,
			RenewTime:            &now,
		},
	}
}

// WaitForState waits until a shard's Lease has that state label, and returns it.
func (r *Ring) WaitForState(shard, state string) *coordinationv1.Lease {
	r.t.Helper()
	var lease coordinationv1.Lease
	Eventually(r.t, fmt.Sprintf("shard %s is %s", shard, state), func() error {
		lease = coordinationv1.Lease{}
		if err := r.cp.Client.Get(context.Background(), client.ObjectKey{Namespace: r.Namespace, Name: shard}, &lease); err != nil {
			return err
		}
		return Equal(lease.Labels[StateLabel], state)
	})
	return &lease
}

// ManualShard is a shard that a test plays by hand. It renews its Lease and
// does nothing else: it acknowledges a drain only when told to.
type ManualShard struct {
	Name string
	// Crash stops renewing the Lease.
	Crash func()
	// ReleasedAt is just before Release sent its write.
	ReleasedAt time.Time

	ring *Ring
}

// ManualShard creates a Lease and keeps renewing it while it is the holder.
func (r *Ring) ManualShard(name string) *ManualShard {
	r.t.Helper()
	r.cp.Create(r.t, r.Lease(name, LeaseDuration))
	ctx, cancel := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	s := &ManualShard{Name: name, ring: r, Crash: func() { cancel(); renewing.Wait() }}
	renewing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				// As for any shard, a renewal that fails is tried again.
				_ = s.updateLease(func(spec *coordinationv1.LeaseSpec) { spec.RenewTime = ptr.To(metav1.NowMicro()) })
			}
		}
	})
	r.t.Cleanup(s.Crash)
	return s
}

// Lease names the shard's Lease, for use with a client.
func (s *ManualShard) Lease() *coordinationv1.Lease { return s.ring.Lease(s.Name, LeaseDuration) }

// Release gives up the Lease, as a shard does on a clean stop.
func (s *ManualShard) Release() {
	s.ring.t.Helper()
	s.Crash()
	s.ReleasedAt = time.Now()
	Must(s.ring.t, s.updateLease(func(spec *coordinationv1.LeaseSpec) {
		spec.HolderIdentity, spec.LeaseDurationSeconds, spec.RenewTime = ptr.To(""), ptr.To[int32](1), ptr.To(metav1.NowMicro())
	}))
}

func (s *ManualShard) updateLease(change func(*coordinationv1.LeaseSpec)) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var lease coordinationv1.Lease
		if err := s.ring.cp.Client.Get(ctx, client.ObjectKeyFromObject(s.Lease()), &lease); err != nil {
			return err
		}
		if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != s.Name {
			return fmt.Errorf("%q holds the Lease of %s", holder, s.Name)
		}
		change(&lease.Spec)
		return s.ring.cp.Client.Update(ctx, &lease)
	})
}

// Draining names the ConfigMaps that the shard is asked to let go of.
func (s *ManualShard) Draining() (names []string) {
	s.ring.t.Helper()
	for _, object := range s.ring.Objects() {
		if _, draining := object.Labels[s.ring.DrainLabel()]; draining && object.Labels[s.ring.ShardLabel()] == s.Name {
			names = append(names, object.Name)
		}
	}
	return names
}

// Acknowledge waits until object is being drained off this shard, and lets go of it.
func (s *ManualShard) Acknowledge(object client.Object) {
	r := s.ring
	r.t.Helper()
	Eventually(r.t, s.Name+" can acknowledge the drain of "+object.GetName(), func() error {
		current := r.cp.Metadata(r.t, object)
		if _, draining := current.Labels[r.DrainLabel()]; !draining || current.Labels[r.ShardLabel()] != s.Name {
			return fmt.Errorf("its labels are %v", current.Labels)
		}
		patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q, "labels": {%q: null, %q: null}}}`,
			current.ResourceVersion, r.ShardLabel(), r.DrainLabel())
		return r.cp.Client.Patch(context.Background(), current, client.RawPatch(types.MergePatchType, patch))
	})
}
