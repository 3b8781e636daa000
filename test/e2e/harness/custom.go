package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// InstallCRD defines a namespaced kind with no fields, whose plural ends in
// "s", and waits until it is served.
func (cp *ControlPlane) InstallCRD(t T, group, kind, version string) *unstructured.Unstructured {
	t.Helper()
	return cp.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[2]s}
spec:
  group: %[2]s
  names: {kind: %[3]s, plural: %[1]ss}
  scope: Namespaced
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`,
		strings.ToLower(kind), group, kind, version))[0]
}

// CreateCustom creates an object of a kind from InstallCRD.
func (cp *ControlPlane) CreateCustom(t T, apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	Must(t, json.Unmarshal(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"namespace": %q, "name": %q}}`,
		apiVersion, kind, namespace, name), object))
	Must(t, cp.Client.Create(context.Background(), object))
	return object
}
