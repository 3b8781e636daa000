package harness

import (
	"os/exec"
	"strings"
)

// StartControllerManager runs the named controllers of kube-controller-manager,
// such as "deployment", until t ends. They see all objects. It opens no port.
func (cp *ControlPlane) StartControllerManager(t T, controllers ...string) *Process {
	t.Helper()
	return startProcess(t, "kube-controller-manager", exec.Command(Tool(t, "kube-controller-manager"),
		"--kubeconfig="+cp.Kubeconfig,
		"--controllers="+strings.Join(controllers, ","),
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=500",
		"--kube-api-burst=500"), 5)
}
