// The recipes for managed clusters, run as the docs have them, with a stand-in for the plugin.

package deploy

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

// standIn is a plugin that prints token, if it has the name that Argo CD's program needs and gets exactly args.
func standIn(t *testing.T, args, token string) string {
	script := harness.WriteFile(t, "argocd", fmt.Appendf(nil, `#!/bin/sh
[ "${0##*/} $*" = "argocd-k8s-auth %s" ] || { echo "run as $0 $*" >&2; exit 1; }
echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "%s"}}'
`, args, token))
	harness.Must(t, os.Chmod(script, 0o755))
	return script
}

// preparePod plays the kubelet before runPod. It fills the volumes, and runs the init containers with plugin
// as Argo CD's program. It returns the pairs that replace the container's paths and variables.
func preparePod(t *testing.T, cp *harness.ControlPlane, deployment *appsv1.Deployment, plugin string) []string {
	spec := deployment.Spec.Template.Spec
	data := func(name string) map[string]string {
		var configMap corev1.ConfigMap
		harness.Must(t, cp.Client.Get(t.Context(), client.ObjectKey{Namespace: deployment.Namespace, Name: name}, &configMap))
		return configMap.Data
	}
	folders := map[string]string{}
	for _, volume := range spec.Volumes {
		folders[volume.Name] = harness.TempDir(t)
	}
	view := func(container corev1.Container) (pairs []string) {
		for _, mount := range container.VolumeMounts {
			pairs = append(pairs, mount.MountPath+"/", folders[mount.Name]+"/")
		}
		for _, variable := range container.Env {
			source := variable.ValueFrom.ConfigMapKeyRef
			pairs = append(pairs, "$("+variable.Name+")", data(source.Name)[source.Key])
		}
		return pairs
	}
	pairs := view(spec.Containers[0])
	for _, volume := range spec.Volumes {
		if volume.ConfigMap != nil {
			for key, content := range data(volume.ConfigMap.Name) {
				harness.Must(t, os.WriteFile(filepath.Join(folders[volume.Name], key), []byte(strings.NewReplacer(pairs...).Replace(content)), 0o600))
			}
		}
	}
	for _, container := range spec.InitContainers {
		cmd := exec.Command(container.Command[0])
		for _, arg := range container.Command[1:] {
			cmd.Args = append(cmd.Args, strings.NewReplacer(append(view(container), "/usr/local/bin/argocd", plugin)...).Replace(arg))
		}
		harness.Output(t, cmd)
	}
	return pairs
}

// recipe is one cloud's section of the guide.
type recipe struct{ values, config, pattern string }

func readRecipe(t *testing.T, cloud string) recipe {
	_, section, _ := strings.Cut(read(t, fleetGuide), "\n### "+cloud+"\n")
	parts := regexp.MustCompile("(?s)`https://(.*?)`.*?```json\n(.*?)```").FindStringSubmatch(section)
	values := codeBlock(t, fleetGuide, "# cloud.yaml for "+cloud)
	pattern := decode[struct{ WorkloadAllowedServers []string }](t, values).WorkloadAllowedServers[0]
	if matches, _ := path.Match(pattern, parts[1]+":443"); !matches {
		t.Fatalf("%s does not allow the recipe's own server, %s", pattern, parts[1])
	}
	return recipe{values, parts[2], pattern}
}

// expectToServe adds a workload cluster as the guide says, and runs the installed Deployment until it has
// labelled objects there. The cluster's address on loopback takes the place of the recipe's pattern.
func (r reader) expectToServe(recipe recipe, args string) {
	t := r.t
	tokens := harness.WriteFile(t, "tokens.csv", []byte("cloud-token,cloud-user,1\n"))
	workload := harness.StartControlPlane(t, harness.Options{Bare: true, APIServerFlags: []string{"--token-auth-file=" + tokens}})
	both := harness.FleetKubeconfig(map[string]*harness.ControlPlane{"control": r.ControlPlane, "eu-1": workload})
	both.CurrentContext = "control"
	harness.Must(t, clientcmd.WriteToFile(*both, filepath.Join(r.home, "both")))
	harness.Must(t, os.Symlink(harness.Binary(t, "sharderctl"), filepath.Join(r.home, "bin", "sharderctl")))

	r.run("kubectl wait --for=condition=Established crd --all")
	ring := r.PrepareRing(t, "website")
	ring.Create("")
	r.run("kubectl get controllerring website -o yaml >ring.yaml")
	config := decode[map[string]any](t, recipe.config)
	config["tlsClientConfig"] = map[string]string{"caData": base64.StdEncoding.EncodeToString(workload.CA.PEM)}
	r.write("config.json", toJSON(t, config))
	variables := "export KUBECONFIG=both IDENTITY=cloud-user SERVER=https://" + workload.Address + "\n"
	r.run(variables + codeBlock(t, fleetGuide, `--user "$IDENTITY"`) + codeBlock(t, fleetGuide, `server="$SERVER"`))
	workload.CreateNamespace(t, ring.Namespace, nil)
	workload.CreateConfigMaps(t, ring.Namespace, "object", 3)

	deployment := r.deployment()
	pairs := preparePod(t, r.ControlPlane, deployment, standIn(t, args, "cloud-token"))
	arguments := deployment.Spec.Template.Spec.Containers[0].Args
	for i, arg := range arguments {
		arguments[i] = strings.Replace(strings.NewReplacer(pairs...).Replace(arg), recipe.pattern, workload.Address, 1)
	}
	runPod(t, r.ControlPlane, deployment)
	ring.ManualShard("a")
	harness.Eventually(t, "the objects are assigned", func() error { return ring.Settled(workload, func(string) string { return "a" }) })
}

func toJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	harness.Must(t, err)
	return string(text)
}

func TestTheRecipesWithHelm(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cloud, args string
		helm        helm
	}{
		{"EKS", "aws aws --cluster-name eu-1", "helm-4"},
		{"GKE", "gcp", "helm-3"},
		{"AKS", "azure", "helm-4"},
	} {
		t.Run(c.cloud, func(t *testing.T) {
			r, recipe := newReader(t, c.helm), readRecipe(t, c.cloud)
			r.write("managed.yaml", codeBlock(t, fleetGuide, "# managed.yaml"))
			r.write("cloud.yaml", recipe.values)
			r.follow(fleetGuide, "-f cloud.yaml")
			r.expectToServe(recipe, c.args)
		})
	}
}

func TestTheRecipeWithKustomize(t *testing.T) {
	t.Parallel()
	r, recipe := newReader(t, "helm-4"), readRecipe(t, "AKS")
	values := decode[struct {
		CredentialPlugins any
		PodLabels         map[string]string
		ServiceAccount    struct{ Annotations map[string]string }
	}](t, recipe.values)
	r.write("providers.yaml", toJSON(t, values.CredentialPlugins))
	r.write("kustomization.yaml", codeBlock(t, installGuide, "# kustomization.yaml"))
	r.run("kubectl apply --server-side -k .")

	objects := parse(t, r.run("kubectl kustomize ."))
	harness.Must(t, harness.Equal(objects[accountKey].GetAnnotations(), values.ServiceAccount.Annotations))
	pod := r.deployment().Spec.Template
	for label, value := range values.PodLabels {
		harness.Must(t, harness.Equal(pod.Labels[label], value))
	}
	harness.Must(t, harness.Contains(codeBlock(t, fleetGuide, "# managed.yaml"), "image: "+pod.Spec.InitContainers[0].Image+"\n"))
	r.expectToServe(recipe, "azure")
}
