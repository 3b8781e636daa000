package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// Each trial has the same ring, namespace and names, and so the same placement.
const (
	ringName   = "bench"
	namespace  = "bench"
	shardLabel = "shard.alpha.sharding.timebertt.dev/" + ringName
	drainLabel = "drain.alpha.sharding.timebertt.dev/" + ringName

	sharderAccount = "sharder"
)

var (
	background = context.Background()
	payload    = strings.Repeat("0123456789", 100)
)

// cluster is a control plane that one trial after another has to itself.
type cluster struct {
	*harness.ControlPlane
	api *kubernetes.Clientset
	// pods has a client for each shard, with the token of a Pod of the shard's name.
	pods map[string]*kubernetes.Clientset
}

func startCluster(t harness.T) *cluster {
	c := &cluster{ControlPlane: harness.StartControlPlane(t, harness.Options{}), pods: map[string]*kubernetes.Clientset{}}
	c.api = protobufClient(t, c.Config)
	c.CreateNamespace(t, namespace, nil)
	c.Create(t, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: sharderAccount},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: sharderAccount}},
	})
	return c
}

func protobufClient(t harness.T, config *rest.Config) *kubernetes.Clientset {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	api, err := kubernetes.NewForConfig(config)
	harness.Must(t, err)
	return api
}

// addPods takes a few requests for each new name, so it belongs before anything that is timed.
func (c *cluster) addPods(t harness.T, names ...string) {
	for _, name := range names {
		if c.pods[name] == nil {
			c.pods[name] = protobufClient(t, c.PodConfig(t, namespace, name))
		}
	}
}

func newConfigMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "bench"}},
		Data:       map[string]string{"payload": payload},
	}
}

// admit returns a ConfigMap as the API server would store it, and stores nothing.
func (c *cluster) admit(object *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	return c.api.CoreV1().ConfigMaps(namespace).Create(background, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// seed writes ConfigMaps straight into etcd, which is ten times as fast as
// creating them. shardOf gives their labels, and may be nil.
func (c *cluster) seed(t harness.T, names []string, shardOf func(name string) string) {
	if len(names) == 0 {
		return
	}
	template, err := c.admit(newConfigMap("template"))
	harness.Must(t, err)
	template.APIVersion, template.Kind = "v1", "ConfigMap"
	c.put(t, "configmaps", names, func(name string) runtime.Object {
		template.Name, template.UID, template.OwnerReferences = name, seededUID(name), nil
		if owner := controllerOf(name); owner != "" {
			template.OwnerReferences = controlledBy(owner, seededUID(owner))
		}
		if shardOf != nil {
			template.Labels[shardLabel] = shardOf(name)
		}
		return template
	})
}

// seedChildren does the same for Secrets, whose names say which ConfigMap controls them.
func (c *cluster) seedChildren(t harness.T, names []string, shardOf func(name string) string) {
	child := newChild(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "template", UID: seededUID("template")}})
	template, err := c.api.CoreV1().Secrets(namespace).Create(background, child, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	harness.Must(t, err)
	template.APIVersion, template.Kind = "v1", "Secret"
	c.put(t, "secrets", names, func(name string) runtime.Object {
		owner := controllerOf(name)
		template.Name, template.UID, template.OwnerReferences = name, seededUID(name), controlledBy(owner, seededUID(owner))
		template.Labels[shardLabel] = shardOf(name)
		return template
	})
}

// seededUID has the length of a real one.
func seededUID(name string) types.UID {
	return types.UID(fmt.Sprintf("%.18x", sha256.Sum256([]byte(name))))
}

func newChild(owner *corev1.ConfigMap) *corev1.Secret {
	child := &corev1.Secret{ObjectMeta: newConfigMap(owner.Name + childSuffix).ObjectMeta, Data: map[string][]byte{"payload": []byte(payload)}}
	child.OwnerReferences = controlledBy(owner.Name, owner.UID)
	return child
}

func controlledBy(configMap string, uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: configMap, UID: uid, Controller: ptr.To(true)}}
}

// put writes the object that build makes of each name, of which there must be one.
func (c *cluster) put(t harness.T, resource string, names []string, build func(name string) runtime.Object) {
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	const operationsPerTransaction = 128 // The most that etcd takes by default.
	var revision string
	// A transaction has one revision. The last object goes alone, so that a cache
	// which has reached its revision has them all.
	last := len(names) - 1
	for _, batch := range append(slices.Collect(slices.Chunk(names[:last], operationsPerTransaction)), names[last:]) {
		var puts []any
		for _, name := range batch {
			object := build(name)
			value, err := runtime.Encode(encoder, object)
			harness.Must(t, err)
			key := etcdFolder(resource) + object.(metav1.Object).GetName()
			puts = append(puts, map[string]any{"requestPut": map[string][]byte{"key": []byte(key), "value": value}})
		}
		revision, _ = c.callEtcd(t, "txn", map[string]any{"success": puts})
	}
	c.waitForCache(t, resource, revision)
}

// reset removes all that a trial has left.
func (c *cluster) reset(t harness.T) {
	admission := c.api.AdmissionregistrationV1beta1()
	all := metav1.ListOptions{}
	harness.Must(t, c.Client.DeleteAllOf(background, (&harness.Ring{}).Object()))
	harness.Must(t, c.api.CoordinationV1().Leases(namespace).DeleteCollection(background, metav1.DeleteOptions{}, all))
	harness.Must(t, c.api.AdmissionregistrationV1().MutatingWebhookConfigurations().DeleteCollection(background, metav1.DeleteOptions{}, all))
	harness.Must(t, client.IgnoreNotFound(admission.MutatingAdmissionPolicyBindings().DeleteCollection(background, metav1.DeleteOptions{}, all)))
	harness.Must(t, client.IgnoreNotFound(admission.MutatingAdmissionPolicies().DeleteCollection(background, metav1.DeleteOptions{}, all)))
	for _, resource := range []string{"configmaps", "secrets"} {
		folder := etcdFolder(resource)
		revision, deleted := c.callEtcd(t, "deleterange", map[string][]byte{"key": []byte(folder), "range_end": []byte(folder + "\xff")})
		if deleted {
			c.waitForCache(t, resource, revision)
			// All deletions have that revision, so the cache reaches it with the first.
			harness.Eventually(t, "the API server has forgotten all "+resource, func() error {
				list, err := c.api.CoreV1().RESTClient().Get().Namespace(namespace).Resource(resource).
					Param("resourceVersion", "0").Do(background).Get()
				if err != nil {
					return err
				}
				return harness.Equal(meta.LenList(list), 0)
			})
		}
	}
	harness.Eventually(t, "admission labels nothing any more", func() error {
		object, err := c.admit(newConfigMap("probe"))
		if err != nil {
			return err
		}
		return harness.Equal(object.Labels[shardLabel], "")
	})
}

func etcdFolder(resource string) string { return "/registry/" + resource + "/" + namespace + "/" }

func (c *cluster) callEtcd(t harness.T, method string, request any) (revision string, deleted bool) {
	body, err := json.Marshal(request)
	harness.Must(t, err)
	response, err := http.Post(c.EtcdURL+"/v3/kv/"+method, "application/json", bytes.NewReader(body))
	harness.Must(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	harness.Must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("etcd answered %s with %s: %s", method, response.Status, body)
	}
	var reply struct {
		Header  struct{ Revision string }
		Deleted string
	}
	harness.Must(t, json.Unmarshal(body, &reply))
	return reply.Header.Revision, reply.Deleted != ""
}

// waitForCache waits until the API server has caught up with a write to etcd.
func (c *cluster) waitForCache(t harness.T, resource, revision string) {
	harness.Eventually(t, "the API server has seen revision "+revision, func() error {
		return c.api.CoreV1().RESTClient().Get().Namespace(metav1.NamespaceDefault).Resource(resource).
			Param("resourceVersion", revision).Param("resourceVersionMatch", "NotOlderThan").Do(background).Error()
	})
}

// writes counts the requests that have tried to write a ConfigMap or a Secret.
func (c *cluster) writes(t harness.T) (total float64) {
	metrics, err := c.api.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(background)
	harness.Must(t, err)
	for line := range strings.Lines(string(metrics)) {
		labels, found := strings.CutPrefix(line, "apiserver_request_total{")
		if found && hasLabel(labels, "dry_run", "") && hasLabel(labels, "resource", "configmaps", "secrets") &&
			hasLabel(labels, "verb", "POST", "PUT", "PATCH") {
			count, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			harness.Must(t, err)
			total += count
		}
	}
	return total
}

func hasLabel(labels, name string, anyOf ...string) bool {
	return slices.ContainsFunc(anyOf, func(value string) bool { return strings.Contains(labels, fmt.Sprintf(",%s=%q", name, value)) })
}
