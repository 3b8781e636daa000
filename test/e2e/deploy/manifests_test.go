package deploy

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

const deploymentKey = "Deployment sharding-system/sharder"

// pod is a sharder that runs as the Deployment says.
type pod struct {
	*harness.Process
	// addresses maps the container's ports to where they are on loopback.
	addresses map[string]string
}

// runPod plays the kubelet. It runs the Deployment's own arguments as its service
// account, on free ports and with paths replaced in pairs, until both probes pass.
func runPod(t *testing.T, cp *harness.ControlPlane, deployment *appsv1.Deployment, paths ...string) pod {
	kubeconfig := cp.ServiceAccountKubeconfig(t, deployment.Namespace, deployment.Spec.Template.Spec.ServiceAccountName)
	cmd := exec.Command(harness.Binary(t, "sharder"))
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	return runContainer(t, cmd, deployment.Spec.Template.Spec.Containers[0], paths...)
}

// runContainer is runPod with cmd as the image's entry point.
func runContainer(t *testing.T, cmd *exec.Cmd, container corev1.Container, paths ...string) pod {
	p := pod{addresses: map[string]string{}}
	for _, arg := range container.Args {
		if flag, address, _ := strings.Cut(arg, "="); strings.HasSuffix(flag, "-bind-address") {
			_, port, err := net.SplitHostPort(address)
			harness.Must(t, err)
			p.addresses[port] = harness.FreeAddress(t)
			arg = flag + "=" + p.addresses[port]
		}
		cmd.Args = append(cmd.Args, strings.NewReplacer(paths...).Replace(arg))
	}
	p.Process = harness.StartProcess(t, "sharder", cmd)
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		url := "http://" + p.addresses[probe.HTTPGet.Port.String()] + probe.HTTPGet.Path
		harness.Eventually(t, "the probe passes", func() error { return harness.Probe(url) })
	}
	return p
}

// grantRing lets the sharder in namespace shard the harness's default resources.
func grantRing(t *testing.T, cp *harness.ControlPlane, namespace string) {
	cp.Kubectl(t, "create", "clusterrole", "ring", "--verb=get,list,watch,patch", "--resource=configmaps,secrets")
	cp.Kubectl(t, "create", "clusterrolebinding", "ring", "--clusterrole=ring", "--serviceaccount="+namespace+":sharder")
}

func TestThePodPassesPodSecurityRestricted(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	cp.CreateNamespace(t, "restricted", map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
	deployment := as[appsv1.Deployment](t, parse(t, kustomize(t, overlay(t, allComponents(t)...)))[deploymentKey])
	admit := func() error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "restricted", Name: "sharder"}, Spec: deployment.Spec.Template.Spec}
		return cp.Client.Create(context.Background(), pod, client.DryRunAll)
	}
	harness.Must(t, admit())

	t.Log("no user is named, so OpenShift may assign one")
	security := deployment.Spec.Template.Spec.SecurityContext
	harness.Must(t, harness.Equal([]*int64{security.RunAsUser, security.RunAsGroup, security.FSGroup}, make([]*int64, 3)))
	security.RunAsUser, security.FSGroup = ptr.To[int64](assignedUser), ptr.To[int64](assignedUser)
	harness.Must(t, admit())

	deployment.Spec.Template.Spec.SecurityContext = nil
	harness.Must(t, harness.Contains(fmt.Sprint(admit()), "violates PodSecurity"))
}

// A selector cannot be changed, so only this one lets deploy/ replace the webhook sharder.
func TestTheSelectorIsThatOfTheWebhookSharder(t *testing.T) {
	t.Parallel()
	deployment := as[appsv1.Deployment](t, parse(t, kustomize(t, harness.RepoPath("deploy")))[deploymentKey])
	harness.Must(t, harness.Equal(metav1.FormatLabelSelector(deployment.Spec.Selector),
		"app.kubernetes.io/component=sharder,app.kubernetes.io/name=controller-sharding"))
}

func TestTheImageAndTheChartHaveTheProgramsVersion(t *testing.T) {
	t.Parallel()
	deployment := as[appsv1.Deployment](t, parse(t, kustomize(t, harness.RepoPath("deploy")))[deploymentKey])
	_, tag, _ := strings.Cut(deployment.Spec.Template.Spec.Containers[0].Image, ":")
	printed := harness.Output(t, exec.Command(harness.Binary(t, "sharder"), "--version"))
	if !slices.Contains(strings.Fields(printed), tag) {
		t.Errorf("the image has the tag %s, but the program says %s", tag, printed)
	}
}

// applyLeftover creates what the webhook sharder would have for ring. It matches no request.
func applyLeftover(t *testing.T, cp *harness.ControlPlane, ring *harness.Ring) {
	cp.Apply(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: controllerring-%s}
webhooks:
- name: sharder.sharding.timebertt.dev
  clientConfig: {service: {namespace: sharding-system, name: sharder}}
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: None`, ring.Name))
}

func TestALeftoverWebhookIsReportedWithTheCommandThatRemovesIt(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	ring, other := cp.NewRing(t, ""), cp.NewRing(t, "")
	applyLeftover(t, cp, ring)
	command := "kubectl delete mutatingwebhookconfiguration controllerring-" + ring.Name
	ring.WaitForCondition("WebhookRemoved", metav1.ConditionFalse, "LeftoverWebhook", command)
	ring.WaitForEvent("LeftoverWebhook", command)
	other.WaitForCondition("Ready", metav1.ConditionTrue)
	harness.Must(t, harness.Equal(other.Status().Condition("WebhookRemoved"), (*metav1.Condition)(nil)))

	cp.Kubectl(t, strings.Fields(command)[1:]...)
	ring.WaitForStatus("no longer reports it", func(status harness.RingStatus) error {
		return harness.Equal(status.Condition("WebhookRemoved"), (*metav1.Condition)(nil))
	})
}
