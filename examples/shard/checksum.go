package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"sharder/sharding"
)

// checksumController keeps a Secret with the checksum of each ConfigMap.
type checksumController struct {
	options
	clusters mcmanager.Manager
	recorder *recorder
}

func addChecksumController(shard *sharding.Manager, mgr mcmanager.Manager, o options) error {
	recorder, err := openRecorder(o.records)
	if err != nil {
		return err
	}
	reconciler := &checksumController{options: o, clusters: mgr, recorder: recorder}
	return mcbuilder.ControllerManagedBy(mgr).
		For(&corev1.ConfigMap{}).
		Owns(&corev1.Secret{}).
		WithOptions(mccontroller.Options{MaxConcurrentReconciles: o.workers}).
		Complete(sharding.FleetGate(shard, mgr, &corev1.ConfigMap{}, reconciler))
}

func (c *checksumController) Reconcile(ctx context.Context, request mcreconcile.Request) (reconcile.Result, error) {
	cluster, err := c.clusters.GetCluster(ctx, request.ClusterName)
	if err != nil {
		return reconcile.Result{}, err
	}
	configMap := &corev1.ConfigMap{}
	if err := cluster.GetClient().Get(ctx, request.NamespacedName, configMap); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	object := path.Join(request.ClusterName, request.Namespace, request.Name)
	c.recorder.record("start", object)
	defer c.recorder.record("end", object)
	time.Sleep(c.work)
	if err := c.writeChecksum(ctx, cluster.GetClient(), configMap); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: c.resync}, nil
}

func (c *checksumController) writeChecksum(ctx context.Context, api client.Client, configMap *corev1.ConfigMap) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: configMap.Namespace, Name: configMap.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, api, secret, func() error {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", configMap.Data, configMap.BinaryData))
		secret.Data = map[string][]byte{"sha256": fmt.Appendf(nil, "%x", sum)}
		return controllerutil.SetControllerReference(configMap, secret, api.Scheme())
	})
	// A child can exist and be missing from the cache, because its label has yet
	// to follow its owner's. When it arrives, the owner is reconciled again.
	return ignoreConflict(client.IgnoreAlreadyExists(err))
}

// ignoreConflict drops an error that needs no retry: the newer version is on
// its way through the watch, unless the object has left the shard.
func ignoreConflict(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return err
}
