package deploy

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sharder/test/e2e/harness"
)

// everything turns on in the chart what all the components together do.
const everything = `
admissionPolicy: {enabled: true}
alerts: {enabled: true}
existingConfigMap: sharder-config
credentialPlugins:
  existingConfigMap: sharder-providers
  binaries: [{name: argocd-k8s-auth, image: "argocd:v3.5.1", path: /usr/local/bin/argocd}]
dashboard: {enabled: true}
networkPolicy: {enabled: true}
serviceMonitor: {enabled: true}
workloadAllowedServers: ["a.example.com:443", "*.example.org:*"]
workloadClusterProfiles: {namespace: sharding-profiles, partitionByCluster: true}
workloadKubeconfig: {secretName: sharder-workload-kubeconfig}
workloadSecrets: {namespace: sharding-clusters, partitionByCluster: true}`

func allComponents(t *testing.T) (names []string) {
	entries, err := os.ReadDir(harness.RepoPath("deploy", "components"))
	harness.Must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestTheChartAndKustomizeAgree(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		for values, components := range map[string][]string{"": nil, everything: allComponents(t)} {
			// Kustomize takes the allowed servers through a variable, and the chart writes them out.
			want := parse(t, strings.Replace(kustomize(t, overlay(t, components...)), "$(ALLOWED_SERVERS)", "a.example.com:443,*.example.org:*", 1))
			delete(containerField("").in(t, want).(map[string]any), "env")
			maps.DeleteFunc(want, func(_ string, object *unstructured.Unstructured) bool { return object.GetKind() == "Namespace" })
			got := helm.render(t, values)
			for _, object := range got {
				unstructured.RemoveNestedField(object.Object, "metadata", "labels", "app.kubernetes.io/managed-by")
				if object.GetKind() == "CustomResourceDefinition" {
					harness.Must(t, harness.Equal(object.GetAnnotations(), map[string]string{"helm.sh/resource-policy": "keep"}))
					object.SetAnnotations(nil)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("with the components %v (-kustomize +helm):\n%s", components, diff)
			}
		}
	})
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		for values, message := range map[string]string{
			"replicaCount: 3": "replicaCount",
			"workloadSecrets: {partitionByCluster: true}":                "need workloadSecrets.namespace",
			"{config: {gracefulShutDown: 5s}, existingConfigMap: other}": "not both",
			"image: {pullPolicy: always}":                                "IfNotPresent",
			"image: {digest: 0123abcd}":                                  `write it as "sha256:"`,
			"image: {tag: v1@" + digest + ", digest: " + digest + "}":    "keep only the one in image.digest",
			"commonLabels: {app.kubernetes.io/component: ours}":          "cannot set app.kubernetes.io/component",
			"commonLabels: {version: 1.10}":                              "string",
			"podDisruptionBudget: {minAvailable: 0, maxUnavailable: 1}":  "not both",
			"podDisruptionBudget: {minAvailable: half}":                  "give a number of pods, or a percentage",
			"serviceAccount: {name: Our_Sharder}":                        "use lower-case letters",
			"securityContext: {fsGroup: 2000}":                           "move fsGroup to podSecurityContext",
			"podSecurityContext: {readOnlyRootFilesystem: true}":         "move readOnlyRootFilesystem to securityContext",
			"{existingConfigMap: ours, extraVolumes: [{name: config}]}":  `already has a volume named "config"`,
			"extraVolumeMounts: [{name: ca, mountPath: /ca}]":            `no volume named "ca"; add it to extraVolumes`,
			"topologySpreadConstraints: [{topologyKey: rack}]":           "maxSkew",
		} {
			helm.expectRefusal(t, values, message)
		}
	})
}

func TestTheChartWorksInAnotherNamespace(t *testing.T) {
	t.Parallel()
	rendered := harness.Output(t, helm("helm-4").template(t, "platform", "config: {leaderElection: {resourceName: our-sharder}}"))
	if strings.Contains(rendered, harness.SharderNamespace) {
		t.Errorf("the release still mentions %s", harness.SharderNamespace)
	}
	cp := harness.StartControlPlane(t, harness.Options{Bare: true})
	cp.CreateNamespace(t, "platform", nil)
	cp.Apply(t, rendered)
	objects := parse(t, rendered)
	config := as[corev1.ConfigMap](t, objects["ConfigMap platform/sharder-config"]).Data["config"]
	runPod(t, cp, as[appsv1.Deployment](t, objects["Deployment platform/sharder"]),
		"/etc/sharder/config/config", harness.WriteFile(t, "config", []byte(config)))

	ring := cp.NewRing(t, "namespaceSelector: null")
	grantRing(t, cp, "platform")
	ring.ManualShard("a")
	own := cp.CreateConfigMaps(t, "platform", "own", 1)[0]
	ring.WaitUntilOn("a", ring.CreateObjects("object", 1)[0])
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
	harness.Must(t, harness.Equal(ring.ShardOf(own), ""))
}
