// Standin plays kustomize-controller or helm-controller in the tests. Its flags,
// label selector, election and log format come from Flux's runtime library, as
// theirs do. It applies nothing, but reports progress the way they do.
package main

import (
	"context"
	"encoding/json"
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
	progressing := condition(meta.ReconcilingCondition, metav1.ConditionTrue, meta.ProgressingReason)
	// No chart is ever ready, and helm-controller then gives up in this state.
	if _, found, _ := unstructured.NestedMap(object.Object, "spec", "chartRef"); found {
		return ctrl.Result{}, r.setConditions(ctx, object, progressing, condition(meta.ReadyCondition, metav1.ConditionFalse, "SourceNotReady"))
	}
	if err := r.setConditions(ctx, object, progressing); err != nil {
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
	if err := r.setConditions(ctx, object, condition(meta.ReadyCondition, metav1.ConditionTrue, meta.ReconciliationSucceededReason)); err != nil {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).Info("Reconciliation finished")
	return ctrl.Result{}, nil
}

func condition(conditionType string, status metav1.ConditionStatus, reason string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, LastTransitionTime: metav1.Now()}
}

// setConditions makes these the object's only conditions.
func (r *reconciler) setConditions(ctx context.Context, object *unstructured.Unstructured, conditions ...metav1.Condition) error {
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"conditions": conditions}})
	if err != nil {
		return err
	}
	return r.manager.GetClient().Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}
