package sharding

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type ownerKey struct{}

// withOwner notes the object that the gate has admitted a reconciler to. Only
// that one is certain to stay on the shard while a child is being created.
func withOwner(ctx context.Context, owner client.Object) context.Context {
	return context.WithValue(ctx, ownerKey{}, owner.GetUID())
}

func (m *Manager) newClient(next client.NewClientFunc) client.NewClientFunc {
	if next == nil {
		next = client.New
	}
	if m.shard.SkipChildLabels {
		return next
	}
	return func(config *rest.Config, options client.Options) (client.Client, error) {
		c, err := next(config, options)
		if err != nil {
			return nil, err
		}
		return labellingClient{Client: c, manager: m}, nil
	}
}

// labellingClient puts the shard's label on new children.
type labellingClient struct {
	client.Client
	manager *Manager
}

func (c labellingClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	if c.followsOwner(ctx, object) {
		object.SetLabels(labels.Merge(object.GetLabels(), c.manager.shard.Labels()))
	}
	return c.Client.Create(ctx, object, options...)
}

func (c labellingClient) followsOwner(ctx context.Context, object client.Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || ctx.Value(ownerKey{}) != owner.UID {
		return false
	}
	// An object of a main resource may be placed by its own key.
	gvk, err := c.GroupVersionKindFor(object)
	return err == nil && c.manager.kinds[gvk] != nil && c.manager.gates[gvk] == nil
}
