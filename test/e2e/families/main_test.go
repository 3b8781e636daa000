// Package families tests rings that move whole families: partitionBy RootOwner, and childrenLeadTime.
package families

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"sharder/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// leadTime is far longer than a write takes, so that chance does not keep it.
const leadTime = time.Second

type anyObject = unstructured.Unstructured

// kind is a resource of a ring. One that is main is listed as controlled too.
type kind struct {
	schema.GroupVersionKind
	main, clusterScoped bool
}

func kindOf(group, name string, main bool) kind {
	return kind{GroupVersionKind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: name}, main: main}
}

var (
	configMap = kindOf("", "ConfigMap", true)
	secret    = kindOf("", "Secret", false)
)

// story is one ring in one cluster, with shards that acknowledge what they are not told to hold.
type story struct {
	*harness.Ring
	*ledger
	t       *testing.T
	control *harness.ControlPlane
	// keyPrefix is "<cluster>/" in a provided cluster.
	keyPrefix string
	names     int
}

// newStory creates a ring of kinds. settings are the rest of its spec, in YAML.
func newStory(t *testing.T, cp *harness.ControlPlane, settings string, kinds ...kind) *story {
	t.Helper()
	var all, main []string
	entry := func(k kind) string {
		return fmt.Sprintf("group: %q, resource: %ss", k.Group, strings.ToLower(k.Kind))
	}
	for _, k := range kinds {
		all = append(all, "{"+entry(k)+"}")
	}
	for _, k := range kinds {
		if k.main {
			main = append(main, fmt.Sprintf("{%s, controlledResources: [%s]}", entry(k), strings.Join(all, ", ")))
		}
	}
	ring := cp.NewRing(t, fmt.Sprintf("{%s, resources: [%s]}", settings, strings.Join(main, ", ")))
	return &story{Ring: ring, ledger: startLedger(t, cp, ring, kinds), t: t, control: cp}
}

// sharedStory is a parallel test on the shared control plane, with ConfigMaps and Secrets.
func sharedStory(t *testing.T, settings string) (*story, *harness.Sharder) {
	t.Helper()
	t.Parallel()
	cp, sharder := harness.Shared(t)
	return newStory(t, cp, settings, configMap, secret), sharder
}

func withLeadTime(partitionBy string) string {
	return fmt.Sprintf("partitionBy: %s, childrenLeadTime: %v", partitionBy, leadTime)
}

// join adds a shard whose Lease outlasts the test, however busy the machine.
func (s *story) join(name string) *harness.ManualShard {
	s.t.Helper()
	shard := s.ManualShard(name)
	shard.Crash()
	s.control.Patch(s.t, shard.Lease(), `{"spec": {"leaseDurationSeconds": 3600}}`)
	return shard
}

// Where an object's own key falls once a second shard, b or c, has joined a.
const (
	stays = false
	moves = true
)

// newObject has a name whose key stays on a, or moves.
func (s *story) newObject(k kind, prefix string, fate bool) *anyObject {
	object := &anyObject{}
	object.SetGroupVersionKind(k.GroupVersionKind)
	if !k.clusterScoped {
		object.SetNamespace(s.Namespace)
	}
	withB, withC := harness.NewTokenRing("a", "b"), harness.NewTokenRing("a", "c")
	for {
		s.names++
		object.SetName(fmt.Sprintf("%s-%d", prefix, s.names))
		key := s.keyPrefix + harness.Key(k.Group, k.Kind, object.GetNamespace(), object.GetName())
		if (withB.Owner(key) == "b") == fate && (withC.Owner(key) == "c") == fate {
			return object
		}
	}
}

// family is a chain of objects, from its root down.
type family []*anyObject

func (f family) leaf() *anyObject { return f[len(f)-1] }

// create creates an object that owner controls, unless that is nil.
func (s *story) create(k kind, prefix string, fate bool, owner *anyObject) *anyObject {
	s.t.Helper()
	object := s.newObject(k, prefix, fate)
	if owner != nil {
		object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(),
			Name: owner.GetName(), UID: owner.GetUID(), Controller: ptr.To(true)}})
	}
	s.cp.Create(s.t, object)
	return object
}

// createFamily creates a root with that fate, and below it members whose own keys say the opposite.
func (s *story) createFamily(fate bool, kinds ...kind) family {
	s.t.Helper()
	f := family{s.create(kinds[0], "root", fate, nil)}
	for _, k := range kinds[1:] {
		f = append(f, s.create(k, "member", !fate, f.leaf()))
	}
	return f
}

func (s *story) pin(object *anyObject, shard string) {
	s.t.Helper()
	s.cp.Patch(s.t, object, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, s.PinLabel(), shard))
}

// installKinds defines custom resources in a group that no other test has.
func installKinds(t *testing.T, cp *harness.ControlPlane, group string) (region, part, bolt kind) {
	t.Helper()
	region, part, bolt = kindOf(group, "Region", true), kindOf(group, "Part", true), kindOf(group, "Bolt", false)
	region.clusterScoped = true
	cp.InstallCRD(t, group, part.Kind, "v1")
	cp.InstallCRD(t, group, bolt.Kind, "v1")
	cp.Apply(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: regions.%[1]s}
spec:
  group: %[1]s
  names: {kind: Region, plural: regions}
  scope: Cluster
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`, group))
	return region, part, bolt
}

// says runs sharderctl until it exits with code and prints all the parts. Runs of spaces count as one.
func says(t *testing.T, sharder *harness.Sharder, code int, args []string, parts ...string) {
	t.Helper()
	var result harness.Result
	harness.Eventually(t, "sharderctl "+args[0]+" has the answer", func() error {
		if result = sharder.Ctl(t, args...); result.Code != code {
			return fmt.Errorf("exit code %d, want %d: %s%s", result.Code, code, result.Stdout, result.Stderr)
		}
		return harness.Contains(strings.Join(strings.FieldsFunc(result.Stdout, func(r rune) bool { return r == ' ' }), " "), parts...)
	})
	t.Logf("$ sharderctl %s\n%s", strings.Join(args, " "), result.Stdout)
}

func (s *story) explain(object *anyObject, flags ...string) []string {
	return append([]string{"explain", s.Name, object.GetKind(), qualified(object)}, flags...)
}

func qualified(object *anyObject) string {
	return strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}

func words(args ...string) []string { return args }
