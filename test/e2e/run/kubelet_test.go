package run

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sharder/test/e2e/harness"
)

// kubelet stands in for one. Each container gets a read-only root that holds
// nothing but its mounts, and runs there with no privileges.
type kubelet struct {
	t  *testing.T
	cp *harness.ControlPlane
	// address is where Pods find the API server.
	address string
}

// prepare fills the Pod's volumes and runs its init containers. The command runs
// its one container, whose image is the given files, by their paths in it.
func (k kubelet) prepare(pod *corev1.Pod, image map[string]string) *exec.Cmd {
	k.t.Helper()
	volumes := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		volumes[volume.Name] = k.t.TempDir()
		if volume.Projected != nil {
			k.project(pod, volume.Projected, volumes[volume.Name])
		}
	}
	for _, container := range pod.Spec.InitContainers {
		// The sharder's image is this machine's libraries and the programs that were built.
		ours := map[string]string{"/usr/bin": filepath.Dir(harness.Binary(k.t, "sharder-run")), "/usr/lib": "/usr/lib", "/lib": "/lib"}
		if _, err := os.Stat("/lib64"); err == nil {
			ours["/lib64"] = "/lib64"
		}
		harness.Output(k.t, k.command(pod, container, volumes, ours))
	}
	return k.command(pod, pod.Spec.Containers[0], volumes, image)
}

func (k kubelet) project(pod *corev1.Pod, volume *corev1.ProjectedVolumeSource, folder string) {
	write := func(name string, content []byte) {
		harness.Must(k.t, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
	for _, source := range volume.Sources {
		switch {
		case source.ServiceAccountToken != nil:
			bound := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name}
			issued := must(k.cp.Clientset.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(background, pod.Spec.ServiceAccountName,
				&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: bound}}, metav1.CreateOptions{}))
			write(source.ServiceAccountToken.Path, []byte(issued.Status.Token))
		case source.ConfigMap != nil && source.ConfigMap.Name == "kube-root-ca.crt":
			write(source.ConfigMap.Items[0].Path, k.cp.CA.PEM)
		case source.DownwardAPI != nil && source.DownwardAPI.Items[0].FieldRef.FieldPath == "metadata.namespace":
			write(source.DownwardAPI.Items[0].Path, []byte(pod.Namespace))
		default:
			k.t.Fatalf("cannot project %v", source)
		}
	}
}

func (k kubelet) command(pod *corev1.Pod, container corev1.Container, volumes, image map[string]string) *exec.Cmd {
	root := k.t.TempDir()
	script := []string{"set -e", fmt.Sprintf("mount --bind %[1]q %[1]q; mount -o remount,bind,ro %[1]q", root)}
	mount := func(source, target string, readOnly bool) {
		target = filepath.Join(root, target)
		if must(os.Stat(source)).IsDir() {
			harness.Must(k.t, os.MkdirAll(target, 0o755))
		} else {
			harness.Must(k.t, os.MkdirAll(filepath.Dir(target), 0o755))
			harness.Must(k.t, os.WriteFile(target, nil, 0o644))
		}
		script = append(script, fmt.Sprintf("mount --rbind %q %q", source, target))
		if readOnly {
			script = append(script, fmt.Sprintf("mount -o remount,bind,ro %q", target))
		}
	}
	mount("/proc", "/proc", false)
	mount("/dev/null", "/dev/null", false)
	for target, source := range image {
		mount(source, target, false)
	}
	for _, volume := range container.VolumeMounts {
		mount(volumes[volume.Name], volume.MountPath, volume.ReadOnly)
	}

	host, port, _ := strings.Cut(k.address, ":")
	variables := words("KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port, "PATH="+os.Getenv("PATH"))
	args := slices.Concat(container.Command, container.Args)
	for _, variable := range container.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.FieldRef.FieldPath == "metadata.name" {
			variable.Value = pod.Name
		}
		variables = append(variables, variable.Name+"="+variable.Value)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "$("+variable.Name+")", variable.Value)
		}
	}
	script = append(script, fmt.Sprintf(`exec unshare --map-user=65532 --map-group=65532 --root=%q "$@"`, root))
	cmd := exec.Command("unshare", slices.Concat(words("--map-root-user", "--mount", "sh", "-c", strings.Join(script, "\n"), "sh"), args)...)
	cmd.Env = variables
	return cmd
}
