package flux

import (
	"context"
	"fmt"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// source is the Git repository that feeds real controllers, with its server on
// loopback and a real source-controller.
type source struct {
	f       *installation
	dir     string
	commits int
	object  *unstructured.Unstructured
}

func (f *installation) startSource() *source {
	binary := os.Getenv("FLUX_SOURCE_CONTROLLER")
	if binary == "" || os.Getenv("FLUX_CRDS") == "" {
		f.t.Fatal("FLUX_KUSTOMIZE_CONTROLLER needs FLUX_SOURCE_CONTROLLER and FLUX_CRDS")
	}
	git, err := exec.LookPath("git")
	harness.Must(f.t, err)
	s := &source{f: f, dir: harness.TempDir(f.t)}
	s.git("init", "--initial-branch=main")
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	f.t.Cleanup(server.Close)

	storage := harness.FreeAddress(f.t)
	f.run("source-controller", binary, "--watch-all-namespaces=false",
		"--storage-path="+harness.TempDir(f.t), "--storage-addr="+storage, "--storage-adv-addr="+storage)
	s.object = f.cp.Apply(f.t, fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: apps, namespace: %s}
spec: {url: "%s/.git", ref: {branch: main}, interval: 1h}`, f.ring.Namespace, server.URL))[0]
	s.push()
	return s
}

func (s *source) git(args ...string) string {
	args = append([]string{"-C", s.dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)
	return strings.TrimSpace(harness.Output(s.f.t, exec.Command("git", args...)))
}

// push commits a change, waits until source-controller serves it, and returns its revision.
func (s *source) push() string {
	t := s.f.t
	s.commits++
	manifest := fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {commit: '%d'}}\n", s.commits)
	harness.Must(t, os.WriteFile(filepath.Join(s.dir, "app.yaml"), manifest, 0o600))
	s.git("add", ".")
	s.git("commit", "--message=Change the app")
	revision := "main@sha1:" + s.git("rev-parse", "HEAD")

	s.f.cp.Patch(t, s.object, fmt.Sprintf(`metadata: {annotations: {reconcile.fluxcd.io/requestedAt: "%d"}}`, s.commits))
	harness.Eventually(t, "source-controller serves "+revision, func() error {
		harness.Must(t, s.f.cp.Client.Get(context.Background(), client.ObjectKeyFromObject(s.object), s.object))
		served, _, _ := unstructured.NestedString(s.object.Object, "status", "artifact", "revision")
		return harness.Equal(served, revision)
	})
	return revision
}

// waitUntilApplied waits until every Kustomization has applied revision.
func (s *source) waitUntilApplied(revision string) {
	harness.EventuallyWithin(s.f.t, 5*harness.Timeout, revision+" is applied", func() error {
		for name, object := range s.f.list() {
			if applied, _, _ := unstructured.NestedString(object.Object, "status", "lastAppliedRevision"); applied != revision {
				return fmt.Errorf("%s is at %q", name, applied)
			}
		}
		return nil
	})
}
