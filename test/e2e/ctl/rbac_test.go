package ctl

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"sharder/test/e2e/harness"
)

func aRoleInEachNamespaceIsEnough(t *testing.T, cp *harness.ControlPlane) {
	cp.Kubectl(t, "apply", "-n", harness.SharderNamespace, "-f", harness.RepoPath("deploy", "rbac.yaml"))
	sharderctl := ctl{t, cp.StartSharder(t, "--kubeconfig="+cp.ServiceAccountKubeconfig(t, harness.SharderNamespace, "sharder"))}
	ring := cp.PrepareRing(t, "shop")
	cp.CreateNamespace(t, "blog", nil)
	ring.Create(`{leaseNamespaces: [shop], namespaceSelector: {matchLabels: null,
		matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [shop, blog]}]}}`)
	join(t, cp, ring, "a")
	ring.CreateObjects("site", 3)
	childOf(t, cp, cp.CreateConfigMaps(t, "blog", "post", 2)[0])

	roles := harness.WriteFile(t, "rbac.yaml", []byte(sharderctl.run(exitOK, "rbac", "shop").Stdout))
	expect(t, cp.Kubectl(t, "apply", "-f", roles, "-o", "jsonpath={range .items[*]}{.kind}/{.metadata.namespace} {end}"),
		"Role/blog RoleBinding/blog Role/shop RoleBinding/shop ")
	asJSON := harness.WriteFile(t, "rbac.json", []byte(sharderctl.run(exitOK, "rbac", "shop", "-o", "json", fromCluster).Stdout))
	expect(t, strings.Count(cp.Kubectl(t, "apply", "-f", asJSON), "unchanged"), 4)

	sharderctl.says(exitOK, words("wait", "shop"), "6 objects")
	sharderctl.says(exitOK, words("status", "shop"), "a ready 5 1", "secrets controlled blog watching")
	sharderctl.says(exitOK, words("explain", "shop", "secrets", "blog/post-0"), "Owner: ConfigMap/post-0", "Is on: a")
	sharderctl.says(exitOK, words("problems", "shop"), "No problems.")
	sharderctl.fails(exitRefused, words("explain", "shop", "secrets", "default/other"), "namespaceSelector leaves out")

	// A user needs no more than that either, but for the rings.
	tenant := words(fromKubeconfig, "--kubeconfig="+cp.ServiceAccountKubeconfig(t, "shop", "tenant"))
	sharderctl.fails(exitRefused, append(words("status"), tenant...), "cannot list the rings")
	cp.Kubectl(t, "create", "clusterrole", "rings", "--verb=list", "--resource=controllerrings")
	cp.Kubectl(t, "create", "clusterrolebinding", "rings", "--clusterrole=rings", "--serviceaccount=shop:tenant")
	cp.Kubectl(t, "create", "role", "tenant", "-n=shop", "--verb=list", "--resource=leases,configmaps,secrets")
	cp.Kubectl(t, "create", "rolebinding", "tenant", "-n=shop", "--role=tenant", "--serviceaccount=shop:tenant")
	sharderctl.comesToSay(exitOK, append(words("status", "shop"), tenant...), "at least 3", "Not counted", `"blog"`)
	cp.Kubectl(t, "create", "rolebinding", "tenant", "-n=blog", "--role=sharding:controllerring:shop", "--serviceaccount=shop:tenant")
	sharderctl.comesToSay(exitOK, append(words("status", "shop"), tenant...), "Ready, settled", "6, all in place")

	// What only the sharder can find out is read from the ring's status and Events.
	cp.Kubectl(t, "delete", "rolebinding", "-n=blog", "sharding:controllerring:shop")
	sharderctl.Restart()
	sharderctl.comesToSay(exitNo, words("problems", "shop", fromCluster), "MissingPermission", `secrets in namespace "blog"`)
	sharderctl.says(exitNo, append(words("problems", "shop"), tenant...), "NotReady", `secrets in namespace "blog"`)
}

func TestRBACForAFileKnowsKubernetesOwnScopes(t *testing.T) {
	cp, _ := shared(t)
	lists, err := cp.Clientset.Discovery().ServerPreferredResources()
	harness.Must(t, err)
	var resources []string
	want := map[metav1.GroupResource]string{}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		harness.Must(t, err)
		for _, served := range list.APIResources {
			if !slices.Contains(served.Verbs, "patch") || strings.Contains(version.Group, ".") && !strings.HasSuffix(version.Group, ".k8s.io") {
				continue
			}
			resources = append(resources, fmt.Sprintf("{group: %q, resource: %s}", version.Group, served.Name))
			want[metav1.GroupResource{Group: version.Group, Resource: served.Name}] = map[bool]string{true: "Role", false: "ClusterRole"}[served.Namespaced]
		}
	}

	command := exec.Command(harness.Binary(t, "sharderctl"), "rbac", "-f", "-", "-o", "json", "--kubeconfig=/dev/null")
	command.Stdin = strings.NewReader(fmt.Sprintf(`{apiVersion: sharding.timebertt.dev/v1alpha1, kind: ControllerRing, metadata: {name: all},
		spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}, resources: [%s]}}`, strings.Join(resources, ", ")))
	result := harness.RunCommand(t, command)
	expect(t, result.Stderr, "")
	var printed struct {
		Items []struct {
			Kind  string
			Rules []struct{ APIGroups, Resources []string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(result.Stdout), &printed))
	got := map[metav1.GroupResource]string{}
	for _, item := range printed.Items {
		for _, rule := range item.Rules {
			got[metav1.GroupResource{Group: rule.APIGroups[0], Resource: rule.Resources[0]}] = item.Kind
		}
	}
	expect(t, got[metav1.GroupResource{Resource: "nodes"}], "ClusterRole")
	expect(t, got, want)
}
