// Clusters from SIG Multicluster's ClusterProfiles.

package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

const profilesCRD = "clusterprofiles.multicluster.x-k8s.io"

// serveProfiles defines ClusterProfiles with no schema, and serves that version
// alone. The CRD outlasts the test, because a new one delays creates by seconds.
func serveProfiles(t *testing.T, served string) {
	t.Helper()
	others := slices.DeleteFunc([]string{"v1alpha1", "v1alpha2", "v1beta1"}, func(version string) bool { return version == served })
	var versions []string
	for _, version := range append([]string{served}, others...) {
		versions = append(versions, fmt.Sprintf(`{name: %s, served: %t, storage: %t, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, version, version == served, version == "v1alpha1"))
	}
	control.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %s
  annotations: {api-approved.kubernetes.io: "unapproved, for tests only"}
spec:
  group: multicluster.x-k8s.io
  names: {kind: ClusterProfile, plural: clusterprofiles}
  scope: Namespaced
  versions: [%s]`, profilesCRD, strings.Join(versions, ", ")))
}

func removeProfilesCRD(t *testing.T) {
	t.Helper()
	crd := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": map[string]any{"name": profilesCRD}}}
	harness.Must(t, client.IgnoreNotFound(control.Client.Delete(ctx, crd)))
	harness.Eventually(t, "the CRD is gone", func() error {
		return harness.Equal(apierrors.IsNotFound(control.Client.Get(ctx, client.ObjectKeyFromObject(crd), crd)), true)
	})
}

// access is an entry of a profile's accessProviders or credentialProviders.
type access struct {
	Name    string         `json:"name"`
	Cluster map[string]any `json:"cluster"`
}

func accessTo(cluster *harness.ControlPlane, provider string) access {
	return access{provider, map[string]any{"server": "https://" + cluster.Address, "certificate-authority-data": cluster.CA.PEM}}
}

// createProfile creates a profile and then its status, as a cluster manager does.
func createProfile(t *testing.T, version, namespace, name string, accessProviders ...access) *unstructured.Unstructured {
	t.Helper()
	profile := control.CreateCustom(t, "multicluster.x-k8s.io/"+version, "ClusterProfile", namespace, name)
	setAccess(t, profile, accessProviders, nil)
	return profile
}

func setAccess(t *testing.T, profile *unstructured.Unstructured, accessProviders, credentialProviders []access) {
	t.Helper()
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"accessProviders": accessProviders, "credentialProviders": credentialProviders}})
	harness.Must(t, err)
	harness.Must(t, control.Client.Status().Patch(ctx, profile, client.RawPatch("application/merge-patch+json", patch)))
}

func TestProfilesAreFollowedInWhicheverVersionIsServed(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	removeProfilesCRD(t)
	sharder := startDiscreetSharder(t, "--workload-cluster-profiles="+namespace, allowLoopback,
		harness.ProviderFlag(t, startCloud(t, eu).Provider("eu-cloud"), startCloud(t, us).Provider("us-cloud")))
	sharder.WaitForLog(profilesCRD)
	waitForOutput(t, sharder, "problems", profilesCRD)

	t.Log("The CRD arrives. A profile in another namespace is no cluster.")
	serveProfiles(t, "v1alpha2")
	createProfile(t, "v1alpha2", ring.Namespace, "elsewhere", accessTo(us, "us-cloud"))
	createProfile(t, "v1alpha2", namespace, "eu", accessTo(eu, "eu-cloud"))
	expectNoService(t, ring, us, eu)

	t.Log("An upgrade replaces the version.")
	serveProfiles(t, "v1beta1")
	expectService(t, ring, eu)
	profile := createProfile(t, "v1beta1", namespace, "us", accessTo(us, "us-cloud"))
	expectService(t, ring, us, eu)
	if problems := sharder.Ctl(t, "problems").Stdout; strings.Contains(problems, profilesCRD) {
		t.Errorf("the CRD is still reported:\n%s", problems)
	}

	control.Delete(t, profile)
	waitForClusters(ring, 1, 1)
	expectNoService(t, ring, us, eu)
}

func TestAProfileChoosesAProviderAndPassesItsExtensions(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	cloud := startCloud(t, eu)
	open := cloud.Provider("open", "open").WithEnv("SHARED", "admin's").WithPolicies("Append", "AppendIfNotExists")
	open.Exec.ProvideClusterInfo = true
	serveProfiles(t, "v1alpha1")
	startDiscreetSharder(t, "--workload-cluster-profiles="+namespace, allowLoopback, harness.ProviderFlag(t, open, cloud.Provider("strict", "strict")))
	extended := func(provider, region string) access {
		entry := accessTo(eu, provider)
		entry.Cluster["extensions"] = []map[string]any{
			{"name": "client.authentication.k8s.io/exec", "extension": map[string]string{"clusterName": "eu"}},
			{"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-args", "extension": []string{"--region", region}},
			{"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs", "extension": map[string]string{"SHARED": "profile's", "KEY": confidential}},
		}
		return entry
	}
	profile := createProfile(t, "v1alpha1", namespace, "chooser", accessTo(eu, "unlisted"))
	control.WaitForEvent(t, "ClusterProfile", "chooser", "InvalidClusterProfile", "--clusterprofile-provider-file")
	runWith := func(accessProviders, credentialProviders []access) harness.PluginRun {
		return runFor(t, ring, cloud, func() { setAccess(t, profile, accessProviders, credentialProviders) })
	}

	t.Log("The older field works, and by default a profile adds nothing.")
	run := runWith(nil, []access{extended("strict", "old")})
	expectRun(t, run, map[string]string{"SHARED": "", "KEY": ""}, "strict")

	t.Log("The file's order chooses the provider, and for one name the newer field counts.")
	run = runWith([]access{accessTo(us, "unlisted"), accessTo(us, "strict"), extended("open", "new")}, []access{extended("open", "old")})
	expectRun(t, run, map[string]string{"SHARED": "admin's", "KEY": confidential}, "open", "--region", "new")
	var info struct {
		Spec struct {
			Cluster struct {
				Server string
				Config map[string]string
			}
		}
	}
	harness.Must(t, json.Unmarshal([]byte(run.Getenv("KUBERNETES_EXEC_INFO")), &info))
	harness.Must(t, harness.Equal(info.Spec.Cluster.Server, "https://"+eu.Address))
	harness.Must(t, harness.Equal(info.Spec.Cluster.Config, map[string]string{"clusterName": "eu"}))

	t.Log("Arguments do not pile up in the provider.")
	expectRun(t, runWith([]access{extended("open", "newer")}, nil), nil, "open", "--region", "newer")
}

func TestAProfileIsSelectedAndHandedOverAsASecretIs(t *testing.T) {
	ring := newRing(t, "{partitionBy: Cluster, clusterSelector: {matchLabels: {stage: prod}}}")
	namespace := secretsNamespace(t, ring)
	serveProfiles(t, "v1alpha2")
	profile := createProfile(t, "v1alpha2", namespace, "eu", accessTo(eu, "eu-cloud"))
	unselected := createProfile(t, "v1alpha2", namespace, "us", accessTo(us, "us-cloud"))
	startDiscreetSharder(t, "--workload-cluster-profiles="+namespace, allowLoopback,
		harness.ProviderFlag(t, startCloud(t, eu).Provider("eu-cloud"), startCloud(t, us).Provider("us-cloud")))
	a := ring.ManualShard("a")
	ring.WaitForEvent("NoClusterSelected")

	control.Patch(t, profile, "metadata: {labels: {stage: prod}}")
	ring.WaitUntilOn("a", profile)

	t.Log("The handover comes after an upgrade of the CRD.")
	serveProfiles(t, "v1beta1")
	profile.SetAPIVersion("multicluster.x-k8s.io/v1beta1")
	unselected.SetAPIVersion(profile.GetAPIVersion())
	expectHandoverOfCluster(t, ring, a, profile)

	harness.Must(t, harness.Equal(ring.ShardOf(unselected), ""))
	waitForClusters(ring, 1, 1)
}
