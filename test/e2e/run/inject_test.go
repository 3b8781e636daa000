package run

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sharder/test/e2e/harness"
)

// operatorManifests are those of examples/operator, which passes Pod Security's "restricted".
func operatorManifests(namespace string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: %[1]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator, namespace: %[1]s}
rules: [{apiGroups: [""], resources: [configmaps, secrets, events], verbs: [get, list, watch, create, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects: [{kind: ServiceAccount, name: operator, namespace: %[1]s}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: operator
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: operator
        image: example.invalid/operator
        args: [--in-cluster, --namespace=%[1]s, --work=20ms, --resync=1s]
        env: [{name: RECORDS, value: /records}]
        ports: [{name: health, containerPort: 8081}]
        livenessProbe: {tcpSocket: {port: health}, periodSeconds: 20}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`, namespace)
}

func pipe(t *testing.T, input string, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Stdin = strings.NewReader(input)
	return harness.Output(t, cmd)
}

func sharderctl(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(harness.Binary(t, "sharderctl"), args...)
}

func kubectl(t *testing.T, cp *harness.ControlPlane, args ...string) *exec.Cmd {
	return exec.Command(harness.Tool(t, "kubectl"), append(args, "--kubeconfig="+cp.Kubeconfig, "--cache-dir="+t.TempDir())...)
}

// editOperator sends the running Deployment through sharderctl, as the docs do.
func editOperator(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring, args ...string) *appsv1.Deployment {
	t.Helper()
	manifest := cp.Kubectl(t, "get", "deploy", "operator", "-n", ring.Namespace, "-o", "yaml")
	verb := map[string]string{"inject": "apply", "uninject": "replace"}[args[0]]
	pipe(t, pipe(t, manifest, sharderctl(t, args...)), kubectl(t, cp, verb, "-f", "-"))
	return must(cp.Clientset.AppsV1().Deployments(ring.Namespace).Get(background, "operator", metav1.GetOptions{}))
}

// installOperator leaves no record for `kubectl apply`, as Helm does not.
func installOperator(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring) {
	t.Helper()
	cp.Kubectl(t, "label", "namespace", ring.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	pipe(t, operatorManifests(ring.Namespace), kubectl(t, cp, "create", "-f", "-"))
}

func TestInjectAndUninjectOnARunningDeployment(t *testing.T) {
	cp, ring := sharedRing(t, "")
	installOperator(t, cp, ring)
	original := must(cp.Clientset.AppsV1().Deployments(ring.Namespace).Get(background, "operator", metav1.GetOptions{}))

	injected := editOperator(t, cp, ring, "inject", "--ring", ring.Name, "--entrypoint=/operator", "-")
	cp.Create(t, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "restricted"}, Spec: injected.Spec.Template.Spec})
	again := editOperator(t, cp, ring, "inject", "--ring", ring.Name, "-")
	check(t, "the spec after a second injection", string(must(yaml.Marshal(again.Spec))), string(must(yaml.Marshal(injected.Spec))))
	undone := editOperator(t, cp, ring, "uninject", "-")
	check(t, "the spec in the end", string(must(yaml.Marshal(undone.Spec))), string(must(yaml.Marshal(original.Spec))))
}

func TestInjectAsAHelmPostRenderer(t *testing.T) {
	cp, ring := sharedRing(t, "")
	chart := t.TempDir()
	harness.Output(t, exec.Command("sh", "-c", `mkdir "$0/templates"; echo '{apiVersion: v2, name: operator, version: 1.0.0}' >"$0/Chart.yaml"; echo "$1" >"$0/templates/all.yaml"`,
		chart, operatorManifests(ring.Namespace)))
	harness.Output(t, exec.Command(harness.Tool(t, "helm-3"), "install", "operator", chart, "-n", ring.Namespace, "--kubeconfig", cp.Kubeconfig,
		"--post-renderer", harness.Binary(t, "sharderctl"), "--post-renderer-args=inject",
		"--post-renderer-args=--ring="+ring.Name, "--post-renderer-args=--entrypoint=/operator", "--post-renderer-args=--namespace="+ring.Namespace))
	harness.Must(t, harness.Contains(cp.Kubectl(t, "get", "deploy,role", "-n", ring.Namespace, "-o", "yaml"),
		"- /sharder-run/sharder-run", "name: sharder-run:"+ring.Namespace+":operator"))
}
