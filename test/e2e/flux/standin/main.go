// Standin plays kustomize-controller or helm-controller in the tests. Its flags,
// label selector, election and log format come from Flux's runtime library, as
// theirs do. It applies nothing, but reports progress the way they do.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	fluxcontroller "github.com/fluxcd/pkg/runtime/controller"
	"github.com/fluxcd/pkg/runtime/leaderelection"
	"github.com/fluxcd/pkg/runtime/logger"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var kinds = map[string]schema.GroupVersionKind{
	"kustomize-controller": {Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Kind: "Kustomization"},
	"helm-controller":      {Group: "helm.toolkit.fluxcd.io", Version: "v2", Kind: "HelmRelease"},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	var (
		election leaderelection.Options
		watch    fluxcontroller.WatchOptions
		logs     logger.Options
	)
	election.BindFlags(pflag.CommandLine)
	watch.BindFlags(pflag.CommandLine)
	logs.BindFlags(pflag.CommandLine)
	name := pflag.String("controller", "kustomize-controller", "The controller to play.")
	metricsAddress := pflag.String("metrics-addr", "0", "Where to serve metrics.")
	healthAddress := pflag.String("health-addr", "0", "Where to serve probes.")
	pflag.Parse()
	logger.SetLogger(logger.NewLogger(logs))

	kind, known := kinds[*name]
	if !known {
		return fmt.Errorf("--controller must be kustomize-controller or helm-controller, not %q", *name)
	}
	selector, err := fluxcontroller.GetWatchSelector(watch)
	if err != nil {
		return err
	}
	lease := *name + "-leader-election"
	if watch.LabelSelector != "" {
		lease = leaderelection.GenerateID(lease, watch.LabelSelector)
	}
	namespace := os.Getenv(fluxcontroller.EnvRuntimeNamespace)
	watched := cache.Options{DefaultLabelSelector: selector}
	if !watch.AllNamespaces {
		watched.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}

	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Cache:                         watched,
		Client:                        client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		Controller:                    config.Controller{MaxConcurrentReconciles: 4},
		Metrics:                       metricsserver.Options{BindAddress: *metricsAddress},
		HealthProbeBindAddress:        *healthAddress,
		LeaderElection:                election.Enable,
		LeaderElectionID:              lease,
		LeaderElectionNamespace:       namespace,
		LeaderElectionReleaseOnCancel: election.ReleaseOnCancel,
		LeaseDuration:                 &election.LeaseDuration,
		RenewDeadline:                 &election.RenewDeadline,
		RetryPeriod:                   &election.RetryPeriod,
	})
	if err != nil {
		return err
	}
	r := &reconciler{manager: manager, kind: kind}
	err = ctrl.NewControllerManagedBy(manager).For(r.newObject()).
		WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(r)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

type reconciler struct {
	manager ctrl.Manager
	kind    schema.GroupVersionKind
}

func (r *reconciler) newObject() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(r.kind)
	return object
}

// Reconcile is Progressing until the ConfigMaps in spec.healthChecks exist.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	object := r.newObject()
	if err := r.manager.GetClient().Get(ctx, request.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.setCondition(ctx, object, meta.ReconcilingCondition, meta.ProgressingReason); err != nil {
		return ctrl.Result{}, err
	}
	checks, _, _ := unstructured.NestedSlice(object.Object, "spec", "healthChecks")
	for _, check := range checks {
		key := client.ObjectKey{Namespace: request.Namespace, Name: fmt.Sprint(check.(map[string]any)["name"])}
		err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			err := r.manager.GetAPIReader().Get(ctx, key, &corev1.ConfigMap{})
			return err == nil, client.IgnoreNotFound(err)
		})
		if err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := r.setCondition(ctx, object, meta.ReadyCondition, meta.ReconciliationSucceededReason); err != nil {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).Info("Reconciliation finished")
	return ctrl.Result{}, nil
}

// setCondition makes this the object's only condition.
func (r *reconciler) setCondition(ctx context.Context, object *unstructured.Unstructured, condition, reason string) error {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": %q, "status": %q, "reason": %q, "message": "", "lastTransitionTime": %q}]}}`,
		condition, metav1.ConditionTrue, reason, time.Now().UTC().Format(time.RFC3339))
	return r.manager.GetClient().Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}
