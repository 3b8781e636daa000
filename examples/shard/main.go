// Command shard is a small sharded controller. For each ConfigMap it keeps a
// Secret of the same name that holds a checksum of the ConfigMap's data.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"sharder/examples/shard/sharding"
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
	ownObjects := cacheOf(o.namespace, o.shard.Selector())
	managerOptions := manager.Options{Cache: ownObjects, Metrics: metricsserver.Options{BindAddress: "0"}}
	if err := o.shard.Configure(restConfig, &managerOptions); err != nil {
		return err
	}

	// With no provider, the manager reconciles in its own cluster.
	var provider multicluster.Provider
	workloads := newFleet(ownObjects)
	switch {
	case o.workloadKubeconfig != "":
		provider = fileProvider{fleet: workloads, path: o.workloadKubeconfig}
	case o.workloadSecrets != "":
		provider = workloads
		selector := labels.Set{kubeconfigSecretLabel: "true"}
		if o.ownClusters {
			selector = labels.Merge(selector, o.shard.Labels())
		}
		managerOptions.Cache = cacheOf(o.workloadSecrets, selector.AsSelector())
	}

	mgr, err := mcmanager.New(restConfig, provider, managerOptions)
	if err != nil {
		return err
	}
	if err := addChecksumController(mgr, o); err != nil {
		return err
	}
	if o.workloadSecrets != "" {
		if err := addClusterSecretController(mgr, workloads, o); err != nil {
			return err
		}
	}
	return mgr.Start(signals.SetupSignalHandler())
}

func cacheOf(namespace string, selector labels.Selector) cache.Options {
	return cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultLabelSelector: selector}
}
