// The flags of both programs, and the commands of sharderctl.

package compat

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sharder/test/e2e/harness"
)

// spellings are values that the daemon's help has only in prose, or not at all.
var spellings = []string{
	"--leader-elect=false", "--metrics-secure=false", "--zap-devel=false",
	"--health-probe-bind-address=0", "--metrics-bind-address=0", "--admin-bind-address=0",
	"--zap-encoder=console", "--zap-encoder=json",
	"--zap-log-level=2", "--zap-log-level=debug", "--zap-log-level=info", "--zap-log-level=warn",
	"--zap-log-level=error", "--zap-log-level=panic",
	"--zap-time-encoding=iso8601", "--zap-time-encoding=rfc3339", "--zap-time-encoding=rfc3339nano",
	"--zap-time-encoding=epoch", "--zap-time-encoding=millis", "--zap-time-encoding=nanos", "--zap-time-encoding=nano",
}

var (
	flagInHelp    = regexp.MustCompile(`(?m)^  (?:(-\w), )?(--[\w-]+)(?: (\S+))?`)
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z][\w-]*)  `)
)

func TestFlags(t *testing.T) {
	t.Parallel()
	flags := offer{}
	addFlags(flags, "sharder", help(t, "sharder", "--help"))
	if complaintAbout(t, "--zap-encoder=none") == "" {
		t.Fatal("a value that the sharder must refuse seems to be accepted")
	}
	for _, spelling := range spellings {
		if complaint := complaintAbout(t, spelling); complaint != "" {
			t.Error(complaint)
		}
		flags.add("sharder %s", spelling)
	}
	for _, unlisted := range [][2]string{{"sharder", "-h"}, {"sharderctl", "-h"}, {"sharderctl", "--help"}, {"sharderctl", "--version"}} {
		help(t, unlisted[0], unlisted[1])
		flags.add("%s %s switch", unlisted[0], unlisted[1])
	}
	for _, command := range commands(t) {
		flags.add("sharderctl %s", command)
		addFlags(flags, "sharderctl "+command, help(t, "sharderctl", "help", command))
	}
	flags.check(t, "flags.txt")
}

func help(t *testing.T, program string, args ...string) string {
	t.Helper()
	return harness.Output(t, exec.Command(harness.Binary(t, program), args...))
}

// commands names those of sharderctl.
func commands(t *testing.T) (names []string) {
	t.Helper()
	for _, match := range commandInHelp.FindAllStringSubmatch(help(t, "sharderctl", "help"), -1) {
		names = append(names, match[1])
	}
	return names
}

// addFlags adds the flags in a help text. What it calls a value is no promise, but its choices are.
func addFlags(flags offer, command, help string) {
	for _, match := range flagInHelp.FindAllStringSubmatch(help, -1) {
		short, long, value := match[1], match[2], match[3]
		kind := "value"
		if value == "" {
			kind = "switch"
		}
		flags.add("%s %s %s", command, long, kind)
		if short != "" {
			flags.add("%s %s %s", command, short, kind)
		}
		if strings.Contains(value, "|") {
			for choice := range strings.SplitSeq(value, "|") {
				flags.add("%s %s=%s", command, long, choice)
			}
		}
	}
}

// complaintAbout is the daemon's error for a flag, or "" if it accepts it. The
// daemon never runs: it reads its kubeconfig last, and is given a missing one.
func complaintAbout(t *testing.T, flag string) string {
	t.Helper()
	missing := filepath.Join(t.TempDir(), "missing-kubeconfig")
	result := harness.RunCommand(t, exec.Command(harness.Binary(t, "sharder"), flag, "--kubeconfig="+missing))
	if strings.Contains(result.Stderr, filepath.Base(missing)) {
		return ""
	}
	return "sharder " + flag + " said: " + result.Stderr
}
