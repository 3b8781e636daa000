package ctl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sharder/test/e2e/harness"
)

func TestAnUnreachableSharderIsOneLine(t *testing.T) {
	_, sharderctl := shared(t)
	closed := harness.FreeAddress(t)
	for _, command := range []string{"status", "problems", "events", "clusters", "wait web", "drain a", "rbac web"} {
		sharderctl.fails(exitUnreachable, append(strings.Fields(command), "--address", closed),
			"cannot reach the sharder at "+closed, "connection refused")
	}
	sharderctl.fails(exitUnreachable, words("status", "--address", sharderctl.HealthAddress), sharderctl.HealthAddress)
	sharderctl.fails(exitUsage, words("status", "--address", "http://"+closed), "HOST:PORT")
	sharderctl.says(exitOK, words("version"), "sharderctl 0.", "\nsharder 0.", "leader")
}

func TestBashCompletesCommandsAndNames(t *testing.T) {
	cp, sharderctl := shared(t)
	ring := cp.NewRing(t, "")
	join(t, cp, ring, "alpha")
	sharderctl.settle(ring)

	complete := func(line string) string {
		bash := exec.Command("bash", "--norc", "-c",
			`source <(sharderctl completion bash); COMP_LINE=$1 COMP_POINT=${#1}; _sharderctl; echo -n "${COMPREPLY[*]}"`, "bash", line)
		bash.Env = append(os.Environ(), "PATH="+filepath.Dir(harness.Binary(t, "sharderctl"))+":"+os.Getenv("PATH"))
		return harness.Output(t, bash)
	}
	prefix := fmt.Sprintf("sharderctl --address=%s ", sharderctl.AdminAddress)
	expect(t, complete(prefix+"un"), "uncordon uninject unlabel")
	expect(t, complete(prefix+"wait "+ring.Name[:len(ring.Name)-1]), ring.Name)
	expect(t, complete(prefix+"explain "+ring.Name+" "), "configmaps secrets")
	expect(t, complete(prefix+"plan "+ring.Name+" --remove=al"), "alpha")
}
