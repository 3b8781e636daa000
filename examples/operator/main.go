// Command operator is an ordinary controller that knows nothing of sharding, for
// sharder-run to make a shard of. It keeps a Secret for each ConfigMap. As many
// operators do, it elects a leader, applies on the server's side, and copies an
// object's labels into what it makes.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	namespace = flag.String("namespace", "default", "reconcile this namespace, and elect a leader there")
	inCluster = flag.Bool("in-cluster", false, "use nothing but the Pod's service account")
	health    = flag.String("health-address", "0", "serve /healthz there")
	workers   = flag.Int("workers", 8, "reconciliations that may run at once")
	work      = flag.Duration("work", 0, "time that each reconciliation pretends to work")
	resync    = flag.Duration("resync", 0, "reconcile each object again after this time")
	children  = flag.Bool("children", true, "keep the Secrets")
)

func main() {
	flag.Parse()
	log.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

func run() error {
	load := config.GetConfig
	if *inCluster {
		load = rest.InClusterConfig
	}
	restConfig, err := load()
	if err != nil {
		return err
	}
	restConfig.QPS = -1
	mgr, err := manager.New(restConfig, manager.Options{
		Cache:                   cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
		Metrics:                 metricsserver.Options{BindAddress: "0"},
		HealthProbeBindAddress:  *health,
		LeaderElection:          true,
		LeaderElectionID:        "operator",
		LeaderElectionNamespace: *namespace,
	})
	if err != nil {
		return err
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	err = builder.ControllerManagedBy(mgr).
		For(&corev1.ConfigMap{}).
		Owns(&corev1.Secret{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: *workers}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), reconciler{mgr.GetClient()}))
	if err != nil {
		return err
	}
	return mgr.Start(signals.SetupSignalHandler())
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, owner *corev1.ConfigMap) (reconcile.Result, error) {
	defer record(client.ObjectKeyFromObject(owner), time.Now())
	time.Sleep(*work)
	if !*children {
		return reconcile.Result{RequeueAfter: *resync}, nil
	}
	child := corev1apply.Secret(owner.Name, owner.Namespace).
		WithOwnerReferences(metav1apply.OwnerReference().WithAPIVersion("v1").WithKind("ConfigMap").
			WithName(owner.Name).WithUID(owner.UID).WithController(true)).
		WithData(map[string][]byte{"labels": []byte(labels.Set(owner.Labels).String())})
	if err := r.Apply(ctx, child, client.FieldOwner("operator"), client.ForceOwnership); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: *resync}, nil
}

// record appends a reconciliation to the file $RECORDS, if there is one. The
// demo and the tests compare the files of all shards.
func record(object client.ObjectKey, began time.Time) {
	file, err := os.OpenFile(os.Getenv("RECORDS"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return
	}
	defer file.Close()
	const line = `{"event": %q, "object": %q, "time": %d, "process": %d}` + "\n"
	fmt.Fprintf(file, line+line, "start", object, began.UnixNano(), os.Getpid(), "end", object, time.Now().UnixNano(), os.Getpid())
}
