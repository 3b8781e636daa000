package sharding

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	ringLabel        = "alpha.sharding.timebertt.dev/controllerring"
	shardLabelPrefix = "shard.alpha.sharding.timebertt.dev/"
	drainLabelPrefix = "drain.alpha.sharding.timebertt.dev/"

	defaultLeaseDuration = 15 * time.Second
)

// Shard describes one instance of a controller.
type Shard struct {
	// Ring is the name of the ControllerRing.
	Ring string
	// Name names the shard and its Lease, and is usually the Pod's. Only one
	// process may run under it.
	Name string
	// LeaseNamespace is the namespace of the Lease.
	LeaseNamespace string
	// LeaseDuration is a whole number of seconds. The default is 15 s. If it is
	// longer, set the ring's missingLeaseTimeout to match.
	LeaseDuration time.Duration

	// Resources has an empty object for each of the ring's main resources.
	Resources []client.Object
	// ControlledResources has one for each of their controlled resources.
	ControlledResources []client.Object
	// SkipChildLabels leaves it to the sharder to label new children, which
	// costs a second write for each.
	SkipChildLabels bool
}

// Labels are those of an object that is assigned to the shard.
func (s Shard) Labels() labels.Set { return labels.Set{shardLabelPrefix + s.Ring: s.Name} }

// Draining says whether object is the shard's, and the shard has been asked to
// let go of it.
func (s Shard) Draining(object client.Object) bool {
	// The value is "true", or the mark of a failover.
	_, found := object.GetLabels()[drainLabelPrefix+s.Ring]
	return found && s.owns(object)
}

// Acknowledge lets go of a draining object, on which all work must have ended.
// A [Manager] does so for Resources. Call it only for another object, such as
// the Secret of a cluster in a ring with partitionBy: Cluster.
//
// It does nothing if the object has changed since it was read. A watch then
// delivers the newer version, unless the object has left the shard.
func (s Shard) Acknowledge(ctx context.Context, c client.Writer, object client.Object) error {
	if !s.Draining(object) {
		return nil
	}
	// The version keeps a stale cache from taking the next shard's label off.
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"labels":{%q:null,%q:null}}}`,
		object.GetResourceVersion(), shardLabelPrefix+s.Ring, drainLabelPrefix+s.Ring)
	err := c.Patch(ctx, deepCopy(object), client.RawPatch(types.MergePatchType, patch))
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("cannot acknowledge the drain of %s, which stays on this shard until it can be patched: %w",
		client.ObjectKeyFromObject(object), err)
}

func (s Shard) owns(object client.Object) bool {
	return object.GetLabels()[shardLabelPrefix+s.Ring] == s.Name
}

func (s Shard) validate() error {
	var errs []error
	for _, field := range []struct{ name, value, want string }{
		{"Ring", s.Ring, "the name of the ControllerRing"},
		{"Name", s.Name, "a name of its own, such as the Pod's"},
		{"LeaseNamespace", s.LeaseNamespace, "the namespace for its Lease"},
	} {
		// Each is the name of an object, and has to fit into a label.
		if len(validation.IsDNS1123Subdomain(field.value)) > 0 || len(field.value) > validation.LabelValueMaxLength {
			errs = append(errs, fmt.Errorf("the shard's %s is %q; give %s, in at most 63 lower-case letters, digits, '-' and '.'",
				field.name, field.value, field.want))
		}
	}
	if s.LeaseDuration < time.Second || s.LeaseDuration%time.Second != 0 {
		errs = append(errs, fmt.Errorf("the shard's LeaseDuration is %v; give a whole number of seconds, such as 15s", s.LeaseDuration))
	}
	if len(s.Resources) == 0 {
		errs = append(errs, errors.New("the shard has no Resources; list the ring's main resources"))
	}
	return errors.Join(errs...)
}

func deepCopy(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }
