package fleet

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

// secretVolume is a file that changes as one in a Secret volume does: a link
// in the middle of its path is swapped.
type secretVolume struct {
	t   *testing.T
	dir string
}

func newSecretVolume(t *testing.T, content []byte) secretVolume {
	volume := secretVolume{t, harness.TempDir(t)}
	volume.update(content)
	harness.Must(t, os.Symlink("..data/kubeconfig", volume.path()))
	return volume
}

func (v secretVolume) path() string { return filepath.Join(v.dir, "kubeconfig") }

func (v secretVolume) update(content []byte) {
	link := filepath.Join(v.dir, "..data")
	harness.Must(v.t, os.Symlink(filepath.Dir(harness.WriteFile(v.t, "kubeconfig", content)), link+"_tmp"))
	harness.Must(v.t, os.Rename(link+"_tmp", link))
}

func waitUntilDisconnected(t *testing.T, network *harness.Proxy) {
	t.Helper()
	harness.Eventually(t, "all connections are closed", func() error { return harness.Equal(network.Connections(), 0) })
}

func TestOneContextSplitsControlFromWorkload(t *testing.T) {
	control.StartSharder(t, workloadKubeconfig(t, workloadAccount(t, "eu", eu, allVerbs)))
	ring := ringOfOne(t, "")

	expectNoService(t, ring, control, eu)
	waitForClusters(ring, 1, 1)
}

func TestClustersComeAndGoWithTheKubeconfigFile(t *testing.T) {
	network := harness.StartProxy(t, us.Address)
	volume := newSecretVolume(t, serialised(t, admin("eu", eu)))
	sharder := control.StartSharder(t, "--workload-kubeconfig="+volume.path())
	ring := newRing(t, "")
	ring.ManualShard("a")
	ring.ManualShard("b")
	ring.WaitForShards(2)
	eu.CreateConfigMaps(t, ring.Namespace, "object", 30)
	us.CreateConfigMaps(t, ring.Namespace, "object", 30)
	waitUntilSettled(t, ring, "eu", eu, "a", "b")
	inEU := ring.HistoryIn(eu, "ConfigMap")

	t.Log("A cluster joins, and nothing moves elsewhere.")
	volume.update(serialised(t, merged(admin("eu", eu), us.KubeconfigVia("us", network.Address))))
	waitUntilSettled(t, ring, "us", us, "a", "b")
	harness.Must(t, harness.Equal(len(inEU.Writes()), 0))

	t.Log("A broken file removes no cluster.")
	volume.update([]byte("contexts: [{"))
	sharder.WaitForLog(volume.path() + ":")
	newObject(t, us, ring)
	waitUntilSettled(t, ring, "us", us, "a", "b")

	t.Log("A cluster leaves, and its objects keep their labels.")
	volume.update(serialised(t, admin("eu", eu)))
	waitForClusters(ring, 1, 1)
	waitUntilDisconnected(t, network)
	waitUntilSettled(t, ring, "us", us, "a", "b")
}

func TestCredentialsChangeWithoutARestart(t *testing.T) {
	wrong := &clientcmdapi.AuthInfo{Token: "revoked"}
	ring := ringOfOne(t, "")
	volume := newSecretVolume(t, serialised(t, eu.KubeconfigFor("eu", wrong)))
	secret := kubeconfigSecret(t, secretsNamespace(t, ring), us.KubeconfigFor("us", wrong))
	control.StartSharder(t, "--workload-kubeconfig="+volume.path(), "--workload-secrets="+secret.Namespace)
	waitForClusters(ring, 2, 0, "eu", "us")

	volume.update(serialised(t, admin("eu", eu)))
	secret.Data["kubeconfig"] = serialised(t, admin("us", us))
	harness.Must(t, control.Client.Update(ctx, secret))

	expectService(t, ring, eu, us)
	waitForClusters(ring, 2, 2)
}

func argoSecret(t *testing.T, namespace, name, server string, config map[string]any) *corev1.Secret {
	t.Helper()
	encoded, err := json.Marshal(config)
	harness.Must(t, err)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "argo-" + name,
			Labels: map[string]string{"argocd.argoproj.io/secret-type": "cluster"}},
		StringData: map[string]string{"name": name, "server": server, "config": string(encoded)},
	}
	control.Create(t, secret)
	return secret
}

func argoAdmin(cluster *harness.ControlPlane) map[string]any {
	return map[string]any{"tlsClientConfig": map[string]any{
		"insecure": false, "caData": cluster.CA.PEM, "certData": cluster.Config.CertData, "keyData": cluster.Config.KeyData}}
}

func TestSecretsOfMulticlusterRuntimeAndArgoCD(t *testing.T) {
	ring := newRing(t, "")
	namespace := secretsNamespace(t, ring)
	control.StartSharder(t, "--workload-secrets="+namespace)
	ring.ManualShard("a")
	ring.ManualShard("b")
	ring.WaitForShards(2)
	eu.CreateConfigMaps(t, ring.Namespace, "object", 20)
	us.CreateConfigMaps(t, ring.Namespace, "object", 20)

	network := harness.StartProxy(t, eu.Address)
	secret := kubeconfigSecret(t, namespace, eu.KubeconfigVia("eu", network.Address))
	// A gateway's URL has a path prefix.
	argoSecret(t, namespace, "us", us.StartGateway(t).URL+"/", argoAdmin(us))

	// Placement shows the name that each cluster was given.
	waitUntilSettled(t, ring, "eu", eu, "a", "b")
	waitUntilSettled(t, ring, "us", us, "a", "b")

	control.Delete(t, secret)
	waitForClusters(ring, 1, 1)
	waitUntilDisconnected(t, network)
	waitUntilSettled(t, ring, "eu", eu, "a", "b")
}

func TestClusterAPISecretsAreOptIn(t *testing.T) {
	ring := ringOfOne(t, "clusterSelector: {matchExpressions: [{key: alpha.sharding.timebertt.dev/cluster-name, operator: In, values: [eu, us]}]}")
	namespace := secretsNamespace(t, ring)
	kubeconfigSecret(t, namespace, admin("eu", eu))
	for name, value := range map[string][]byte{"us-kubeconfig": serialised(t, admin("us-admin@us", us)), "us-ca": us.CA.PEM} {
		control.Create(t, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"cluster.x-k8s.io/cluster-name": "us"}},
			Type:       "cluster.x-k8s.io/secret",
			Data:       map[string][]byte{"value": value},
		})
	}

	sharder := control.StartSharder(t, "--workload-secrets="+namespace)
	expectNoService(t, ring, us, eu)
	sharder.Stop()

	control.StartSharder(t, "--workload-secrets="+namespace, "--workload-secrets-cluster-api")
	expectService(t, ring, us)
	waitForClusters(ring, 2, 2)
	harness.Must(t, harness.Equal(len(control.Events(t, "Secret", "us-ca", "InvalidClusterSecret")), 0))
}

func TestByDefaultASecretMayHoldInlineCredentialsOnly(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	sharder := control.StartSharder(t, "--workload-secrets="+namespace)
	kubeconfigSecret(t, namespace, admin("eu", eu))

	// Each of these would work if it were allowed.
	const token = "do-not-log-me"
	network := harness.StartProxy(t, us.Address)
	ran := filepath.Join(harness.TempDir(t), "ran")
	certFile, keyFile := us.CA.ClientCert(t, "admin", "system:masters").Files(t)
	type cluster = clientcmdapi.Cluster
	type user = clientcmdapi.AuthInfo
	refusedFields := map[string]func(*cluster, *user){
		"exec": func(_ *cluster, u *user) {
			*u = user{Exec: &clientcmdapi.ExecConfig{APIVersion: harness.PluginAPIVersion, Command: "touch", Args: []string{ran}}}
		},
		"auth-provider": func(_ *cluster, u *user) {
			u.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{"id-token": token}}
		},
		"tokenFile":          func(_ *cluster, u *user) { *u = user{TokenFile: harness.WriteFile(t, "token", []byte(token))} },
		"client-certificate": func(_ *cluster, u *user) { *u = user{ClientCertificate: certFile, ClientKey: keyFile} },
		"certificate-authority": func(c *cluster, _ *user) {
			c.CertificateAuthority, c.CertificateAuthorityData = harness.WriteFile(t, "ca.crt", us.CA.PEM), nil
		},
		"proxy-url":                func(c *cluster, u *user) { c.ProxyURL, u.Token = "http://"+network.Address, token },
		"insecure-skip-tls-verify": func(c *cluster, _ *user) { c.InsecureSkipTLSVerify, c.CertificateAuthorityData = true, nil },
	}
	// A refusal names the field, or else the flag that would allow it.
	const providers = "--clusterprofile-provider-file"
	flags := map[string]string{"exec": providers, "execProviderConfig": providers, "awsAuthConfig": providers,
		"proxy-url": allowedServersFlag, "proxyUrl": allowedServersFlag}
	for field, use := range refusedFields {
		name := "with-" + strings.ToLower(field)
		config := us.KubeconfigVia(name, network.Address)
		use(config.Clusters[name], config.AuthInfos[name])
		kubeconfigSecret(t, namespace, config)
		control.WaitForEvent(t, "Secret", name, "InvalidClusterSecret", cmp.Or(flags[field], field))
	}
	for field, value := range map[string]any{
		"execProviderConfig": map[string]any{"command": "touch", "args": []string{ran}},
		"awsAuthConfig":      map[string]any{"clusterName": "us"},
		"proxyUrl":           "http://" + network.Address,
	} {
		config := map[string]any{field: value, "bearerToken": token, "tlsClientConfig": map[string]any{"caData": us.CA.PEM}}
		secret := argoSecret(t, namespace, strings.ToLower(field), "https://"+network.Address, config)
		control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret", flags[field])
	}

	// To Argo CD, a cluster without credentials means "use your own".
	secret := argoSecret(t, namespace, "own", "https://"+control.Address, map[string]any{"tlsClientConfig": map[string]any{"caData": control.CA.PEM}})
	control.WaitForEvent(t, "Secret", secret.Name, "InvalidClusterSecret")

	expectNoService(t, ring, control, eu)
	waitForClusters(ring, 1, 1)
	harness.Must(t, harness.Equal(network.Connections(), 0))
	if _, err := os.Stat(ran); err == nil {
		t.Error("a Secret's program was run")
	}
	if strings.Contains(sharder.Log(), token) {
		t.Error("a Secret's token is in the log")
	}
}

func TestOfTwoSourcesForOneNameTheFirstKeepsWorking(t *testing.T) {
	ring := ringOfOne(t, "")
	namespace := secretsNamespace(t, ring)
	control.StartSharder(t, "--workload-secrets="+namespace)
	first := kubeconfigSecret(t, namespace, admin("prod", eu))
	expectService(t, ring, eu)

	second := argoSecret(t, namespace, "prod", "https://"+us.Address, argoAdmin(us))
	control.WaitForEvent(t, "Secret", second.Name, "DuplicateCluster", "prod")
	expectNoService(t, ring, us, eu)

	control.Delete(t, first)
	expectService(t, ring, us)
}
