package families

import (
	"context"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"sharder/test/e2e/harness"
)

func TestTheLeadTimeHoldsWithEveryPartition(t *testing.T) {
	t.Parallel()
	for _, partitionBy := range []string{"Object", "Namespace", "Cluster"} {
		t.Run(partitionBy, func(t *testing.T) {
			s, _ := sharedStory(t, withLeadTime(partitionBy))
			root := s.create(configMap, "root", moves, nil)
			member := s.create(configMap, "member", moves, root)
			moving := family{root, member, s.create(secret, "secret", stays, member), s.create(secret, "secret", stays, root)}
			// By Object, a member of a main resource keeps its own key.
			loner := family{s.create(configMap, "loner", stays, root)}
			newcomer := "b"
			if partitionBy != "Object" {
				moving, loner = append(moving, loner...), nil
				key := map[string]string{"Namespace": s.Namespace, "Cluster": ""}[partitionBy]
				for i := 0; harness.NewTokenRing("a", newcomer).Owner(key) == "a"; i++ {
					newcomer = fmt.Sprint("b", i, "x")
				}
			}
			s.join("a")
			s.awaitOn("a", moving, loner)

			mark := s.mark()
			shard := s.join(newcomer)
			s.awaitOn(newcomer, moving)
			s.checkMove(mark, move{len(moving), true, leadTime})

			mark = s.mark()
			shard.Release()
			s.awaitOn("a", moving)
			s.checkMove(mark, move{len(moving), false, leadTime})
		})
	}
}

// freeze makes the API server reject updates of a Secret, until thaw is called.
func (s *story) freeze(frozen *anyObject) (thaw func()) {
	s.t.Helper()
	policy := s.cp.Apply(s.t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/%[2]s
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [secrets], resourceNames: [%[3]s]}]
  validations: [{expression: "false", message: change freeze}]
---
apiVersion: admissionregistration.k8s.io/%[2]s
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, s.Name, harness.ValidatingPolicyVersion(s.cp.Version), frozen.GetName()))
	harness.Eventually(s.t, "the policy is in force", func() error {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"probe": "yes"}}}`))
		if err := s.cp.Client.Patch(context.Background(), frozen.DeepCopy(), patch, client.DryRunAll); !apierrors.IsInvalid(err) {
			return fmt.Errorf("a patch ends with %v", err)
		}
		return nil
	})
	return func() { s.cp.Delete(s.t, policy[1]) }
}

func TestAChildThatCannotBeMovedHoldsItsOwnersUp(t *testing.T) {
	t.Parallel()
	for name, drain := range map[string]bool{"Drain": true, "Failover": false} {
		t.Run(name, func(t *testing.T) {
			s, sharder := sharedStory(t, withLeadTime("RootOwner"))
			a := s.join("a")
			stuck, free := s.createFamily(moves, configMap, configMap, secret), s.createFamily(moves, configMap, secret)
			s.awaitOn("a", stuck, free)
			thaw := s.freeze(stuck.leaf())

			mark := s.mark()
			if !drain {
				a.Release()
				s.WaitForShards(0)
			}
			s.join("b")
			s.awaitOn("b", free)
			s.WaitForEvent("ChildNotMoved")
			says(t, sharder, 1, words("problems", s.Name), "ChildNotMoved", "change freeze", stuck.leaf().GetName())
			harness.Must(t, s.each(func(v version) bool { return v.shard != "b" }, stuck)())

			thaw()
			s.awaitOn("b", stuck)
			s.checkMove(mark, move{len(stuck) + len(free), drain, leadTime})
			says(t, sharder, 0, words("problems", s.Name), "No problems.")
		})
	}
}
