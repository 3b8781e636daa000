// Package contract holds a real API server to the tests in test/sim/contract, which the in-memory
// one passes too.
package contract

import (
	"os"
	"os/exec"
	"testing"

	"sharder/test/e2e/harness"
)

func TestRealServerKeepsTheContract(t *testing.T) {
	cp := harness.StartControlPlane(t, harness.Options{})
	cmd := exec.Command(harness.Binary(t, "../test/contract_real"))
	cmd.Env = append(os.Environ(), "CONTRACT_KUBECONFIG="+cp.Kubeconfig)
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	harness.Must(t, err)
}
