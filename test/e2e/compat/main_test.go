// Package compat holds today's programs to what each release offered, and to
// what users stored with it. Each folder of testdata is one release.
//
// To record a release, run the suite on its programs and files:
//
//	SHARDER_BIN_DIR=RELEASE/build/bin go test ./test/e2e/compat -record=NAME -checkout=RELEASE
package compat

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"sharder/test/e2e/harness"
)

var (
	record   = flag.String("record", "", "record the programs under test in a new folder of testdata with this `name`")
	checkout = flag.String("checkout", harness.RepoPath(), "the `folder` with the CRD, the chart and the docs of those programs")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if recording() {
		// A release's folder is never written twice.
		if err := os.Mkdir(filepath.Join("testdata", *record), 0o755); err != nil {
			fmt.Fprintf(os.Stderr, "%v; give -record the name of a new release\n", err)
			os.Exit(2)
		}
	}
	os.Exit(m.Run())
}

func recording() bool { return *record != "" }

// save adds a file to the release that is being recorded.
func save(t *testing.T, name, content string) {
	t.Helper()
	harness.Must(t, os.WriteFile(filepath.Join("testdata", *record, name), []byte(content), 0o644))
}

// releases returns the folders of all recorded releases.
func releases(t *testing.T) (folders []string) {
	t.Helper()
	entries, err := os.ReadDir("testdata")
	harness.Must(t, err)
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, filepath.Join("testdata", entry.Name()))
		}
	}
	if len(folders) == 0 {
		t.Fatal("testdata holds no release")
	}
	return folders
}

// offer is one side of what the programs under test offer, such as their flags.
// Each line is a promise of its own, so an addition only ever adds lines.
type offer map[string]bool

func (o offer) add(format string, args ...any) { o[fmt.Sprintf(format, args...)] = true }

// addKeys adds the path and the type of everything within a decoded JSON value.
func (o offer) addKeys(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		o.add("%s object", path)
		for key, member := range value {
			o.addKeys(strings.TrimSuffix(path, ".")+"."+key, member)
		}
	case []any:
		o.add("%s array", path)
		for _, element := range value {
			o.addKeys(path+"[]", element)
		}
	case string:
		o.add("%s string", path)
	case float64:
		o.add("%s number", path)
	case bool:
		o.add("%s boolean", path)
	case nil:
		o.add("%s null", path)
	}
}

// about returns the lines that start with the words of subject.
func (o offer) about(subject string) (lines []string) {
	for line := range o {
		if strings.HasPrefix(line, subject+" ") {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

// check fails t for each line that a release has in the file, and o lacks.
func (o offer) check(t *testing.T, file string) {
	t.Helper()
	if recording() && !t.Failed() {
		save(t, file, strings.Join(slices.Sorted(maps.Keys(o)), "\n")+"\n")
	}
	for _, release := range releases(t) {
		for line := range strings.SplitSeq(strings.TrimSpace(read(t, release, file)), "\n") {
			if !o[line] {
				subject := line[:max(0, strings.LastIndexByte(line, ' '))]
				t.Errorf("%s promises %q, which is gone or has changed; today has %q",
					filepath.Join(release, file), line, o.about(subject))
			}
		}
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return string(content)
}

// decode reads YAML or JSON.
func decode[Value any](t *testing.T, text string) (value Value) {
	t.Helper()
	harness.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func ringCRD(t *testing.T) string {
	t.Helper()
	return read(t, *checkout, "config", "crd", "controllerrings.yaml")
}

// startControlPlane starts a control cluster with the CRD under test.
func startControlPlane(t *testing.T) *harness.ControlPlane {
	t.Helper()
	cp := harness.StartControlPlane(t, harness.Options{Bare: true})
	cp.Apply(t, ringCRD(t))
	cp.CreateNamespace(t, harness.SharderNamespace, nil)
	return cp
}
