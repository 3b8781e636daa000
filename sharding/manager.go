package sharding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Manager is a controller-runtime manager that runs as a shard.
type Manager struct {
	manager.Manager

	shard Shard
	lease *lease
	// kinds has all of the ring's resources, and gates its main ones.
	kinds map[schema.GroupVersionKind]client.Object
	gates map[schema.GroupVersionKind]*gate

	mu sync.Mutex
	// mistakes are those of the set-up, which Start reports.
	mistakes []error
	// acknowledges is false until something acknowledges drains.
	acknowledges bool
}

// NewManager is [manager.New] for a shard. The manager
//
//   - holds the shard's Lease in place of the leader election in options;
//   - adds the shard's label to the cache's selectors for the ring's resources,
//     and caches none of their objects before it holds the Lease;
//   - acknowledges drains; see [Manager.Gate];
//   - puts the shard's label on each object of ControlledResources that a gated
//     reconciler creates, if the object being reconciled is its controller. The
//     sharder labels the others, those of a server-side apply, and those whose
//     resource is a main one too.
//
// The ring must select no object that the cache's own namespaces and selectors
// leave out, as nothing would acknowledge its drain.
func NewManager(config *rest.Config, shard Shard, options manager.Options) (*Manager, error) {
	m, err := prepare(config, shard, &options)
	if err != nil {
		return nil, err
	}
	options.NewCache, options.NewClient = m.newCache(options.NewCache), m.newClient(options.NewClient)
	if m.Manager, err = manager.New(config, options); err != nil {
		return nil, err
	}
	for _, g := range m.gates {
		acknowledger, err := g.newAcknowledger("", m, m.GetLogger())
		if err != nil {
			return nil, err
		}
		if err := m.Add(acknowledger); err != nil {
			return nil, err
		}
	}
	m.acknowledges = true
	return m, nil
}

// prepare returns a Manager that lacks only the embedded one, and makes options
// hold the Lease.
func prepare(config *rest.Config, shard Shard, options *manager.Options) (*Manager, error) {
	shard.LeaseDuration = cmp.Or(shard.LeaseDuration, defaultLeaseDuration)
	if err := shard.validate(); err != nil {
		return nil, err
	}
	lock, err := newLock(cmp.Or(options.LeaderElectionConfig, config), shard)
	if err != nil {
		return nil, err
	}
	m := &Manager{shard: shard, lease: newLease(lock, shard.LeaseDuration)}
	if err := m.resolveKinds(cmp.Or(options.Scheme, scheme.Scheme)); err != nil {
		return nil, err
	}

	options.LeaderElection = true
	options.LeaderElectionID = shard.Name
	options.LeaderElectionResourceLockInterface = m.lease
	// Start releases the Lease. The election would do so while reconcilers still
	// run: after a failed renewal, and when the graceful shutdown times out.
	options.LeaderElectionReleaseOnCancel = false
	options.LeaseDuration = &shard.LeaseDuration
	options.RenewDeadline = ptr.To(shard.LeaseDuration * 4 / 5)
	options.RetryPeriod = ptr.To(shard.LeaseDuration * 2 / 15)
	return m, nil
}

func (m *Manager) resolveKinds(types *runtime.Scheme) error {
	m.kinds, m.gates = map[schema.GroupVersionKind]client.Object{}, map[schema.GroupVersionKind]*gate{}
	for i, kind := range slices.Concat(m.shard.Resources, m.shard.ControlledResources) {
		gvk, err := apiutil.GVKForObject(kind, types)
		if err != nil {
			return fmt.Errorf("cannot shard %T; add it to the manager's Scheme: %w", kind, err)
		}
		m.kinds[gvk] = kind
		if i < len(m.shard.Resources) {
			m.gates[gvk] = newGate(m.shard, m.lease, gvk, kind)
		}
	}
	return nil
}

// Start runs the manager until ctx ends or the Lease is lost. It releases the
// Lease only after a clean stop, in which every reconciler has ended.
//
// The program must exit when Start returns: after an error, reconcilers may
// still be running.
func (m *Manager) Start(ctx context.Context) error {
	if err := m.checkSetup(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopped := make(chan error, 1)
	go func() { stopped <- m.Manager.Start(ctx) }()

	select {
	case <-m.lease.tenure.Done():
		return context.Cause(m.lease.tenure)
	case err := <-stopped:
		m.lease.end(errors.New("the manager has stopped"))
		if err != nil {
			return err
		}
	}
	for gvk, g := range m.gates {
		if !g.empty() {
			return fmt.Errorf("a %s is still being reconciled, so the Lease is left to expire; raise GracefulShutdownTimeout", gvk.Kind)
		}
	}
	if err := m.lease.release(context.WithoutCancel(ctx)); err != nil {
		m.GetLogger().Error(err, "Cannot release the Lease; the shard's objects move once it has expired")
	}
	return nil
}

func (m *Manager) checkSetup() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	errs := slices.Clone(m.mistakes)
	for gvk, g := range m.gates {
		if len(g.currentViews()) == 0 {
			errs = append(errs, fmt.Errorf("no reconciler of %s is gated; pass each through Gate or FleetGate", gvk.Kind))
		}
	}
	if !m.acknowledges {
		errs = append(errs, errors.New("nothing acknowledges drains; add Acknowledger() to the multicluster manager"))
	}
	return errors.Join(errs...)
}
