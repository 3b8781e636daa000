package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Apply applies YAML documents on the server's side and returns the objects as
// stored. It waits until each CRD among them is served.
func (cp *ControlPlane) Apply(t T, documents string) []*unstructured.Unstructured {
	t.Helper()
	var applied []*unstructured.Unstructured
	for decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(documents), 4096); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return applied
		}
		if Must(t, err); len(object.Object) == 0 {
			continue
		}
		Must(t, cp.Client.Patch(context.Background(), object, client.Apply, client.FieldOwner("e2e"), client.ForceOwnership))
		if object.GetKind() == "CustomResourceDefinition" {
			cp.waitUntilServed(t, object)
		}
		applied = append(applied, object)
	}
}

func (cp *ControlPlane) waitUntilServed(t T, crd *unstructured.Unstructured) {
	t.Helper()
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{
		APIVersion: fmt.Sprintf("%s/%s", group, versions[0].(map[string]any)["name"]),
		Kind:       kind + "List",
	}}
	Eventually(t, crd.GetName()+" is served", func() error {
		return cp.Client.List(context.Background(), list, client.Limit(1))
	})
}

// InstallRingCRD applies config/crd.
func (cp *ControlPlane) InstallRingCRD(t T) {
	t.Helper()
	files, _ := filepath.Glob(RepoPath("config", "crd", "*.yaml")) // The pattern is valid.
	if len(files) == 0 {
		t.Fatalf("%s holds no CRD", RepoPath("config", "crd"))
	}
	for _, file := range files {
		if filepath.Base(file) != "kustomization.yaml" {
			content, err := os.ReadFile(file)
			Must(t, err)
			cp.Apply(t, string(content))
		}
	}
}

// Create creates object, and updates it with the server's answer.
func (cp *ControlPlane) Create(t T, object client.Object) {
	t.Helper()
	Must(t, cp.Client.Create(context.Background(), object))
}

// Delete deletes object.
func (cp *ControlPlane) Delete(t T, object client.Object) {
	t.Helper()
	Must(t, cp.Client.Delete(context.Background(), object))
}

// Patch sends a merge patch, written in YAML or JSON, and updates object.
func (cp *ControlPlane) Patch(t T, object client.Object, patch string) {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	Must(t, err)
	Must(t, cp.Client.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, body)))
}

// Metadata reads the current metadata of object.
func (cp *ControlPlane) Metadata(t T, object client.Object) *metav1.PartialObjectMetadata {
	t.Helper()
	kind, err := cp.Client.GroupVersionKindFor(object)
	Must(t, err)
	current := &metav1.PartialObjectMetadata{}
	current.SetGroupVersionKind(kind)
	Must(t, cp.Client.Get(context.Background(), client.ObjectKeyFromObject(object), current))
	return current
}

// ListMetadata lists a kind in namespace, or everywhere if that is empty.
func (cp *ControlPlane) ListMetadata(t T, apiVersion, kind, namespace string) []metav1.PartialObjectMetadata {
	t.Helper()
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}}
	Must(t, cp.Client.List(context.Background(), list, client.InNamespace(namespace)))
	return list.Items
}

// CreateNamespace creates a namespace, unless it exists.
func (cp *ControlPlane) CreateNamespace(t T, name string, labels map[string]string) *corev1.Namespace {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	Must(t, client.IgnoreAlreadyExists(cp.Client.Create(context.Background(), namespace)))
	return namespace
}

// Token issues a token for a service account, which it creates if need be.
func (cp *ControlPlane) Token(t T, namespace, name string) string {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	Must(t, client.IgnoreAlreadyExists(cp.Client.Create(context.Background(), account)))
	request, err := cp.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(context.Background(), name,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](24 * 3600)}},
		metav1.CreateOptions{})
	Must(t, err)
	return request.Status.Token
}

// ServiceAccountKubeconfig is the path of a kubeconfig with that account's token.
func (cp *ControlPlane) ServiceAccountKubeconfig(t T, namespace, name string) string {
	t.Helper()
	return WriteKubeconfig(t, cp.KubeconfigFor(name, &clientcmdapi.AuthInfo{Token: cp.Token(t, namespace, name)}))
}

// Kubectl runs kubectl as an administrator and returns what it printed.
func (cp *ControlPlane) Kubectl(t T, args ...string) string {
	t.Helper()
	args = append([]string{"--kubeconfig=" + cp.Kubeconfig, "--cache-dir=" + TempDir(t)}, args...)
	return Output(t, exec.Command(Tool(t, "kubectl"), args...))
}

// Events lists the Events with reason on the object of that kind and name.
func (cp *ControlPlane) Events(t T, kind, name, reason string) []corev1.Event {
	t.Helper()
	var events corev1.EventList
	Must(t, cp.Client.List(context.Background(), &events,
		client.MatchingFields{"involvedObject.kind": kind, "involvedObject.name": name, "reason": reason}))
	return events.Items
}

// WaitForEvent waits for such an Event whose message has all the given texts.
func (cp *ControlPlane) WaitForEvent(t T, kind, name, reason string, texts ...string) (found corev1.Event) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s %s has the Event %s", kind, name, reason), func() error {
		err := errors.New("there is none")
		for _, found = range cp.Events(t, kind, name, reason) {
			if err = Contains(found.Message, texts...); err == nil {
				break
			}
		}
		return err
	})
	return found
}

// Contains is a check that text has all the given parts.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from %q", part, text)
		}
	}
	return nil
}

// RingStatus is the status of a ControllerRing.
type RingStatus struct {
	ObservedGeneration int64 `json:"observedGeneration"`
	Shards             int   `json:"shards"`
	AvailableShards    int   `json:"availableShards"`
	Clusters           struct {
		Selected int `json:"selected"`
		Ready    int `json:"ready"`
		Failing  []struct {
			Name    string `json:"name"`
			Message string `json:"message"`
		} `json:"failing"`
	} `json:"clusters"`
	Conditions []metav1.Condition `json:"conditions"`
}

// Condition is the condition of that type, or nil.
func (s RingStatus) Condition(conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(s.Conditions, conditionType)
}

func ringStatus(t T, ring *unstructured.Unstructured) (status RingStatus) {
	t.Helper()
	fields, _, err := unstructured.NestedMap(ring.Object, "status")
	Must(t, err)
	Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status))
	return status
}
