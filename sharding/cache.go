package sharding

import (
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// newCache changes how the ring's resources are cached, and no others.
func (m *Manager) newCache(next cache.NewCacheFunc) cache.NewCacheFunc {
	if next == nil {
		next = cache.New
	}
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		if err := m.narrowSelectors(&options); err != nil {
			return nil, err
		}
		newInformer := options.NewInformer
		if newInformer == nil {
			newInformer = toolscache.NewSharedIndexInformer
		}
		options.NewInformer = func(lw toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			if gvk, err := apiutil.GVKForObject(kind, options.Scheme); err != nil || m.kinds[gvk] == nil {
				return newInformer(lw, kind, resync, indexers)
			}
			return informer{newInformer(listConsistently(lw), kind, resync, indexers), m.shard, m.lease}
		}
		return next(config, options)
	}
}

// narrowSelectors adds the shard's label to whichever selector would apply to
// a resource of the ring. The order of precedence is that of [cache.Options].
func (m *Manager) narrowSelectors(options *cache.Options) error {
	own, _ := m.shard.Labels().AsSelector().Requirements()
	narrow := func(selectors ...labels.Selector) labels.Selector {
		for _, selector := range append(selectors, options.DefaultLabelSelector) {
			if selector != nil {
				return selector.Add(own...)
			}
		}
		return labels.NewSelector().Add(own...)
	}

	all := map[client.Object]cache.ByObject{}
	maps.Copy(all, options.ByObject)
	for gvk, kind := range m.kinds {
		for configured := range options.ByObject {
			if other, err := apiutil.GVKForObject(configured, options.Scheme); err == nil && other == gvk {
				kind = configured
			}
		}
		namespaced, err := apiutil.IsGVKNamespaced(gvk, options.Mapper)
		if err != nil {
			return fmt.Errorf("cannot shard %s; check that the cluster can be reached and serves it: %w", gvk.GroupKind(), err)
		}
		config := all[kind]
		if namespaced && config.Namespaces == nil {
			config.Namespaces = options.DefaultNamespaces
		}
		config.Namespaces = maps.Clone(config.Namespaces)
		for name, namespace := range config.Namespaces {
			namespace.LabelSelector = narrow(namespace.LabelSelector, config.Label, options.DefaultNamespaces[name].LabelSelector)
			config.Namespaces[name] = namespace
		}
		config.Label = narrow(config.Label)
		all[kind] = config
	}
	options.ByObject = all
	return nil
}

// listConsistently keeps an informer from starting at "any version", which an
// API server that lags may answer with objects that the shard has let go.
func listConsistently(lw toolscache.ListerWatcher) toolscache.ListerWatcher {
	next := toolscache.ToListerWatcherWithContext(lw)
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if options.ResourceVersion == "0" {
				options.ResourceVersion = ""
			}
			return next.ListWithContext(ctx, options)
		},
		WatchFuncWithContext: next.WatchWithContext,
	}
}

// informer is that of a resource of the ring. It stays empty until the Lease
// is acquired, because the sharder may be moving the shard's objects until
// then. A field index would start it earlier.
type informer struct {
	toolscache.SharedIndexInformer
	shard Shard
	lease *lease
}

func (i informer) RunWithContext(ctx context.Context) {
	select {
	case <-i.lease.acquired:
		i.SharedIndexInformer.RunWithContext(ctx)
	case <-ctx.Done():
	}
}

// HasSynced lets the manager go on to the election, which follows the sync.
func (i informer) HasSynced() bool {
	return !i.lease.wasAcquired() || i.SharedIndexInformer.HasSynced()
}

func (i informer) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandler(returns{h, i.shard})
}

func (i informer) AddEventHandlerWithResyncPeriod(h toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandlerWithResyncPeriod(returns{h, i.shard}, period)
}

func (i informer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandlerWithOptions(returns{h, i.shard}, options)
}

// returns announces an object as new when its drain label goes. If it has left
// and come back while the watch was broken, that update is all that shows, and
// a predicate may hide it.
type returns struct {
	toolscache.ResourceEventHandler
	shard Shard
}

func (h returns) OnUpdate(before, after any) {
	h.ResourceEventHandler.OnUpdate(before, after)
	if h.draining(before) && !h.draining(after) {
		h.OnAdd(after, false)
	}
}

func (h returns) draining(item any) bool {
	object, ok := item.(client.Object)
	return ok && h.shard.Draining(object)
}
