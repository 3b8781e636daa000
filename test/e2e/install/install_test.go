// Package install tests the sharder as users get it, away from the checkout.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sharder/test/e2e/harness"
)

func TestFromTheDebianPackage(t *testing.T) {
	output, root := t.TempDir(), t.TempDir()
	run(t, exec.Command("cpack", "--config", harness.Binary(t, "../CPackConfig.cmake"), "-B", output))
	packages, _ := filepath.Glob(filepath.Join(output, "sharder_*.deb")) // The pattern is valid.
	harness.Must(t, harness.Equal(len(packages), 1))

	depends := run(t, exec.Command("dpkg-deb", "--field", packages[0], "Depends"))
	harness.Must(t, harness.Contains(depends, "libssl3", "libgrpc++"))
	// Unpacking it, unlike installing it, needs no root and leaves this machine as it was.
	run(t, exec.Command("dpkg-deb", "--extract", packages[0], root))

	labelsObjects(t, filepath.Join(root, "usr"))
}

// A clone has only what is committed.
func TestFromAClone(t *testing.T) {
	clone, prefix := t.TempDir(), t.TempDir()
	run(t, exec.Command("git", "clone", "--quiet", "--depth=1", "file://"+harness.RepoPath(), clone))

	build := exec.Command(filepath.Join(clone, "hack", "build.sh"))
	// It is built as if Catch2 were missing. Optimising would take minutes longer.
	build.Env = append(os.Environ(), "BUILD_DIR=build", "CMAKE_BUILD_PARALLEL_LEVEL=1",
		"CMAKE_ARGS=-DCMAKE_DISABLE_FIND_PACKAGE_Catch2=ON -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG")
	run(t, build)
	run(t, exec.Command("cmake", "--install", filepath.Join(clone, "build"), "--prefix", prefix))
	harness.Must(t, os.RemoveAll(clone))

	labelsObjects(t, prefix)
}

// labelsObjects uses only the programs and the CRD that are installed under prefix.
func labelsObjects(t *testing.T, prefix string) {
	t.Setenv("SHARDER_BIN_DIR", filepath.Join(prefix, "bin"))
	t.Chdir(t.TempDir())
	cp := harness.StartControlPlane(t, harness.Options{Bare: true})
	cp.Kubectl(t, "apply", "--server-side", "-k", filepath.Join(prefix, "share", "sharder", "config", "crd"))
	cp.Kubectl(t, "wait", "--for=condition=Established", "--timeout="+harness.Timeout.String(), "crd", "--all")
	sharder := cp.StartSharder(t)

	ring := cp.NewRing(t, "")
	ring.ManualShard("a")
	ring.ManualShard("b")
	ring.WaitForShards(2)
	ring.CreateObjects("web", 20)
	ring.WaitUntilSettled("a", "b")

	harness.Must(t, harness.Contains(harness.Output(t, sharder.CtlCommand(t, "status")), ring.Name))
}

// run is harness.Output without its time limit, which a build exceeds.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return string(output)
}
