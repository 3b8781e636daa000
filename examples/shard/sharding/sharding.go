// Package sharding is the shard's side of the protocol, for controller-runtime.
// A controller becomes a shard in three steps: it holds a Lease of its own
// (Configure), it caches only its own objects (Selector), and it lets go of an
// object when asked to (Draining and Acknowledge).
package sharding

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Shard identifies one instance of a controller.
type Shard struct {
	// Ring is the name of the ControllerRing.
	Ring string
	// Name names the shard and its Lease. Only one process may run under it.
	Name           string
	LeaseNamespace string
	// LeaseDuration is a whole number of seconds.
	LeaseDuration time.Duration
}

// Configure makes a manager hold the shard's Lease in place of a leader
// election. Its controllers run only while it does. The program must exit as
// soon as the manager returns.
func (s Shard) Configure(config *rest.Config, options *manager.Options) error {
	renewDeadline := s.LeaseDuration * 2 / 3

	// One hung request must not use up the whole deadline.
	config = rest.CopyConfig(config)
	config.Timeout = max(renewDeadline/2, time.Second)
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return err
	}

	options.LeaderElection = true
	options.LeaderElectionID = s.Name
	options.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{
		Client:     leases,
		LeaseMeta:  metav1.ObjectMeta{Namespace: s.LeaseNamespace, Name: s.Name},
		LockConfig: resourcelock.ResourceLockConfig{Identity: s.Name},
		Labels:     map[string]string{"alpha.sharding.timebertt.dev/controllerring": s.Ring},
	}
	// The manager releases the Lease only after its controllers have stopped.
	options.LeaderElectionReleaseOnCancel = true
	options.LeaseDuration = &s.LeaseDuration
	options.RenewDeadline = &renewDeadline
	options.RetryPeriod = ptr.To(s.LeaseDuration * 2 / 15)
	return nil
}

// Labels are those of an object that is assigned to the shard.
func (s Shard) Labels() labels.Set { return labels.Set{s.shardLabel(): s.Name} }

// Selector selects the shard's objects. Use it on the cache of every resource
// in the ring.
func (s Shard) Selector() labels.Selector { return s.Labels().AsSelector() }

// Draining says whether the shard has been asked to let go of object.
func (s Shard) Draining(object client.Object) bool {
	_, found := object.GetLabels()[s.drainLabel()]
	return found
}

// Acknowledge hands a draining object back. Call it from the object's own
// reconciler and in place of reconciling: a work queue never gives one object
// to two workers, so no work on it can be under way.
func (s Shard) Acknowledge(ctx context.Context, c client.Writer, object client.Object) error {
	// The lock keeps a stale cache from taking the next shard's label off.
	patch := client.MergeFromWithOptions(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	remaining := object.GetLabels()
	delete(remaining, s.shardLabel())
	delete(remaining, s.drainLabel())
	object.SetLabels(remaining)
	return client.IgnoreNotFound(c.Patch(ctx, object, patch))
}

func (s Shard) shardLabel() string { return "shard.alpha.sharding.timebertt.dev/" + s.Ring }
func (s Shard) drainLabel() string { return "drain.alpha.sharding.timebertt.dev/" + s.Ring }
