package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// fleet is the multicluster.Provider of the clusters that the shard is
// connected to. Unlike the stock providers, it can wait for a disconnect.
type fleet struct {
	options     []cluster.Option
	connections sync.Map // name of the cluster → *connection
}

type connection struct {
	cluster.Cluster
	// close returns once the cluster's watches have stopped.
	close func()
}

func newFleet(options ...cluster.Option) *fleet { return &fleet{options: options} }

func (f *fleet) Get(_ context.Context, name string) (cluster.Cluster, error) {
	if found, ok := f.connections.Load(name); ok {
		return found.(*connection).Cluster, nil
	}
	return nil, multicluster.ErrClusterNotFound
}

func (f *fleet) IndexField(context.Context, client.Object, string, client.IndexerFunc) error {
	return errors.ErrUnsupported
}

// connect starts to reconcile in a cluster, as soon as that can be reached.
func (f *fleet) connect(ctx context.Context, name string, config *rest.Config, controllers multicluster.Aware) error {
	config.QPS = -1 // Leave throttling to the server's Priority and Fairness.
	workload, err := cluster.New(config, f.options...)
	if err != nil {
		return fmt.Errorf("cluster %q: %w", name, err)
	}
	logger := log.Log.WithValues("cluster", name)
	ctx, cancel := context.WithCancel(ctx)
	var watches sync.WaitGroup
	watches.Go(func() {
		if err := workload.Start(ctx); err != nil {
			logger.Error(err, "Cannot start the cache")
		}
	})
	f.connections.Store(name, &connection{Cluster: workload, close: func() {
		cancel()
		watches.Wait()
		logger.Info("Disconnected from cluster")
	}})

	go func() {
		err := wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
			err := engage(ctx, name, workload, controllers)
			if err != nil && ctx.Err() == nil {
				logger.Error(err, "Cannot connect to cluster")
			}
			return err == nil, nil
		})
		if err == nil {
			logger.Info("Connected to cluster")
		}
	}()
	return nil
}

// engage fills the cache first: Engage holds a lock while it waits for that, so
// one slow cluster would keep all others out.
func engage(ctx context.Context, name string, workload cluster.Cluster, controllers multicluster.Aware) error {
	for _, kind := range []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}} {
		if _, err := workload.GetCache().GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	if !workload.GetCache().WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	return controllers.Engage(ctx, name, workload)
}

func (f *fleet) disconnect(name string) {
	if found, ok := f.connections.LoadAndDelete(name); ok {
		found.(*connection).close()
	}
}
