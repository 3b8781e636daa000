package sharding_test

import (
	"context"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"sharder/sharding"
)

// This is a whole shard of the ring "example". It keeps a Secret for each ConfigMap.
func Example() {
	ctrl.SetLogger(klog.Background())
	mgr, err := sharding.NewManager(ctrl.GetConfigOrDie(), sharding.Shard{
		Ring:                "example",
		Name:                os.Getenv("POD_NAME"),
		LeaseNamespace:      os.Getenv("POD_NAMESPACE"),
		Resources:           []client.Object{&corev1.ConfigMap{}},
		ControlledResources: []client.Object{&corev1.Secret{}},
	}, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}

	err = ctrl.NewControllerManagedBy(mgr).
		For(&corev1.ConfigMap{}).
		Owns(&corev1.Secret{}).
		Complete(mgr.Gate(&corev1.ConfigMap{}, reconciler{mgr.GetClient()}))
	if err != nil {
		log.Fatal(err)
	}

	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}

// reconciler knows nothing of sharding.
type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	configMap := &corev1.ConfigMap{}
	if err := r.Get(ctx, request.NamespacedName, configMap); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	secret := &corev1.Secret{ObjectMeta: ctrl.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	if err := ctrl.SetControllerReference(configMap, secret, r.Scheme()); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, client.IgnoreAlreadyExists(r.Create(ctx, secret))
}
