// The commands of docs/install.md and docs/migration.md, run as they are written there.

package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"sharder/test/e2e/harness"
)

const (
	installGuide   = "docs/install.md"
	fleetGuide     = "docs/fleets.md"
	migrationGuide = "docs/migration.md"
	applyTheirs    = "kubectl apply --server-side -k kubernetes-controller-sharding/config/default"
)

// codeBlock returns the one block of a page that contains text.
func codeBlock(t *testing.T, page, text string) string {
	t.Helper()
	var found []string
	for _, block := range regexp.MustCompile("(?ms)^```\\w+\n(.*?)^```$").FindAllStringSubmatch(read(t, page), -1) {
		if strings.Contains(block[1], text) {
			found = append(found, block[1])
		}
	}
	if len(found) != 1 {
		t.Fatalf("%s has %d code blocks with %q, want 1", page, len(found), text)
	}
	return found[0]
}

// reader has an empty cluster, and a shell in a folder with deploy/ and the webhook sharder's manifests.
type reader struct {
	*harness.ControlPlane
	t    *testing.T
	home string
}

func newReader(t *testing.T, helm helm) reader {
	r := reader{harness.StartControlPlane(t, harness.Options{Bare: true}), t, harness.TempDir(t)}
	for link, target := range map[string]string{
		"deploy":      harness.RepoPath("deploy"),
		"sharder":     harness.RepoPath(),
		"bin/helm":    harness.Tool(t, string(helm)),
		"bin/kubectl": harness.Tool(t, "kubectl"),
	} {
		harness.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(r.home, link)), 0o755))
		harness.Must(t, os.Symlink(target, filepath.Join(r.home, link)))
	}
	const theirs = "kubernetes-controller-sharding/config/default/"
	r.write(theirs+"kustomization.yaml", "resources: [crd.yaml, sharder.yaml]")
	r.write(theirs+"crd.yaml", read(t, "test/e2e/deploy/testdata/webhook-sharder-crd.yaml"))
	r.write(theirs+"sharder.yaml", read(t, "test/e2e/deploy/testdata/webhook-sharder.yaml"))
	return r
}

func (r reader) write(name, content string) {
	path := filepath.Join(r.home, name)
	harness.Must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Must(r.t, os.WriteFile(path, []byte(content), 0o600))
}

func (r reader) run(script string) string {
	r.t.Helper()
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir = r.home
	cmd.Env = []string{"HOME=" + r.home, "KUBECONFIG=" + r.Kubeconfig, "PATH=" + r.home + "/bin:" + os.Getenv("PATH")}
	return harness.Output(r.t, cmd)
}

// follow runs the block of a guide that contains text.
func (r reader) follow(guide, text string) {
	r.t.Helper()
	r.run(codeBlock(r.t, guide, text))
}

// expectApplied fails if applying what a command prints would still change the cluster.
func (r reader) expectApplied(command string) {
	r.t.Helper()
	r.run(command + " | kubectl diff --server-side --force-conflicts --field-manager=test -f -")
}

func (r reader) deployment() *appsv1.Deployment {
	return as[appsv1.Deployment](r.t, parse(r.t, r.run("kubectl -n sharding-system get deployment sharder -o yaml"))[deploymentKey])
}

// expectToShard runs the installed Deployment until it has labelled a new object of ring.
func (r reader) expectToShard(ring *harness.Ring) {
	r.t.Helper()
	deployment := r.deployment()
	r.run("kubectl create clusterrole ring --verb=get,list,watch,patch --resource=configmaps,secrets")
	r.run("kubectl create clusterrolebinding ring --clusterrole=ring --serviceaccount=sharding-system:" + deployment.Spec.Template.Spec.ServiceAccountName)
	sharder := runPod(r.t, r.ControlPlane, deployment)
	ring.ManualShard("a")
	ring.WaitUntilOn("a", ring.CreateObjects("object", 1)[0])
	sharder.Stop()
}

func (r reader) installWebhookSharder() *harness.Ring {
	r.run(applyTheirs + "; kubectl wait --for=condition=Established crd --all")
	ring := r.NewRing(r.t, "")
	applyLeftover(r.t, r.ControlPlane, ring)
	return ring
}

// finishMigration deletes the webhooks, and fails if the pod has kept any of the webhook sharder's volumes.
func (r reader) finishMigration() {
	r.t.Helper()
	r.follow(migrationGuide, "kubectl delete mutatingwebhookconfiguration")
	harness.Must(r.t, harness.Equal(r.run("kubectl get mutatingwebhookconfigurations -o name"), ""))
	harness.Must(r.t, harness.Equal(len(r.deployment().Spec.Template.Spec.Volumes), 0))
}

func (r reader) expectRolledBack(ring *harness.Ring) {
	r.t.Helper()
	r.expectApplied("kubectl kustomize kubernetes-controller-sharding/config/default")
	r.run("kubectl get controllerring " + ring.Name)
}

const releasedManifests = "helm get manifest sharder -n sharding-system"

func TestInstallingWithHelm(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		r := newReader(t, helm)
		r.Apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
		r.follow(installGuide, "helm install")
		r.write("values.yaml", codeBlock(t, installGuide, "# values.yaml"))
		r.follow(installGuide, "helm upgrade")
		r.expectApplied(releasedManifests)

		t.Log("an administrator takes over the roles")
		r.run("helm upgrade sharder deploy/chart -n sharding-system --reuse-values --set rbac.create=false")
		harness.Must(t, harness.Equal(r.run("kubectl get clusterroles,roles -A -l team=platform -o name"), ""))
		r.follow(installGuide, "--show-only")
		ring := r.NewRing(t, "")
		r.expectToShard(ring)

		r.run("helm uninstall sharder -n sharding-system")
		r.run("kubectl get controllerring " + ring.Name)
	})
}

func TestMigratingWithHelmAndBack(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		r := newReader(t, helm)
		ring := r.installWebhookSharder()
		r.follow(migrationGuide, "# Helm "+strings.TrimPrefix(string(helm), "helm-"))
		r.expectApplied(releasedManifests)
		r.finishMigration()

		t.Log("an upgrade changes fields that both sharders had set alike")
		r.write("values.yaml", codeBlock(t, installGuide, "# values.yaml"))
		r.follow(installGuide, "helm upgrade")
		r.expectApplied(releasedManifests)
		r.expectToShard(ring)

		r.follow(migrationGuide, "helm uninstall")
		r.expectRolledBack(ring)
	})
}

func TestMigratingWithKustomizeAndBack(t *testing.T) {
	t.Parallel()
	r := newReader(t, "helm-4")
	ring := r.installWebhookSharder()
	r.follow(migrationGuide, "kubectl apply --server-side -k deploy")
	r.expectApplied("kubectl kustomize deploy")
	r.finishMigration()
	r.expectToShard(ring)

	r.follow(migrationGuide, applyTheirs)
	r.expectRolledBack(ring)
}
