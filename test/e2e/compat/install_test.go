// An upgrade of an installation: today's manifests and chart go over those of a release.

package compat

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

func recordInstallation(t *testing.T) {
	deploy, folder := filepath.Join(*checkout, "deploy"), harness.TempDir(t)
	save(t, "manifests.yaml", harness.Output(t, exec.Command(harness.Tool(t, "kubectl"), "kustomize", deploy)))
	harness.Output(t, exec.Command(harness.Tool(t, "helm-3"), "package", filepath.Join(deploy, "chart"), "--destination", folder))
	packages, err := os.ReadDir(folder)
	harness.Must(t, err)
	save(t, "chart.tgz", read(t, folder, packages[0].Name()))
	save(t, "values.yaml", read(t, "testdata", "values.yaml"))
}

// installation is what an upgrade must keep.
type installation struct {
	Objects    []string
	Deployment appsv1.DeploymentSpec
}

func installed(t *testing.T, cp *harness.ControlPlane) installation {
	objects := map[string]bool{}
	listed := cp.Kubectl(t, "get", "--all-namespaces", "--output=json", "--selector=app.kubernetes.io/name=controller-sharding",
		"crd,clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,configmaps,services,deployments,pdb,networkpolicies")
	for _, object := range decode[metav1.PartialObjectMetadataList](t, listed).Items {
		objects[object.Kind+" "+object.Name] = true
	}
	deployment, err := cp.Clientset.AppsV1().Deployments(harness.SharderNamespace).Get(t.Context(), "sharder", metav1.GetOptions{})
	harness.Must(t, err)
	return installation{slices.Sorted(maps.Keys(objects)), deployment.Spec}
}

// expectKept allows for one change: the first release named a user, and an upgrade takes that out.
func expectKept(t *testing.T, before, after installation) {
	t.Helper()
	if diff := cmp.Diff(before, after, cmpopts.IgnoreFields(corev1.PodSecurityContext{}, "RunAsUser", "RunAsGroup")); diff != "" {
		t.Errorf("the upgrade changed the installation (-before +after):\n%s", diff)
	}
	if security := after.Deployment.Template.Spec.SecurityContext; security.RunAsUser != nil || security.RunAsGroup != nil {
		t.Errorf("the pod still names a user or a group: %v", security)
	}
}

func TestAnUpgradeKeepsTheInstallation(t *testing.T) {
	t.Parallel()
	if recording() && !t.Run("record", recordInstallation) {
		return
	}
	for _, release := range releases(t) {
		t.Run(filepath.Base(release), func(t *testing.T) {
			cp := harness.StartControlPlane(t, harness.Options{Bare: true})
			cp.CreateNamespace(t, harness.SharderNamespace, nil)
			cp.CreateNamespace(t, "clusters", nil)
			t.Run("Helm 3", func(t *testing.T) { upgradeChart(t, cp, release, "helm-3", "helm-3") })
			t.Run("Helm 4", func(t *testing.T) { upgradeChart(t, cp, release, "helm-4", "helm-4") })
			t.Run("Helm 3, then 4", func(t *testing.T) { upgradeChart(t, cp, release, "helm-3", "helm-4") })
			t.Run("Kustomize", func(t *testing.T) {
				cp.Kubectl(t, "apply", "--server-side", "-f", filepath.Join(release, "manifests.yaml"))
				before := installed(t, cp)
				cp.Kubectl(t, "apply", "--server-side", "-k", filepath.Join(*checkout, "deploy"))
				after := installed(t, cp)
				// Here no value pins the image's tag.
				before.Deployment.Template.Spec.Containers[0].Image = after.Deployment.Template.Spec.Containers[0].Image
				expectKept(t, before, after)
			})
		})
	}
}

func upgradeChart(t *testing.T, cp *harness.ControlPlane, release, installer, upgrader string) {
	home := harness.TempDir(t)
	helm := func(program string, args ...string) {
		t.Helper()
		cmd := exec.Command(harness.Tool(t, program), append(args, "--namespace", harness.SharderNamespace)...)
		cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + cp.Kubeconfig}
		harness.Output(t, cmd)
	}
	chart, values := filepath.Join(*checkout, "deploy", "chart"), "--values="+filepath.Join(release, "values.yaml")
	helm(installer, "install", "sharder", filepath.Join(release, "chart.tgz"), values)
	before := installed(t, cp)

	t.Log("with --reuse-values, the values that are new since the release have no defaults")
	helm(upgrader, "upgrade", "sharder", chart, "--reuse-values")
	expectKept(t, before, installed(t, cp))

	t.Log("commonLabels can be added, though selectors are immutable")
	helm(upgrader, "upgrade", "sharder", chart, values, "--set=commonLabels.team=platform")
	before.Deployment.Template.Labels["team"] = "platform"
	expectKept(t, before, installed(t, cp))

	helm(upgrader, "uninstall", "sharder")
	cp.Kubectl(t, "delete", "crd", "--all")
}
