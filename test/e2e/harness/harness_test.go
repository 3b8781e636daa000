package harness

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTokenRingMatchesTheProtocolsVectors(t *testing.T) {
	three := NewTokenRing("shard-a", "shard-b", "shard-c")
	for key, want := range map[string]string{
		"/ConfigMap/default/web":      "shard-a",
		"apps/Deployment/shop/cart":   "shard-b",
		"/Namespace//team-a":          "shard-c",
		"/ConfigMap/default/wrap-397": "shard-a",
	} {
		Must(t, Equal(three.Owner(key), want))
	}
	Must(t, Equal(NewTokenRing("shard-11", "shard-1").Owner("/ConfigMap/default/collide-37"), "shard-11"))
}

func TestOverlapsAreFound(t *testing.T) {
	handover := []Reconciliation{{Shard: "b", Object: "x", Start: 20, End: 30}, {Shard: "a", Object: "x", Start: 10, End: 20}, {Shard: "b", Object: "y", Start: 10, End: 30}}
	Must(t, findOverlap(handover))
	if findOverlap(append(handover, Reconciliation{Shard: "a", Object: "y", Start: 29, End: 40})) == nil {
		t.Error("two shards reconciled y at once, and it went unnoticed")
	}
}

func TestNoProcessOutlivesAKilledProgram(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		child := StartProcess(t, "child", exec.Command("sleep", "600"))
		fmt.Printf("%d is running\n", child.Pid())
		child.Wait()
	}
	cmd := exec.Command(os.Args[0], "-test.run="+t.Name())
	cmd.Env = append(os.Environ(), "BE_THE_PARENT=1", "TMPDIR="+t.TempDir())
	parent := StartProcess(t, "parent", cmd)
	parent.WaitForLog("is running")
	commandLine := "/proc/" + strings.Fields(parent.Log())[0] + "/cmdline"
	alive := func() bool {
		content, _ := os.ReadFile(commandLine) // A zombie's is empty.
		return len(content) > 0
	}
	Must(t, Equal(alive(), true))

	parent.Kill()
	Eventually(t, "the child is gone", func() error { return Equal(alive(), false) })
}
