// The Secrets of managed clusters, in the forms that Argo CD documents.

package fleet

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

func TestSecretsOfManagedClustersWorkUnchanged(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	cloud := startCloud(t, eu)
	proxy, tunnels := harness.StartConnectProxy(t, eu.Address)
	sharder := startDiscreetSharder(t, "--workload-secrets="+namespace,
		harness.ProviderFlag(t, cloud.Provider("argocd-k8s-auth").WithPolicies("Append", "AppendIfNotExists")),
		"--workload-allowed-servers="+eu.Address+","+strings.TrimPrefix(proxy, "http://"))
	create := func(t *testing.T, name, fields string) *corev1.Secret {
		config := map[string]any{"tlsClientConfig": map[string]any{"insecure": false, "caData": eu.CA.PEM}}
		harness.Must(t, json.Unmarshal([]byte("{"+fields+"}"), &config))
		return argoSecret(t, namespace, name, "https://"+eu.Address, config)
	}

	const role = "arn:aws:iam::123456789012:role/sharder"
	const exec = `"execProviderConfig": {"command": "argocd-k8s-auth", "apiVersion": "client.authentication.k8s.io/v1beta1", `
	for _, form := range []struct {
		name, config, args string
		env                map[string]string
	}{
		{"eks", `"awsAuthConfig": {"clusterName": "eu"}`, "aws --cluster-name eu", nil},
		{"eks-role", `"awsAuthConfig": {"clusterName": "eu", "roleARN": "` + role + `"}`, "aws --cluster-name eu --role-arn " + role, nil},
		{"eks-profile", `"awsAuthConfig": {"profile": "/mount/profile", "roleARN": "` + role + `", "clusterName": "eu"}`,
			"aws --cluster-name eu --role-arn " + role + " --profile /mount/profile", nil},
		{"eks-keys", exec + `"args": ["aws", "--cluster-name", "eu"], "env": {"AWS_REGION": "eu-west-1", "AWS_SECRET_ACCESS_KEY": "` + confidential + `"}}`,
			"aws --cluster-name eu", map[string]string{"AWS_REGION": "eu-west-1", "AWS_SECRET_ACCESS_KEY": confidential}},
		{"gke", exec + `"args": ["gcp"]}`, "gcp", nil},
		{"aks", exec + `"args": ["azure"], "env": {"AAD_LOGIN_METHOD": "workloadidentity", "AZURE_CLIENT_ID": "client", "AZURE_FEDERATED_TOKEN_FILE": "/opt/token"}}`,
			"azure", map[string]string{"AAD_LOGIN_METHOD": "workloadidentity", "AZURE_CLIENT_ID": "client", "AZURE_FEDERATED_TOKEN_FILE": "/opt/token"}},
		{"aks-spn", exec + `"args": ["azure"], "env": {"AAD_LOGIN_METHOD": "spn", "AZURE_CLIENT_SECRET": "` + confidential + `"}}`,
			"azure", map[string]string{"AAD_LOGIN_METHOD": "spn", "AZURE_CLIENT_SECRET": confidential}},
		// Argo CD takes the first of these three, and ignores the others.
		{"all-at-once", `"awsAuthConfig": {"clusterName": "eu"}, ` + exec + `"args": ["gcp"]}, "bearerToken": "` + confidential + `"`, "aws --cluster-name eu", nil},
		{"by-proxy", exec + `"args": ["gcp"]}, "proxyUrl": "` + proxy + `"`, "gcp", nil},
	} {
		t.Run(form.name, func(t *testing.T) {
			run := runForSecret(t, ring, cloud, func() *corev1.Secret { return create(t, form.name, form.config) })
			expectRun(t, run, form.env, strings.Fields(form.args)...)
			harness.Must(t, harness.Equal(tunnels.Load() > 0, form.name == "by-proxy"))
		})
	}

	t.Run("kubeconfig", func(t *testing.T) {
		run := runForSecret(t, ring, cloud, func() *corev1.Secret {
			return kubeconfigSecret(t, namespace, eu.KubeconfigFor("kubeconfig", &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
				APIVersion: harness.PluginAPIVersion, Command: "argocd-k8s-auth", Args: []string{"gcp"},
				Env: []clientcmdapi.ExecEnvVar{{Name: "PROJECT", Value: "shop"}}}}))
		})
		expectRun(t, run, map[string]string{"PROJECT": "shop"}, "gcp")
	})

	t.Log("Fields that are not heeded are reported, and the cluster is served.")
	secret := create(t, "narrowed", `"awsAuthConfig": {"clusterName": "eu"}`)
	control.Patch(t, secret, `stringData: {namespaces: "shop,cart", clusterResources: "true"}`)
	waitForOutput(t, sharder, "clusters", "narrowed", "namespaces", "clusterResources")
	sharder.WaitForLog("clusterResources")
	expectService(t, ring, eu)
}
