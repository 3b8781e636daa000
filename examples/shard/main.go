// Command shard is a small sharded controller. For each ConfigMap it keeps a
// Secret of the same name that holds a checksum of the ConfigMap's data.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"sharder/sharding"
)

type options struct {
	shard     sharding.Shard
	namespace string

	workers       int
	work, resync  time.Duration
	labelChildren bool
	records       string

	workloadKubeconfig, workloadSecrets string
	ownClusters                         bool
}

func parseFlags() (o options, err error) {
	hostname, _ := os.Hostname() // Without one, --name is required.
	flag.StringVar(&o.shard.Ring, "ring", "example", "name of the ControllerRing")
	flag.StringVar(&o.shard.Name, "name", hostname, "name of this shard and of its Lease")
	flag.StringVar(&o.shard.LeaseNamespace, "lease-namespace", "default", "namespace of the Lease")
	flag.DurationVar(&o.shard.LeaseDuration, "lease-duration", 15*time.Second, "duration of the Lease; renewals scale with it")
	flag.StringVar(&o.namespace, "namespace", "", "reconcile only this namespace")
	flag.IntVar(&o.workers, "workers", 8, "reconciliations that may run at once")
	flag.DurationVar(&o.work, "work", 0, "time that each reconciliation pretends to work")
	flag.DurationVar(&o.resync, "resync", 0, "reconcile each object again after this time")
	flag.BoolVar(&o.labelChildren, "label-children", false, "label new Secrets for this shard, which saves the sharder a write")
	flag.StringVar(&o.records, "records", "", "append the start and end of each reconciliation to this `file`")
	flag.StringVar(&o.workloadKubeconfig, "workload-kubeconfig", "", "reconcile in the cluster of each context of this `file`")
	flag.StringVar(&o.workloadSecrets, "workload-secrets", "", "reconcile in the cluster of each kubeconfig Secret in this `namespace`")
	flag.BoolVar(&o.ownClusters, "own-clusters", false, "connect only to clusters whose Secret is assigned to this shard (partitionBy: Cluster)")
	flag.Parse()

	switch {
	case o.shard.Name == "" || o.shard.Ring == "":
		err = errors.New("--name and --ring must not be empty")
	case o.shard.LeaseDuration < time.Second || o.shard.LeaseDuration%time.Second != 0:
		err = errors.New("--lease-duration must be a whole number of seconds, such as 15s")
	case o.workloadKubeconfig != "" && o.workloadSecrets != "":
		err = errors.New("give either --workload-kubeconfig or --workload-secrets, not both")
	case o.ownClusters && o.workloadSecrets == "":
		err = errors.New("--own-clusters needs --workload-secrets")
	}
	return o, err
}

func main() {
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	o, err := parseFlags()
	if err == nil {
		err = run(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "shard:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	o.shard.Resources = []client.Object{&corev1.ConfigMap{}}
	o.shard.ControlledResources = []client.Object{&corev1.Secret{}}
	o.shard.SkipChildLabels = !o.labelChildren

	managerOptions := manager.Options{
		Cache:          cacheOf(o.namespace),
		MapperProvider: fixedMapper,
		Metrics:        metricsserver.Options{BindAddress: "0"},
	}
	newManager := newSingleClusterManager
	if o.workloadKubeconfig != "" || o.workloadSecrets != "" {
		newManager = newFleetManager
	}
	shard, mgr, err := newManager(restConfig, managerOptions, o)
	if err != nil {
		return err
	}
	if err := addChecksumController(shard, mgr, o); err != nil {
		return err
	}
	return mgr.Start(signals.SetupSignalHandler())
}

// newSingleClusterManager has no provider, so it reconciles in its own cluster.
func newSingleClusterManager(config *rest.Config, managerOptions manager.Options, o options) (*sharding.Manager, mcmanager.Manager, error) {
	shard, err := sharding.NewManager(config, o.shard, managerOptions)
	if err != nil {
		return nil, nil, err
	}
	mgr, err := mcmanager.WithMultiCluster(shard, nil)
	return shard, mgr, err
}

func newFleetManager(config *rest.Config, managerOptions manager.Options, o options) (*sharding.Manager, mcmanager.Manager, error) {
	// In the control cluster, the shard watches only the clusters' Secrets.
	selector := labels.Set{kubeconfigSecretLabel: "true"}
	if o.ownClusters {
		selector = labels.Merge(selector, o.shard.Labels())
	}
	managerOptions.Cache = cacheOf(o.workloadSecrets)
	managerOptions.Cache.DefaultLabelSelector = selector.AsSelector()
	shard, err := sharding.NewFleetManager(config, o.shard, managerOptions)
	if err != nil {
		return nil, nil, err
	}

	workloads := newFleet(shard.ConfigureCluster, func(c *cluster.Options) {
		c.Cache, c.MapperProvider = cacheOf(o.namespace), fixedMapper
	})
	var provider multicluster.Provider = workloads
	if o.workloadKubeconfig != "" {
		provider = fileProvider{fleet: workloads, path: o.workloadKubeconfig}
	}
	mgr, err := mcmanager.WithMultiCluster(shard, provider)
	if err != nil {
		return nil, nil, err
	}
	if o.workloadSecrets != "" {
		if err := addClusterSecretController(mgr, workloads, o); err != nil {
			return nil, nil, err
		}
	}
	return shard, mgr, mgr.Add(shard.Acknowledger())
}

func cacheOf(namespace string) cache.Options {
	return cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}
}

// fixedMapper lets a cache be created for a cluster that is down. With selectors
// for some kinds, it would otherwise ask the cluster whether they are namespaced.
func fixedMapper(*rest.Config, *http.Client) (meta.RESTMapper, error) {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	return mapper, nil
}
