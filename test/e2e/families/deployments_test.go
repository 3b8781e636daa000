package families

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"sharder/test/e2e/harness"
)

// These tests stop or configure their sharder, so they take turns on a second control plane.
func TestWithASharderOfItsOwn(t *testing.T) {
	t.Parallel()
	cp := harness.StartControlPlane(t, harness.Options{})
	t.Run("Deployments", func(t *testing.T) { testDeployments(t, cp) })
	t.Run("ChangesOfOwner", func(t *testing.T) { testChangesOfOwner(t, cp) })
	t.Run("Fleet", func(t *testing.T) { testFleet(t, cp) })
}

var (
	deployment = kindOf("apps", "Deployment", true)
	replicaSet = kindOf("apps", "ReplicaSet", true)
	pod        = kindOf("", "Pod", false)
)

const replicas = 3

func (s *story) createDeployment(fate bool) *anyObject {
	s.t.Helper()
	object := s.newObject(deployment, "web", fate)
	var spec map[string]any
	harness.Must(s.t, yaml.Unmarshal(fmt.Appendf(nil, `
replicas: %d
selector: {matchLabels: {app: %[2]s}}
template:
  metadata: {labels: {app: %[2]s}}
  spec: {containers: [{name: web, image: example.invalid/web}]}`, replicas, object.GetName()), &spec))
	object.Object["spec"] = spec
	s.cp.Create(s.t, object)
	return object
}

// awaitFamily waits until root has so many descendants, and returns it with them, a level at a time.
func (s *story) awaitFamily(root *anyObject, descendants int) (f family) {
	s.t.Helper()
	s.await("the controllers have created the family of "+root.GetName(), func() error {
		children := map[types.UID]family{}
		for uid, v := range s.latest() {
			child := &anyObject{}
			child.SetGroupVersionKind(v.kind.GroupVersionKind)
			child.SetNamespace(v.object.Namespace)
			child.SetName(v.object.Name)
			child.SetUID(uid)
			children[v.owner] = append(children[v.owner], child)
		}
		f = family{root}
		for i := 0; i < len(f); i++ {
			f = append(f, children[f[i].GetUID()]...)
		}
		return harness.Equal(len(f)-1, descendants)
	})
	return f
}

func testDeployments(t *testing.T, cp *harness.ControlPlane) {
	cp.StartControllerManager(t, "deployment", "replicaset")
	sharder := cp.StartSharder(t)
	s := newStory(t, cp, withLeadTime("RootOwner"), deployment, replicaSet, pod)
	s.join("a")
	var moving, staying []family
	for range 4 {
		moving = append(moving, s.awaitFamily(s.createDeployment(moves), 1+replicas))
		staying = append(staying, s.awaitFamily(s.createDeployment(stays), 1+replicas))
	}
	// No Pod gets ready here, so a rollout stops with a second ReplicaSet of one Pod.
	cp.Patch(t, moving[0][0], `spec: {template: {metadata: {annotations: {rollout: "2"}}}}`)
	moving[0] = s.awaitFamily(moving[0][0], 1+replicas+2)
	objects := len(moving)*(2+replicas) + 2
	drain, failover := move{objects, true, leadTime}, move{objects, false, leadTime}
	endsOn := func(shard string, mark int64, want move) {
		t.Helper()
		s.awaitOn(shard, moving...)
		s.awaitOn("a", staying...)
		s.checkMove(mark, want)
	}
	s.awaitOn("a", append(staying, moving...)...)

	t.Log("a shard joins, and one ReplicaSet is slow to be let go of")
	mark, release := s.mark(), s.hold(moving[0][1])
	b := s.join("b")
	s.awaitOn("b", moving[1:]...)
	says(t, sharder, 0, s.explain(moving[0].leaf()), "Root: deployments.apps "+qualified(moving[0][0]), "Should be on: b")
	harness.Must(t, s.each(func(v version) bool { return v.shard != "b" }, moving[0])())
	release()
	endsOn("b", mark, drain)

	t.Log("new Pods join their Deployment")
	cp.Patch(t, moving[1][0], fmt.Sprintf("spec: {replicas: %d}", replicas+2))
	moving[1] = s.awaitFamily(moving[1][0], 1+replicas+2)
	drain.objects, failover.objects = objects+2, objects+2
	s.awaitOn("b", moving[1])

	t.Log("the shard stops")
	mark = s.mark()
	b.Release()
	endsOn("a", mark, failover)

	t.Log("the sharder is killed at each step of a drain")
	mark, release = s.mark(), s.hold(moving[0][1])
	c := s.join("c")
	s.await("the drain has begun", s.each(isDraining, moving[0][1:2]))
	sharder.Kill()
	release()
	sharder.Restart()
	for _, k := range []kind{pod, replicaSet} {
		s.awaitArrival(mark, k)
		sharder.Restart()
	}
	endsOn("c", mark, drain)

	t.Log("the sharder is killed in a failover")
	mark = s.mark()
	c.Release()
	s.awaitArrival(mark, pod)
	sharder.Restart()
	endsOn("a", mark, failover)
}
