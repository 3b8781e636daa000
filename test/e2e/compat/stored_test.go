// How a cluster's content gets into a release's folder, and back.

package compat

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"sharder/test/e2e/harness"
)

const (
	shardLabelPrefix = "shard.alpha.sharding.timebertt.dev/"
	fluxLabel        = "sharding.fluxcd.io/key"

	clustersNamespace = "clusters"
	// electionNamespace is the one that the config file names.
	electionNamespace = "platform"
)

type kind struct{ apiVersion, name string }

var (
	namespaceKind    = kind{"v1", "Namespace"}
	ringKind         = kind{"sharding.timebertt.dev/v1alpha1", "ControllerRing"}
	leaseKind        = kind{"coordination.k8s.io/v1", "Lease"}
	ingressClassKind = kind{"networking.k8s.io/v1", "IngressClass"}
	configMapKind    = kind{"v1", "ConfigMap"}
	secretKind       = kind{"v1", "Secret"}

	// objectKinds are those that rings shard, owners before children.
	objectKinds = []kind{ingressClassKind, configMapKind, secretKind}
)

// storedFiles are in the order in which they are restored.
var storedFiles = []struct {
	name  string
	kinds []kind
}{
	{"objects.yaml", append([]kind{namespaceKind}, objectKinds...)},
	{"leases.yaml", []kind{leaseKind}},
	{"rings.yaml", []kind{ringKind}},
}

// list returns the objects of those kinds, without the ones that each control plane starts with.
func list(t *testing.T, cp *harness.ControlPlane, kinds ...kind) (objects []*unstructured.Unstructured) {
	t.Helper()
	for _, kind := range kinds {
		found := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": kind.apiVersion, "kind": kind.name + "List"}}
		harness.Must(t, cp.Client.List(t.Context(), found))
		for _, object := range found.Items {
			namespace := object.GetNamespace()
			if kind == namespaceKind {
				namespace = object.GetName()
			}
			if !strings.HasPrefix(namespace, "kube-") && namespace != "default" && namespace != harness.SharderNamespace {
				objects = append(objects, &object)
			}
		}
	}
	return objects
}

func identify(object *unstructured.Unstructured) string {
	return fmt.Sprintf("%s %s/%s", object.GetKind(), object.GetNamespace(), object.GetName())
}

func isElection(object *unstructured.Unstructured) bool {
	return object.GetKind() == leaseKind.name && object.GetNamespace() == electionNamespace
}

func holder(lease *unstructured.Unstructured) string {
	name, _, _ := unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	return name
}

// store saves the cluster's content, less what create supplies and the API server makes up.
func store(t *testing.T, cp *harness.ControlPlane) {
	for _, file := range storedFiles {
		var documents []string
		for _, object := range list(t, cp, file.kinds...) {
			unwanted := []string{"metadata.uid", "metadata.resourceVersion", "metadata.generation",
				"metadata.creationTimestamp", "spec.acquireTime", "spec.renewTime", "data"}
			// The sharder tells its own Flux labels from those of others by their field manager.
			if object.GetLabels()[fluxLabel] == "" {
				unwanted = append(unwanted, "metadata.managedFields")
			}
			if object.GetKind() == namespaceKind.name {
				unwanted = append(unwanted, "spec", "status")
			}
			for _, path := range unwanted {
				unstructured.RemoveNestedField(object.Object, strings.Split(path, ".")...)
			}
			setOwnerUIDs(object, func(metav1.OwnerReference) types.UID { return "" })
			document, err := yaml.Marshal(object.Object)
			harness.Must(t, err)
			documents = append(documents, string(document))
		}
		save(t, file.name, strings.Join(documents, "---\n"))
	}
}

// restore creates what store saved.
func restore(t *testing.T, cp *harness.ControlPlane, release string) {
	for _, file := range storedFiles {
		create(t, cp, read(t, release, file.name))
	}
}

// create creates YAML documents, and fails t if the API server does not know a
// field. It adds what belongs to one run: uids, a Lease's times, and credentials.
func create(t *testing.T, cp *harness.ControlPlane, documents string) {
	strict := client.FieldValidation(metav1.FieldValidationStrict)
	uids := map[string]types.UID{}
	for document := range strings.SplitSeq(documents, "\n---\n") {
		object := decode[*unstructured.Unstructured](t, document)
		setOwnerUIDs(object, func(owner metav1.OwnerReference) types.UID {
			if uid, found := uids[fmt.Sprintf("%s %s/%s", owner.Kind, object.GetNamespace(), owner.Name)]; found {
				return uid
			}
			return "of-no-object"
		})
		if object.GetKind() == leaseKind.name {
			now := time.Now().UTC().Format(metav1.RFC3339Micro)
			for _, field := range []string{"acquireTime", "renewTime"} {
				harness.Must(t, unstructured.SetNestedField(object.Object, now, "spec", field))
			}
		}
		if object.GetNamespace() == clustersNamespace {
			// The control plane is its own workload cluster.
			object.Object["data"] = map[string]any{"kubeconfig": base64.StdEncoding.EncodeToString([]byte(read(t, cp.Kubeconfig)))}
		}

		// A create keeps neither of these.
		status, managers := object.Object["status"], object.GetManagedFields()
		harness.Must(t, cp.Client.Create(t.Context(), object, strict))
		uids[identify(object)] = object.GetUID()
		if managers != nil {
			object.SetManagedFields(managers)
			harness.Must(t, cp.Client.Update(t.Context(), object, strict))
		}
		if status != nil {
			object.Object["status"] = status
			harness.Must(t, cp.Client.Status().Update(t.Context(), object, strict))
		}
	}
}

func setOwnerUIDs(object *unstructured.Unstructured, uidOf func(metav1.OwnerReference) types.UID) {
	owners := object.GetOwnerReferences()
	for i, owner := range owners {
		owners[i].UID = uidOf(owner)
	}
	object.SetOwnerReferences(owners)
}
