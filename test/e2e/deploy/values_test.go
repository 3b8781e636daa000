// What the chart's values do to the objects that it renders.

package deploy

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"sharder/test/e2e/harness"
)

const (
	digest     = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	accountKey = "ServiceAccount sharding-system/sharder"
	budgetKey  = "PodDisruptionBudget sharding-system/sharder"
)

// field is a place in the manifests.
type field struct{ object, path string }

func podField(path string) field       { return field{deploymentKey, ".spec.template.spec" + path} }
func containerField(path string) field { return podField(".containers[0]" + path) }

// in returns the field's value, or nil if it or its object is missing.
func (f field) in(t *testing.T, objects manifests) any {
	if objects[f.object] == nil {
		return nil
	}
	path := jsonpath.New(f.path).AllowMissingKeys(true)
	harness.Must(t, path.Parse("{"+f.path+"}"))
	results, err := path.FindResults(objects[f.object].Object)
	if harness.Must(t, err); len(results[0]) == 0 {
		return nil
	}
	return results[0][0].Interface()
}

func TestValuesReachTheirFields(t *testing.T) {
	const ourPods = "{matchLabels: {app.kubernetes.io/name: controller-sharding, app.kubernetes.io/component: sharder}}"
	cases := map[string]map[field]string{
		"image: {repository: 'example.com:5000/sharder', digest: " + digest + ", pullPolicy: Always}": {
			containerField(".image"):           "example.com:5000/sharder@" + digest,
			containerField(".imagePullPolicy"): "Always",
		},
		"image: {tag: v2, digest: " + digest + "}": {
			containerField(".image"): "sharder:v2@" + digest,
		},
		"serviceAccount: {labels: {team: 'no'}, annotations: {note: \"{{ .Release.Name }}\\n---\\nkind: Pod\"}}": {
			{accountKey, ".metadata.labels.team"}: "'no'",
			{accountKey, ".metadata.annotations"}: `{note: "{{ .Release.Name }}\n---\nkind: Pod"}`,
		},
		"serviceAccount: {create: false}": {
			{accountKey, ".kind"}:           "null",
			podField(".serviceAccountName"): "sharder",
		},
		"podSecurityContext: {runAsUser: 1000680000, runAsGroup: 0, seccompProfile: null}": {
			podField(".securityContext"): "{runAsNonRoot: true, runAsUser: 1000680000, runAsGroup: 0}",
		},
		"securityContext: {readOnlyRootFilesystem: false, capabilities: {add: [NET_BIND_SERVICE]}}": {
			containerField(".securityContext"): `{allowPrivilegeEscalation: false, readOnlyRootFilesystem: false,
				capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}}`,
		},
		"{existingConfigMap: ours, extraVolumes: [{name: ca, secret: {secretName: ca}}], extraVolumeMounts: [{name: ca, mountPath: /ca}]}": {
			podField(".volumes"):            "[{name: config, configMap: {name: ours}}, {name: ca, secret: {secretName: ca}}]",
			containerField(".volumeMounts"): "[{name: config, mountPath: /etc/sharder/config, readOnly: true}, {name: ca, mountPath: /ca}]",
		},
		`topologySpreadConstraints: [{topologyKey: rack, maxSkew: 2, whenUnsatisfiable: DoNotSchedule},
			{topologyKey: row, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {team: web}}}]`: {
			podField(".topologySpreadConstraints[0]"):               "{topologyKey: rack, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: " + ourPods + "}",
			podField(".topologySpreadConstraints[1].labelSelector"): "{matchLabels: {team: web}}",
		},
		"topologySpreadConstraints: []": {
			podField(".topologySpreadConstraints"): "null",
		},
		"podDisruptionBudget: {enabled: false}": {
			{budgetKey, ".kind"}: "null",
		},
		"podDisruptionBudget: {minAvailable: 50%, maxUnavailable: null, unhealthyPodEvictionPolicy: IfHealthyBudget}": {
			{budgetKey, ".spec"}: "{minAvailable: 50%, unhealthyPodEvictionPolicy: IfHealthyBudget, selector: " + ourPods + "}",
		},
		"podDisruptionBudget: {minAvailable: '2', maxUnavailable: ''}": {
			{budgetKey, ".spec"}: "{minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow, selector: " + ourPods + "}",
		},
		"podDisruptionBudget: {maxUnavailable: 0}": {
			{budgetKey, ".spec.maxUnavailable"}: "0",
		},
		"{commonLabels: {team: all}, podLabels: {team: pod}, alerts: {enabled: true, labels: {team: alerts}}}": {
			{deploymentKey, ".metadata.labels.team"}:                            "all",
			{deploymentKey, ".spec.template.metadata.labels.team"}:              "pod",
			{"PrometheusRule sharding-system/sharder", ".metadata.labels.team"}: "alerts",
		},
	}
	expectFields(t, cases)
}

// expectFields renders each set of values, and compares fields with their YAML.
func expectFields(t *testing.T, cases map[string]map[field]string) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		for values, fields := range cases {
			objects := helm.render(t, values)
			for field, text := range fields {
				if diff := cmp.Diff(decode[any](t, text), field.in(t, objects)); diff != "" {
					t.Errorf("with %s, %v is (-want +got):\n%s", values, field, diff)
				}
			}
		}
	})
}

func decode[Value any](t *testing.T, text string) (value Value) {
	t.Helper()
	harness.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// Nothing else may change, and so no selector does.
func TestCommonLabelsAreOnEveryObjectAndThePods(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		values := strings.Replace(everything, "existingConfigMap: sharder-config", "config: {gracefulShutDown: 5s}", 1)
		values = strings.Replace(values, "existingConfigMap: sharder-providers", "providers: ["+provider("/bin/login")+"]", 1)
		want := helm.render(t, values)
		for _, object := range want {
			harness.Must(t, unstructured.SetNestedField(object.Object, "0123", "metadata", "labels", "cost-center"))
		}
		harness.Must(t, unstructured.SetNestedField(want[deploymentKey].Object, "0123", "spec", "template", "metadata", "labels", "cost-center"))
		if diff := cmp.Diff(want, helm.render(t, values+"\ncommonLabels: {cost-center: '0123'}")); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestEveryBindingFollowsTheServiceAccountsName(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		objects := helm.render(t, everything+"\nserviceAccount: {name: ours}")
		accounts, subjects := map[string]bool{}, map[string]bool{}
		for _, object := range objects {
			if object.GetKind() == "ServiceAccount" {
				accounts[object.GetName()] = true
			} else if strings.HasSuffix(object.GetKind(), "RoleBinding") {
				for _, subject := range as[rbacv1.RoleBinding](t, object).Subjects {
					subjects[subject.Name] = true
				}
			}
		}
		harness.Must(t, harness.Equal(accounts, map[string]bool{"ours": true, "sharder-metrics-reader": true}))
		harness.Must(t, harness.Equal(subjects, accounts))
		harness.Must(t, harness.Equal(as[appsv1.Deployment](t, objects[deploymentKey]).Spec.Template.Spec.ServiceAccountName, "ours"))
	})
}

func TestTheRolesCanBeLeftOutAndPrintedAlone(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm helm) {
		var roles, rest []string
		for key, object := range helm.render(t, everything) {
			if object.GroupVersionKind().Group == rbacv1.GroupName {
				roles = append(roles, key)
			} else {
				rest = append(rest, key)
			}
		}
		expect := func(got manifests, want []string) {
			t.Helper()
			harness.Must(t, harness.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(slices.Values(want))))
		}
		expect(helm.render(t, everything+"\nrbac: {create: false}"), rest)

		alone := helm.template(t, harness.SharderNamespace, everything)
		alone.Args = append(alone.Args, "--show-only=templates/rbac.yaml")
		expect(parse(t, harness.Output(t, alone)), roles)
	})
}
