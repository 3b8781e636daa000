package faults

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"sharder/test/e2e/harness"
)

// The API server answers to this name with a certificate of another CA. It is
// only ever sent in a TLS handshake, and never resolved.
const otherName = "api.other.test"

func TestAccess(t *testing.T) {
	t.Parallel()
	otherCA := harness.NewCA(t)
	certFile, keyFile := otherCA.ServerCert(t, otherName).Files(t)
	cp := harness.StartControlPlane(t, harness.Options{
		APIServerFlags: []string{fmt.Sprintf("--tls-sni-cert-key=%s,%s:%s", certFile, keyFile, otherName)}})
	cp.Kubectl(t, "apply", "-k", harness.RepoPath("deploy"))

	takeTurns(t, cp,
		story{"the token is rotated", tokenRotation},
		story{"the CA is rotated", caRotation(otherCA, certFile, keyFile)},
		story{"RBAC is revoked and restored", revokedRBAC},
		story{"Priority and Fairness throttles the sharder", throttled})
}

// grant gives a service account of the sharder's namespace these verbs on what
// rings shard, and no others.
func grant(t *testing.T, cp *harness.ControlPlane, account string, verbs ...string) {
	t.Helper()
	cp.Apply(t, fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ring-%[1]s}
rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [%[2]s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ring-%[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ring-%[1]s}
subjects: [{kind: ServiceAccount, namespace: sharding-system, name: %[1]s}]`, account, strings.Join(verbs, ",")))
}

// sharderToken is that of the service account in deploy/, with all it needs.
func sharderToken(t *testing.T, cp *harness.ControlPlane) string {
	t.Helper()
	grant(t, cp, "sharder", "get", "list", "watch", "patch")
	return cp.Token(t, harness.SharderNamespace, "sharder")
}

// replaceFile swaps in new content at once, as the kubelet does.
func replaceFile(t *testing.T, path string, content []byte) {
	t.Helper()
	harness.Must(t, os.WriteFile(path+".new", content, 0o600))
	harness.Must(t, os.Rename(path+".new", path))
}

func tokenRotation(t *testing.T, cp *harness.ControlPlane) {
	oldToken := sharderToken(t, cp)
	tokenFile := harness.WriteFile(t, "token", []byte(oldToken+"\n"))
	sharder := startSharderWith(t, cp, cp.KubeconfigFor("test", &clientcmdapi.AuthInfo{TokenFile: tokenFile}))
	ring := ringOfOne(t, cp, "")
	expectService(t, cp, ring)

	// A token ends with its account, once the server's cache lets go of it.
	cp.Delete(t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SharderNamespace, Name: "sharder"}})
	harness.Eventually(t, "the old token is refused", func() error {
		newObject(t, cp, ring)
		return counted(t, sharder, "requests_total", "code=401")()
	})
	newToken := sharderToken(t, cp)
	replaceFile(t, tokenFile, []byte(newToken))

	expectService(t, cp, ring)
	ring.WaitUntilSettled("a")
	if log := sharder.Log(); strings.Contains(log, oldToken) || strings.Contains(log, newToken) {
		t.Error("a token is in the log")
	}
}

func caRotation(oldCA *harness.CA, certFile, keyFile string) func(*testing.T, *harness.ControlPlane) {
	return func(t *testing.T, cp *harness.ControlPlane) {
		network := harness.StartProxy(t, cp.Address)
		caFile := harness.WriteFile(t, "ca.crt", oldCA.PEM)
		config := cp.KubeconfigFor("test", cp.Admin())
		config.Clusters["test"] = &clientcmdapi.Cluster{Server: "https://" + network.Address, TLSServerName: otherName, CertificateAuthority: caFile}
		sharder := startSharderWith(t, cp, config)
		ring := ringOfOne(t, cp, "")
		expectService(t, cp, ring)

		newCA := harness.NewCA(t)
		pair := newCA.ServerCert(t, otherName)
		harness.Must(t, os.WriteFile(keyFile, pair.Key, 0o600))
		harness.Must(t, os.WriteFile(certFile, pair.Cert, 0o600))
		trust := &tls.Config{ServerName: otherName, RootCAs: newCA.Pool()}
		harness.Eventually(t, "the server has its new certificate", func() error {
			connection, err := tls.Dial("tcp", cp.Address, trust)
			if err != nil {
				return err
			}
			return connection.Close()
		})
		network.Cut()
		sharder.WaitForLog("certificate")
		replaceFile(t, caFile, newCA.PEM)

		expectService(t, cp, ring)
		expectNoEviction(t, cp, sharder, ring)
	}
}

func revokedRBAC(t *testing.T, cp *harness.ControlPlane) {
	network := harness.StartProxy(t, cp.Address)
	config := cp.KubeconfigVia("test", network.Address)
	config.AuthInfos["test"] = &clientcmdapi.AuthInfo{Token: sharderToken(t, cp)}
	sharder := startSharderWith(t, cp, config)
	ring := ringOfOne(t, cp, "")
	expectService(t, cp, ring)

	grant(t, cp, "sharder", "get", "list", "watch")
	harness.Eventually(t, "a patch is forbidden", func() error {
		newObject(t, cp, ring)
		return counted(t, sharder, "requests_total", "verb=patch", "code=403")()
	})
	ring.WaitForCondition("Ready", metav1.ConditionFalse, "configmaps", "patch")
	ring.WaitForEvent("MissingPermission", "configmaps", "patch")

	// A watch that is open outlives its permission.
	grant(t, cp, "sharder", "get")
	network.Cut()
	ring.WaitForCondition("Ready", metav1.ConditionFalse, "configmaps", "watch")

	grant(t, cp, "sharder", "get", "list", "watch", "patch")
	ring.WaitUntilSettled("a")
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
}

func throttled(t *testing.T, cp *harness.ControlPlane) {
	for _, object := range cp.Apply(t, `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: trickle}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: sharder}
spec:
  matchingPrecedence: 100
  priorityLevelConfiguration: {name: trickle}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: sharding-system, name: sharder}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]`) {
		t.Cleanup(func() { cp.Delete(t, object) })
	}
	ring := ringOfOne(t, cp, "")
	ring.CreateObjects("object", 200)

	sharder := startSharderWith(t, cp, cp.KubeconfigFor("test", &clientcmdapi.AuthInfo{Token: sharderToken(t, cp)}))

	ring.WaitUntilSettled("a")
	harness.Must(t, counted(t, sharder, "requests_total", "code=429")())
	expectNoEviction(t, cp, sharder, ring)
}
