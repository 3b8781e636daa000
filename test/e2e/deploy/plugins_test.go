// The chart's values for credential plugins and ClusterProfiles.

package deploy

import (
	"fmt"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"sharder/test/e2e/harness"
)

// fleet has what providers need besides themselves.
const fleet = "workloadSecrets: {namespace: clusters}\nworkloadAllowedServers: ['*.example.com:443']\n"

func provider(command string) string {
	return fmt.Sprintf("{name: login, execConfig: {apiVersion: client.authentication.k8s.io/v1beta1, command: %s}}", command)
}

func withProviders(providers ...string) string {
	return "credentialPlugins: {providers: [" + strings.Join(providers, ", ") + "]}\n"
}

func TestPluginValuesReachTheirFields(t *testing.T) {
	expectFields(t, map[string]map[field]string{
		fleet + "credentialPlugins: {existingConfigMap: ours}": {
			podField(".volumes"):                                     "[{name: providers, configMap: {name: ours}}]",
			containerField(".volumeMounts"):                          "[{name: providers, mountPath: /etc/sharder/providers, readOnly: true}]",
			containerField(".resources"):                             "{requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 1Gi}}",
			{"ConfigMap sharding-system/sharder-providers", ".kind"}: "null",
		},
		// A kubeconfig's plugins need no provider.
		`credentialPlugins: {binaries: [{name: a, image: one, path: /a}, {name: Log_in.v2, image: two, path: /bin/b}]}
securityContext: {runAsUser: 7}
resources: {limits: {memory: 2Gi}}`: {
			podField(".initContainers[0].image"):                     "one",
			podField(".initContainers[1].name"):                      "copy-log-in-v2",
			podField(".initContainers[1].command"):                   "[cp, -f, /bin/b, /plugins/Log_in.v2]",
			podField(".initContainers[1].securityContext.runAsUser"): "7",
			podField(".initContainers[1].resources"):                 "{limits: {memory: 2Gi}}",
		},
		// Nor does a proxy.
		"workloadAllowedServers: ['proxy:3128', '[::1]:*', '*']": {
			containerField(".args[3]"): "'--workload-allowed-servers=proxy:3128,[::1]:*,*'",
			podField(".volumes"):       "null",
		},
		fleet + withProviders(provider("/plugins/bin/login")) + `resources: {limits: {memory: 2Gi}}
extraVolumes: [{name: plugins, image: {reference: login}}]
extraVolumeMounts: [{name: plugins, mountPath: /plugins/}]`: {
			podField(".volumes[1]"):      "{name: plugins, image: {reference: login}}",
			containerField(".resources"): "{limits: {memory: 2Gi}}",
		},
		withProviders(provider("login")) + "workloadAllowedServers: ['*']\nworkloadClusterProfiles: {namespace: inventory}": {
			containerField(".args[5]"): "--workload-cluster-profiles=inventory",
			{"RoleBinding inventory/sharding:sharder:workload-cluster-profiles", ".subjects[0].namespace"}: "sharding-system",
			{"Role inventory/sharding:sharder:partition-by-cluster-profiles", ".kind"}:                     "null",
		},
		// Without providers, the checks and the checksum for an identity do not apply.
		"serviceAccount: {annotations: {azure.workload.identity/client-id: id}}": {
			{deploymentKey, ".spec.template.metadata.annotations"}: "null",
		},
	})
}

func TestANewIdentityReplacesThePodsAndANewProviderDoesNot(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		pod := func(command, role string) any {
			values := fleet + withProviders(provider(command)) + "serviceAccount: {annotations: {role: " + role + "}}"
			return field{deploymentKey, ".spec.template"}.in(t, helm.render(t, values))
		}
		before := pod("login", "a")
		harness.Must(t, harness.Equal(pod("other", "a"), before))
		if harness.Equal(pod("login", "b"), before) == nil {
			t.Error("the pods would keep the old identity")
		}
	})
}

func TestTheChartRefusesPluginsThatCannotWork(t *testing.T) {
	login := withProviders(provider("login"))
	binaries := func(list string) string { return "credentialPlugins: {binaries: [" + list + "]}" }
	cases := [][2]string{
		{login + "workloadSecrets: {namespace: clusters}", "in workloadAllowedServers"},
		{"credentialPlugins: {existingConfigMap: ours}", "in workloadAllowedServers"},
		{login + "workloadAllowedServers: ['*']", "set workloadSecrets.namespace or workloadClusterProfiles.namespace"},
		{fleet + "credentialPlugins: {existingConfigMap: ours, providers: [" + provider("login") + "]}", "not both"},
		{"workloadClusterProfiles: {namespace: inventory}", "add its plugin to credentialPlugins.providers"},
		{"workloadClusterProfiles: {partitionByCluster: true}", "needs workloadClusterProfiles.namespace"},
		{"workloadAllowedServers: ['*.example.com']", "one host:port"},
		{"workloadAllowedServers: ['https://example.com:443']", "one host:port"},
		{"workloadAllowedServers: ['a:1,b:2']", "one host:port"},
		{fleet + withProviders(provider("a"), provider("b")), `has "login" twice`},
		{fleet + withProviders("{name: login, execConfig: {command: login}}"), "apiVersion"},
		{fleet + strings.Replace(login, "name:", "profileSourcedEnvVarsPolicy: Append, name:", 1), "AppendIfNotExists"},
		{fleet + withProviders(provider("/plugins/login")), "add it to credentialPlugins.binaries"},
		{fleet + "credentialPlugins: {binaries: [{name: login, image: i, path: /p}], providers: [" + provider("login") + "]}", "write the command as /plugins/login"},
		{binaries("{name: ../login, image: i, path: /p}"), "give a file name"},
		{binaries("{name: login, image: i, path: login}"), "absolute path"},
		{binaries("{name: a_b, image: i, path: /p}, {name: a-b, image: i, path: /p}"), "rename one"},
		{fleet + login + "extraVolumes: [{name: providers}]", `already has a volume named "providers"`},
		{fleet + login + "serviceAccount: {create: false, annotations: {role: a}}", "move them to the existing account"},
		{fleet + login + "serviceAccount: {annotations: {azure.workload.identity/client-id: id}}", `add azure.workload.identity/use: "true" to podLabels`},
	}
	withEachHelm(t, func(t *testing.T, helm helm) {
		for _, c := range cases {
			helm.expectRefusal(t, c[0], c[1])
		}
	})
}

func TestTheNetworkPolicyLetsPluginsReachTheirCloud(t *testing.T) {
	t.Parallel()
	objects := parse(t, kustomize(t, overlay(t, "network-policy")))
	policy := as[networkingv1.NetworkPolicy](t, objects["NetworkPolicy sharding-system/sharder"])
	harness.Must(t, harness.Equal(policy.Spec.PolicyTypes, []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}))
}
