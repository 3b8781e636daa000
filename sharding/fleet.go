package sharding

import (
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// NewFleetManager returns the local manager of a shard on multicluster-runtime,
// whose objects are in the clusters of a provider. It holds the Lease as
// [NewManager] does, but leaves the local cluster's cache and client alone.
//
//	local, err := sharding.NewFleetManager(config, shard, manager.Options{})
//	provider := kubeconfig.New(kubeconfig.Options{
//		Namespace:      "clusters",
//		ClusterOptions: []cluster.Option{local.ConfigureCluster},
//	})
//	mgr, err := mcmanager.WithMultiCluster(local, provider)
//	err = provider.SetupWithManager(ctx, mgr)
//	err = mgr.Add(local.Acknowledger())
//	err = mcbuilder.ControllerManagedBy(mgr).
//		For(&corev1.ConfigMap{}).
//		Complete(sharding.FleetGate(local, mgr, &corev1.ConfigMap{}, reconciler))
//
// This package fits multicluster-runtime's types without importing them.
func NewFleetManager(config *rest.Config, shard Shard, options manager.Options) (*Manager, error) {
	m, err := prepare(config, shard, &options)
	if err != nil {
		return nil, err
	}
	if m.Manager, err = manager.New(config, options); err != nil {
		return nil, err
	}
	return m, nil
}

// ConfigureCluster is a [cluster.Option] for each of a provider's clusters. It
// gives them the cache and the client that [NewManager] describes.
func (m *Manager) ConfigureCluster(options *cluster.Options) {
	options.NewCache, options.NewClient = m.newCache(options.NewCache), m.newClient(options.NewClient)
}

// Fleet is what [FleetGate] needs of multicluster-runtime's manager.
type Fleet interface {
	GetCluster(ctx context.Context, name string) (cluster.Cluster, error)
}

// FleetRequest has the fields of multicluster-runtime's Request.
type FleetRequest = struct {
	reconcile.Request
	ClusterName string
}

// FleetGate is [Manager.Gate] for a reconciler on multicluster-runtime.
func FleetGate[R ~FleetRequest](m *Manager, fleet Fleet, kind client.Object, r reconcile.TypedReconciler[R]) reconcile.TypedReconciler[R] {
	g, err := m.gateFor(kind)
	return reconcile.TypedFunc[R](func(ctx context.Context, request R) (reconcile.Result, error) {
		if err != nil {
			return reconcile.Result{}, err
		}
		// Entering by the cluster's name, and before it is looked up, covers a
		// provider that reconnects meanwhile and has a new cache.
		target := FleetRequest(request)
		defer g.enter(target.ClusterName, target.Request)()
		cl, err := fleet.GetCluster(ctx, target.ClusterName)
		if err != nil {
			return reconcile.Result{}, err
		}
		return admit(ctx, g, cl.GetCache(), kind, target.NamespacedName, r, request)
	})
}

// Acknowledger acknowledges drains in each cluster that a provider engages. It
// is a Runnable of multicluster-runtime.
type Acknowledger struct{ manager *Manager }

// Acknowledger returns what must be added to the multicluster manager.
func (m *Manager) Acknowledger() Acknowledger {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.acknowledges = true
	return Acknowledger{m}
}

// Start has nothing to do, as all work belongs to a cluster.
func (Acknowledger) Start(context.Context) error { return nil }

// Engage acknowledges the cluster's drains until ctx ends. It does not block.
func (a Acknowledger) Engage(ctx context.Context, name string, cl cluster.Cluster) error {
	logger := a.manager.GetLogger().WithValues("cluster", name)
	for _, g := range a.manager.gates {
		acknowledger, err := g.newAcknowledger(name, cl, logger)
		if err != nil {
			return err
		}
		go func() {
			if err := acknowledger.Start(ctx); err != nil {
				logger.Error(err, "Cannot acknowledge drains")
			}
		}()
	}
	return nil
}
