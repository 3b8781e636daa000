package main

import (
	"bytes"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// fileProvider connects to the cluster of each context in a kubeconfig.
type fileProvider struct {
	*fleet
	path string
}

// Start is called once the shard holds its Lease.
func (p fileProvider) Start(ctx context.Context, controllers multicluster.Aware) error {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: p.path}).Load()
	if err != nil {
		return err
	}
	for name := range file.Contexts {
		config, err := clientcmd.NewNonInteractiveClientConfig(*file, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
		if err != nil {
			return err
		}
		if err := p.connect(ctx, name, config, controllers); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

const kubeconfigSecretLabel = "sigs.k8s.io/multicluster-runtime-kubeconfig"

// clusterSecretController connects to the cluster of each kubeconfig Secret in
// the manager's cache. With --own-clusters the cache holds only the shard's own.
// It has one worker, so its state needs no lock.
type clusterSecretController struct {
	options
	mgr         mcmanager.Manager
	fleet       *fleet
	kubeconfigs map[string][]byte
}

func addClusterSecretController(mgr mcmanager.Manager, workloads *fleet, o options) error {
	return builder.ControllerManagedBy(mgr.GetLocalManager()).
		For(&corev1.Secret{}).
		Complete(&clusterSecretController{options: o, mgr: mgr, fleet: workloads, kubeconfigs: map[string][]byte{}})
}

func (c *clusterSecretController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	control := c.mgr.GetLocalManager().GetClient()
	secret := &corev1.Secret{}
	if err := control.Get(ctx, request.NamespacedName, secret); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	draining := c.ownClusters && c.shard.Draining(secret)
	kubeconfig := secret.Data["kubeconfig"]
	if !draining && bytes.Equal(kubeconfig, c.kubeconfigs[request.Name]) {
		return reconcile.Result{}, nil
	}

	c.fleet.disconnect(request.Name)
	delete(c.kubeconfigs, request.Name)
	if draining {
		return reconcile.Result{}, c.shard.Acknowledge(ctx, control, secret)
	}
	if len(kubeconfig) == 0 {
		return reconcile.Result{}, nil
	}
	// A kubeconfig can run programs. As with multicluster-runtime's own
	// provider, whoever may write these Secrets is trusted.
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	if err := c.fleet.connect(ctx, request.Name, config, c.mgr); err != nil {
		return reconcile.Result{}, err
	}
	c.kubeconfigs[request.Name] = kubeconfig
	return reconcile.Result{}, nil
}
