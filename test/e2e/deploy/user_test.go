// The image's files, run as a user that the image does not know.

package deploy

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

// assignedUser is of the kind that OpenShift picks for a namespace, along with group 0.
const assignedUser = 1000680000

// imageRoot lays out the image as the Dockerfile does, and fails if a file is not for every user.
func imageRoot(t *testing.T) string {
	parent := harness.TempDir(t)
	harness.Must(t, os.Chmod(parent, 0o755))
	root := filepath.Join(parent, "root")
	harness.Output(t, exec.Command("sh", "-c", `umask 022 && exec "$@"`, "sh",
		harness.RepoPath("hack", "image-root.sh"), root, harness.Binary(t, "sharder")))
	harness.Must(t, filepath.Walk(root, func(path string, file fs.FileInfo, err error) error {
		if err == nil && file.Mode()>>6&0o5 != file.Mode()&0o5 {
			return fmt.Errorf("%s has the mode %v, so only some users can use it", path, file.Mode())
		}
		return err
	}))
	return root
}

// enter runs the sharder in root, read-only and with no capabilities. Only root can really become
// assignedUser. For anyone else, a user namespace shows the sharder that ID in place of their own.
func enter(root string) *exec.Cmd {
	namespaces, become := "--map-root-user", ""
	if os.Getuid() == 0 {
		namespaces, become = "--mount", fmt.Sprintf("setpriv --reuid=%d --clear-groups --no-new-privs --pdeathsig=keep", assignedUser)
	}
	script := fmt.Sprintf(`mount --bind "$0" "$0"; mount -o remount,bind,ro "$0"; mount --rbind /proc "$0/proc"
		exec %s unshare --map-user=%d --map-group=0 --root="$0" /usr/bin/sharder "$@"`, become, assignedUser)
	return exec.Command("unshare", namespaces, "--mount", "sh", "-ec", script, root)
}

func TestTheImageRunsAsAnyUser(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{Bare: true})
	rendered := kustomize(t, harness.RepoPath("deploy"))
	cp.Apply(t, rendered)
	grantRing(t, cp, harness.SharderNamespace)

	root := imageRoot(t)
	credentials := filepath.Join(root, "var/run/secrets/kubernetes.io/serviceaccount")
	harness.Must(t, os.Mkdir(filepath.Join(root, "proc"), 0o755))
	harness.Must(t, os.MkdirAll(credentials, 0o755))
	for name, content := range map[string]string{
		"token": cp.Token(t, harness.SharderNamespace, "sharder"), "ca.crt": string(cp.CA.PEM), "namespace": harness.SharderNamespace,
	} {
		harness.Must(t, os.WriteFile(filepath.Join(credentials, name), []byte(content), 0o644))
	}
	harness.Output(t, exec.Command("chmod", "-R", "a+rX", filepath.Join(root, "var/run"))) // Whatever the umask.

	host, port, err := net.SplitHostPort(cp.Address)
	harness.Must(t, err)
	cmd := enter(root)
	cmd.Env = []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port, "PATH=" + os.Getenv("PATH")}
	sharder := runContainer(t, cmd, as[appsv1.Deployment](t, parse(t, rendered)[deploymentKey]).Spec.Template.Spec.Containers[0])

	users, err := os.ReadFile(fmt.Sprintf("/proc/%d/uid_map", sharder.Pid()))
	harness.Must(t, err)
	inside, outside := strings.Fields(string(users))[0], strings.Fields(string(users))[1]
	if inside != fmt.Sprint(assignedUser) || outside == "0" {
		t.Fatalf("the sharder runs as %s, which is %s on this machine", inside, outside)
	}

	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	ring.WaitUntilOn("a", ring.CreateObjects("object", 1)[0])
	ring.WaitForCondition("Ready", metav1.ConditionTrue)
	_, _, err = harness.Get("https://"+sharder.addresses["8080"]+"/metrics", "")
	harness.Must(t, err) // It has made its certificate with nowhere to write.
	sharder.Stop()
}
