package deploy

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// audited is a bare control plane that records what the sharder's service account asks for.
type audited struct {
	*harness.ControlPlane
	t   *testing.T
	log string
}

func startAudited(t *testing.T) audited {
	policy := harness.WriteFile(t, "policy.yaml", []byte(`
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["system:serviceaccount:sharding-system:sharder"]}]`))
	log := filepath.Join(harness.TempDir(t), "audit.log")
	flags := []string{"--audit-policy-file=" + policy, "--audit-log-path=" + log}
	return audited{harness.StartControlPlane(t, harness.Options{Bare: true, APIServerFlags: flags}), t, log}
}

func permission(verb, group, resource string) string { return verb + " " + path.Join(group, resource) }

// requests returns the permissions that were used, and those that were refused.
func (a audited) requests() (used, refused []string) {
	content, err := os.ReadFile(a.log)
	harness.Must(a.t, err)
	for line := range strings.Lines(string(content)) {
		var event struct {
			Verb           string
			ObjectRef      struct{ APIGroup, Resource, Subresource string }
			ResponseStatus struct{ Code int }
		}
		if json.Unmarshal([]byte(line), &event) != nil {
			continue // The last line may be half written.
		}
		group, resource := event.ObjectRef.APIGroup, path.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource)
		switch event.ResponseStatus.Code {
		case http.StatusForbidden:
			refused = append(refused, permission(event.Verb, group, resource))
		case http.StatusCreated: // An apply that creates needs both verbs.
			used = append(used, permission(event.Verb, group, resource), permission("create", group, resource))
		default:
			used = append(used, permission(event.Verb, group, resource))
		}
	}
	return used, refused
}

// checkRoles waits until every verb in the roles has been used, and fails if any request was refused.
func (a audited) checkRoles(objects manifests, roles ...string) {
	a.t.Helper()
	var granted []string
	for _, role := range roles {
		for _, rule := range as[rbacv1.ClusterRole](a.t, objects[role]).Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					granted = append(granted, permission(verb, rule.APIGroups[0], resource))
				}
			}
		}
	}
	harness.Eventually(a.t, "every granted verb was needed", func() error {
		used, refused := a.requests()
		if len(refused) > 0 {
			a.t.Fatalf("these permissions are missing: %q", slices.Compact(slices.Sorted(slices.Values(refused))))
		}
		unused := slices.DeleteFunc(slices.Clone(granted), func(p string) bool { return slices.Contains(used, p) })
		return harness.Equal(unused, []string{})
	})
}

func rolesIn(objects manifests) (roles []string) {
	for key, object := range objects {
		if strings.HasSuffix(object.GetKind(), "Role") {
			roles = append(roles, key)
		}
	}
	return roles
}

func TestTheDeploymentNeedsEveryVerbItIsGrantedAndNoOther(t *testing.T) {
	t.Parallel()
	cp := startAudited(t)
	cp.Kubectl(t, "apply", "-k", harness.RepoPath("deploy"))
	cp.Kubectl(t, "wait", "--for=condition=Established", "crd/controllerrings.sharding.timebertt.dev")
	grantRing(t, cp.ControlPlane, harness.SharderNamespace)
	objects := parse(t, kustomize(t, harness.RepoPath("deploy")))
	sharder := runPod(t, cp.ControlPlane, as[appsv1.Deployment](t, objects[deploymentKey]))

	t.Log("a ring selects its namespace by label; a second shard joins, stops and is orphaned")
	ring := cp.PrepareRing(t, "")
	cp.Kubectl(t, "label", "namespace", ring.Namespace, "team=web")
	ring.Create("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: null, team: web}}")
	applyLeftover(t, cp.ControlPlane, ring)
	ring.StartShard("a")
	ring.CreateObjects("object", 20)
	ring.WaitUntilSettled("a")
	b := ring.ManualShard("b")
	ring.WaitUntilSettled("a", "b")
	b.Release()
	ring.WaitUntilSettled("a")
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
	ring.WaitForEvent("LeftoverWebhook")

	t.Log("Prometheus scrapes with the token of the service-monitor component")
	monitoring := parse(t, kustomize(t, overlay(t, "service-monitor")))
	cp.Create(t, monitoring["ClusterRole /sharding:metrics-reader"])
	cp.Create(t, monitoring["ClusterRoleBinding /sharding:metrics-reader"])
	token := cp.Token(t, harness.SharderNamespace, "sharder-metrics-reader")
	var metrics string
	harness.Eventually(t, "the scrape succeeds", func() error {
		code, body, err := harness.Get("https://"+sharder.addresses["8080"]+"/metrics", token)
		metrics = body
		harness.Must(t, err)
		return harness.Equal(code, http.StatusOK)
	})
	checkMonitoringUsesOnly(t, metrics)

	harness.EventuallyWithin(t, 2*harness.Timeout, "the orphaned Lease is deleted", func() error {
		err := cp.Client.Get(context.Background(), client.ObjectKeyFromObject(b.Lease()), b.Lease())
		return harness.Equal(apierrors.IsNotFound(err), true)
	})
	sharder.Stop()
	cp.checkRoles(objects, rolesIn(objects)...)
}

func TestTheFleetRolesAreNeededAndEnough(t *testing.T) {
	t.Parallel()
	control, workload := startAudited(t), startAudited(t)
	rendered := kustomize(t, overlay(t, "workload-secrets", "partition-by-cluster"))
	control.Apply(t, rendered)
	inWorkload := kustomize(t, harness.RepoPath("deploy", "workload-cluster"))
	workload.Apply(t, inWorkload)
	grantRing(t, workload.ControlPlane, harness.SharderNamespace)
	objects := parse(t, rendered)
	runPod(t, control.ControlPlane, as[appsv1.Deployment](t, objects[deploymentKey]))

	kubeconfig, err := os.ReadFile(workload.ServiceAccountKubeconfig(t, harness.SharderNamespace, "sharder"))
	harness.Must(t, err)
	cluster := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "sharding-clusters", Name: "eu-1", Labels: map[string]string{"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"},
		},
		Data: map[string][]byte{"kubeconfig": kubeconfig},
	}
	control.Create(t, cluster)
	ring := control.NewRing(t, "partitionBy: Cluster\nnamespaceSelector: {matchLabels: {kubernetes.io/metadata.name: null, team: web}}")
	workload.CreateNamespace(t, ring.Namespace, map[string]string{"team": "web"})
	workload.CreateConfigMaps(t, ring.Namespace, "object", 3)

	// The sharder reads a Secret only after a write to it has met a conflict.
	conflictOnce(t, control.ControlPlane, cluster)
	a := ring.ManualShard("a")
	ring.WaitUntilOn("a", cluster)
	ring.ManualShard("b")
	a.Release()
	ring.WaitUntilOn("b", cluster)
	harness.Eventually(t, "the objects follow", func() error {
		return ring.Settled(workload.ControlPlane, func(string) string { return "b" })
	})
	control.checkRoles(objects,
		"Role sharding-clusters/sharding:sharder:workload-secrets", "Role sharding-clusters/sharding:sharder:partition-by-cluster")
	workload.checkRoles(parse(t, inWorkload), "ClusterRole /sharding:sharder:workload-cluster")
}

func TestTheProfileRolesAreNeededAndEnough(t *testing.T) {
	t.Parallel()
	control, workload := startAudited(t), harness.StartControlPlane(t, harness.Options{Bare: true})
	rendered := kustomize(t, overlay(t, "argocd-k8s-auth", "credential-plugins", "workload-cluster-profiles", "partition-by-cluster-profiles"))
	control.Apply(t, rendered)
	control.Kubectl(t, "-n", harness.SharderNamespace, "create", "configmap", "sharder-allowed-servers", "--from-literal=servers="+workload.Address)
	control.Kubectl(t, "-n", harness.SharderNamespace, "create", "configmap", "sharder-providers",
		"--from-literal=providers=providers: ["+provider("/plugins/argocd-k8s-auth")+"]")
	workload.Apply(t, kustomize(t, harness.RepoPath("deploy", "workload-cluster")))
	grantRing(t, workload, harness.SharderNamespace)
	profile := control.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterprofiles.multicluster.x-k8s.io
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"}
spec:
  group: multicluster.x-k8s.io
  scope: Namespaced
  names: {kind: ClusterProfile, plural: clusterprofiles}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: multicluster.x-k8s.io/v1alpha1
kind: ClusterProfile
metadata: {name: eu-1, namespace: sharding-profiles}
status: {accessProviders: [{name: login, cluster: {server: "https://%s", certificate-authority-data: %s}}]}`,
		workload.Address, base64.StdEncoding.EncodeToString(workload.CA.PEM)))[1]

	objects := parse(t, rendered)
	plugin := standIn(t, "", workload.Token(t, harness.SharderNamespace, "sharder"))
	deployment := as[appsv1.Deployment](t, objects[deploymentKey])
	runPod(t, control.ControlPlane, deployment, preparePod(t, control.ControlPlane, deployment, plugin)...)
	ring := control.NewRing(t, "partitionBy: Cluster")
	workload.CreateNamespace(t, ring.Namespace, nil)
	workload.CreateConfigMaps(t, ring.Namespace, "object", 3)

	conflictOnce(t, control.ControlPlane, profile)
	ring.ManualShard("a")
	ring.WaitUntilOn("a", profile)
	harness.Eventually(t, "the objects follow", func() error { return ring.Settled(workload, func(string) string { return "a" }) })
	control.checkRoles(objects, "Role sharding-profiles/sharding:sharder:workload-cluster-profiles",
		"Role sharding-profiles/sharding:sharder:partition-by-cluster-profiles")
}

func TestTheAdmissionPolicyRoleIsNeededAndEnough(t *testing.T) {
	t.Parallel()
	cp := startAudited(t)
	rendered := kustomize(t, overlay(t, "admission-policy"))
	cp.Apply(t, rendered)
	grantRing(t, cp.ControlPlane, harness.SharderNamespace)
	objects := parse(t, rendered)
	runPod(t, cp.ControlPlane, as[appsv1.Deployment](t, objects[deploymentKey]))

	ring := cp.NewRing(t, "algorithm: Rendezvous\nadmissionPolicy: true")
	ring.ManualShard("a")
	if !harness.ServesAdmissionPolicies(cp.Version) {
		ring.WaitForCondition("AdmissionPolicyActive", metav1.ConditionFalse, "PolicyUnavailable")
		return
	}
	ring.WaitForCondition("AdmissionPolicyActive", metav1.ConditionTrue)
	ring.ManualShard("b")
	ring.WaitForShards(2)
	ring.Edit("admissionPolicy: false")
	cp.checkRoles(objects, "ClusterRole /sharding:sharder:admission-policy")
}

// conflictOnce makes the API server answer the next update of object with a conflict.
func conflictOnce(t *testing.T, cp *harness.ControlPlane, object client.Object) {
	var refused atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID:     review.Request.UID,
			Allowed: !*review.Request.DryRun && refused.Swap(true),
			Result:  &metav1.Status{Code: http.StatusConflict, Reason: metav1.StatusReasonConflict},
		}
		_ = json.NewEncoder(w).Encode(review) // The API server reports a broken reply.
	}))
	pair := cp.CA.ServerCert(t)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	harness.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)

	cp.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: conflict}
webhooks:
- name: conflict.example.com
  clientConfig: {url: %q, caBundle: %s}
  rules: [{apiGroups: ["", multicluster.x-k8s.io], apiVersions: ["*"], resources: [secrets, clusterprofiles], operations: [UPDATE]}]
  admissionReviewVersions: [v1]
  sideEffects: None`, server.URL, base64.StdEncoding.EncodeToString(cp.CA.PEM)))
	harness.Eventually(t, "the webhook is called", func() error {
		err := cp.Client.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll)
		return harness.Equal(apierrors.IsConflict(err), true)
	})
}
