// Package fleet runs one sharder for a control cluster and two workload
// clusters, all three real. The workload clusters know nothing of rings.
//
// Each test starts a sharder with providers of its own, so they take turns.
package fleet

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

var (
	ctx             = context.Background()
	control, eu, us *harness.ControlPlane
)

func TestMain(m *testing.M) {
	os.Exit(harness.Run("fleet", func(t harness.T) {
		control = harness.StartControlPlane(t, harness.Options{})
		eu = harness.StartControlPlane(t, harness.Options{Bare: true})
		us = harness.StartControlPlane(t, harness.Options{Bare: true})
		if m.Run() != 0 {
			t.Errorf("some tests failed")
		}
	}))
}

// newRing creates a ring whose namespace exists in all three clusters.
func newRing(t *testing.T, spec string) *harness.Ring {
	t.Helper()
	ring := control.NewRing(t, spec)
	eu.CreateNamespace(t, ring.Namespace, nil)
	us.CreateNamespace(t, ring.Namespace, nil)
	return ring
}

// ringOfOne is a newRing whose only shard is "a".
func ringOfOne(t *testing.T, spec string) *harness.Ring {
	t.Helper()
	ring := newRing(t, spec)
	ring.ManualShard("a")
	return ring
}

func admin(name string, cluster *harness.ControlPlane) *clientcmdapi.Config {
	return cluster.KubeconfigFor(name, cluster.Admin())
}

// merged is one kubeconfig with the contexts of all. It has no current one.
func merged(configs ...*clientcmdapi.Config) *clientcmdapi.Config {
	all := clientcmdapi.NewConfig()
	for _, one := range configs {
		maps.Copy(all.Clusters, one.Clusters)
		maps.Copy(all.AuthInfos, one.AuthInfos)
		maps.Copy(all.Contexts, one.Contexts)
	}
	return all
}

func serialised(t *testing.T, config *clientcmdapi.Config) []byte {
	t.Helper()
	content, err := clientcmd.Write(*config)
	harness.Must(t, err)
	return content
}

func workloadKubeconfig(t *testing.T, configs ...*clientcmdapi.Config) string {
	t.Helper()
	return "--workload-kubeconfig=" + harness.WriteKubeconfig(t, merged(configs...))
}

// secretsNamespace makes a place for cluster Secrets, beside the ring's own.
func secretsNamespace(t *testing.T, ring *harness.Ring) string {
	t.Helper()
	return control.CreateNamespace(t, ring.Namespace+"-clusters", nil).Name
}

// kubeconfigSecret creates a Secret in multicluster-runtime's form, which is
// named after the kubeconfig's context.
func kubeconfigSecret(t *testing.T, namespace string, config *clientcmdapi.Config) *corev1.Secret {
	t.Helper()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: config.CurrentContext,
			Labels: map[string]string{"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}},
		Data: map[string][]byte{"kubeconfig": serialised(t, config)},
	}
	control.Create(t, secret)
	return secret
}

func newObject(t *testing.T, cluster *harness.ControlPlane, ring *harness.Ring) *corev1.ConfigMap {
	t.Helper()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, GenerateName: "new-"}}
	cluster.Create(t, object)
	return object
}

// expectService waits until a ringOfOne has labelled a new object, and all
// others, in each of the clusters.
func expectService(t *testing.T, ring *harness.Ring, clusters ...*harness.ControlPlane) {
	t.Helper()
	for _, cluster := range clusters {
		newObject(t, cluster, ring)
		waitUntilAllOn(t, ring, cluster, "a")
	}
}

// expectNoService checks that a new object in ignored is still unlabelled when
// later ones in served have their labels.
func expectNoService(t *testing.T, ring *harness.Ring, ignored, served *harness.ControlPlane) {
	t.Helper()
	object := newObject(t, ignored, ring)
	expectService(t, ring, served, served, served)
	harness.Must(t, harness.Equal(ignored.Metadata(t, object).Labels[ring.ShardLabel()], ""))
}

func waitUntilAllOn(t *testing.T, ring *harness.Ring, cluster *harness.ControlPlane, shard string) {
	t.Helper()
	harness.Eventually(t, "all objects are on "+shard, func() error {
		return ring.Settled(cluster, func(string) string { return shard })
	})
}

// waitUntilSettled waits until each object of the cluster with that name is on
// its own owner among shards.
func waitUntilSettled(t *testing.T, ring *harness.Ring, name string, cluster *harness.ControlPlane, shards ...string) {
	t.Helper()
	placement := harness.NewTokenRing(shards...)
	harness.Eventually(t, fmt.Sprintf("cluster %s is settled on %v", name, shards), func() error {
		return ring.Settled(cluster, func(object string) string { return placement.Owner(name + "/" + ring.Key(object)) })
	})
}

// waitForClusters waits until the ring's status has these figures and names.
func waitForClusters(ring *harness.Ring, selected, ready int, failing ...string) {
	ring.WaitForStatus("sums up its clusters", func(s harness.RingStatus) error {
		var names []string
		for _, cluster := range s.Clusters.Failing {
			names = append(names, cluster.Name)
		}
		slices.Sort(names)
		if err := harness.Equal([]any{s.Clusters.Selected, s.Clusters.Ready, names}, []any{selected, ready, failing}); err != nil {
			return fmt.Errorf("%w: %+v", err, s.Clusters.Failing)
		}
		return nil
	})
}

// workloadAccount installs deploy/workload-cluster, grants its service account
// these verbs on what rings shard, and returns a kubeconfig with its token.
func workloadAccount(t *testing.T, name string, cluster *harness.ControlPlane, verbs string) *clientcmdapi.Config {
	t.Helper()
	cluster.Kubectl(t, "apply", "-k", harness.RepoPath("deploy", "workload-cluster"))
	cluster.Apply(t, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rings}
rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [%s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rings}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rings}
subjects: [{kind: ServiceAccount, namespace: sharding-system, name: sharder}]`, verbs))
	return cluster.KubeconfigFor(name, &clientcmdapi.AuthInfo{Token: cluster.Token(t, harness.SharderNamespace, "sharder")})
}

const allVerbs = "get, list, watch, patch"
