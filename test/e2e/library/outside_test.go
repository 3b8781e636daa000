package library

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

const onlyLocalGit = `
[protocol]
allow = never
[protocol "file"]
allow = always
`

// The steps are those of docs/writing-a-shard.md, and the program is the
// package's example.
func TestAModuleOutsideTheCheckoutBuildsFromAGitURL(t *testing.T) {
	t.Parallel()
	origin, module := t.TempDir(), t.TempDir()
	env := append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOPRIVATE=sharder.invalid",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+harness.WriteFile(t, "gitconfig", []byte(onlyLocalGit)),
		// The same files make the same commit, so the module cache does not grow with each run.
		"GIT_AUTHOR_DATE=2025-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2025-01-01T00:00:00Z")
	in := func(dir string, command ...string) string {
		t.Helper()
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, env
		return strings.TrimSpace(harness.Output(t, cmd))
	}
	read := func(name string) string {
		content, err := os.ReadFile(harness.RepoPath("sharding", name))
		harness.Must(t, err)
		return string(content)
	}

	// The checkout itself may be shallow, or have changes that are not committed.
	harness.Must(t, os.CopyFS(filepath.Join(origin, "sharding"), os.DirFS(harness.RepoPath("sharding"))))
	in(origin, "git", "init", "--quiet", "--initial-branch=main")
	in(origin, "git", "add", ".")
	in(origin, "git", "-c", "user.name=e2e", "-c", "user.email=e2e@sharder.invalid", "commit", "--quiet", "--message=Add the library")
	commit := in(origin, "git", "rev-parse", "HEAD")

	program := strings.NewReplacer("package sharding_test", "package main", "func Example()", "func main()").Replace(read("example_test.go"))
	harness.Must(t, os.WriteFile(filepath.Join(module, "main.go"), []byte(program), 0o600))
	// With these sums, and with -mod=mod for go mod tidy, Go needs only modules that it has already.
	harness.Must(t, os.WriteFile(filepath.Join(module, "go.sum"), []byte(read("go.sum")), 0o600))
	path := in(harness.RepoPath("sharding"), "go", "list", "-m")
	in(module, "go", "mod", "init", "operator")
	in(module, "git", "config", "--global", "url.file://"+origin+".insteadOf", "https://sharder.invalid/sharder")
	in(module, "go", "mod", "edit", "-require="+path+"@v0.0.0", "-replace="+path+"=sharder.invalid/sharder.git/sharding@"+commit)
	in(module, "go", "build", "-mod=mod", "-ldflags=-s -w")

	// With no ring yet, nobody but the shard can label the child.
	cp, _ := harness.Shared(t)
	ring := cp.PrepareRing(t, "example")
	object := ring.ConfigMap("app")
	object.Labels = map[string]string{ring.ShardLabel(): "a"}
	cp.Create(t, object)
	operator := exec.Command(filepath.Join(module, "operator"))
	operator.Env = []string{"KUBECONFIG=" + cp.Kubeconfig, "POD_NAME=a", "POD_NAMESPACE=" + ring.Namespace}
	a := harness.StartProcess(t, "operator", operator)
	harness.Eventually(t, "the shard has made the child", func() error {
		return harness.Equal(len(cp.ListMetadata(t, "v1", "Secret", ring.Namespace)), 1)
	})
	harness.Must(t, harness.Equal(ring.ShardOf(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace, Name: "app"}}), "a"))

	ring.Create("")
	ring.CreateObjects("web", objects)
	ring.WaitUntilSettled("a")
	ring.ManualShard("b")
	ring.WaitUntilSettled("a", "b")
	a.Stop()
	ring.WaitForState("a", "dead")
}
