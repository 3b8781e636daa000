// Package deploy tests the CRD, the manifests and the chart.
package deploy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// overlay writes the kustomization that a user would, for deploy/ with components.
func overlay(t *testing.T, components ...string) string {
	dir := harness.TempDir(t)
	deploy, err := filepath.Rel(dir, harness.RepoPath("deploy"))
	harness.Must(t, err)
	kustomization := fmt.Sprintf("resources: [%q]\ncomponents:\n", deploy)
	for _, component := range components {
		kustomization += fmt.Sprintf("- %q\n", filepath.Join(deploy, "components", component))
	}
	harness.Must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	return dir
}

func kustomize(t *testing.T, dir string) string {
	return harness.Output(t, exec.Command(harness.Tool(t, "kubectl"), "kustomize", dir))
}

// helm is the name of one major version's program.
type helm string

// withEachHelm runs test with Helm 3 and with Helm 4, beside other tests.
func withEachHelm(t *testing.T, test func(*testing.T, helm)) {
	t.Parallel()
	for _, helm := range []helm{"helm-3", "helm-4"} {
		t.Run(string(helm), func(t *testing.T) {
			t.Parallel()
			test(t, helm)
		})
	}
}

func (h helm) template(t *testing.T, namespace, values string) *exec.Cmd {
	return exec.Command(harness.Tool(t, string(h)), "template", "sharder", harness.RepoPath("deploy", "chart"),
		"--kube-version=1.29.0", "--namespace="+namespace, "--values="+harness.WriteFile(t, "values.yaml", []byte(values)))
}

func (h helm) render(t *testing.T, values string) manifests {
	return parse(t, harness.Output(t, h.template(t, harness.SharderNamespace, values)))
}

func (h helm) expectRefusal(t *testing.T, values, message string) {
	t.Helper()
	result := harness.RunCommand(t, h.template(t, harness.SharderNamespace, values))
	if result.Code == 0 || !strings.Contains(result.Stderr, message) {
		t.Errorf("%s: want a failure with %q, got code %d: %s", values, message, result.Code, result.Stderr)
	}
}

// manifests holds objects under "Kind namespace/name".
type manifests map[string]*unstructured.Unstructured

func parse(t *testing.T, documents string) manifests {
	objects := manifests{}
	for decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(documents), 4096); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		if harness.Must(t, err); len(object.Object) > 0 {
			objects[fmt.Sprintf("%s %s/%s", object.GetKind(), object.GetNamespace(), object.GetName())] = object
		}
	}
}

// as converts an object to its Go type.
func as[Type any](t *testing.T, object *unstructured.Unstructured) *Type {
	t.Helper()
	if object == nil {
		t.Fatalf("the manifests have no such %T", *new(Type))
	}
	typed := new(Type)
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
	return typed
}
