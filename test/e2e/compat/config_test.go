// The fields of the config file.

package compat

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"sharder/test/e2e/harness"
)

// fullConfig sets every field that the daemon knows.
const fullConfig = "testdata/config.yaml"

func TestConfigFields(t *testing.T) {
	t.Parallel()
	config := decode[map[string]any](t, read(t, fullConfig))
	if complaintAboutConfig(t, map[string]any{"noSuchField": true}) == "" {
		t.Fatal("a field that the sharder must refuse seems to be accepted")
	}
	if complaint := complaintAboutConfig(t, config); complaint != "" {
		t.Fatal(complaint)
	}
	if recording() {
		expectAllFields(t, config, config)
	}
	fields := offer{}
	fields.addKeys(".", config)
	fields.check(t, "config-fields.txt")
}

func complaintAboutConfig(t *testing.T, config map[string]any) string {
	t.Helper()
	content, err := json.Marshal(config)
	harness.Must(t, err)
	return complaintAbout(t, "--config="+harness.WriteFile(t, "config.json", content))
}

var quotedName = regexp.MustCompile(`"(\w+)"`)

// expectAllFields fails t if a part of config lacks a field that the daemon
// knows there. The daemon names them when it meets one that resembles none.
func expectAllFields(t *testing.T, config map[string]any, part any) {
	const stranger = "zzzzzzzzzzzzzzzzzzzz"
	switch part := part.(type) {
	case []any:
		for _, element := range part {
			expectAllFields(t, config, element)
		}
	case map[string]any:
		part[stranger] = "z"
		complaint := complaintAboutConfig(t, config)
		delete(part, stranger)
		_, known, listed := strings.Cut(complaint, "use one of")
		if complaint != "" && (!listed || strings.Contains(known, "...")) {
			t.Errorf("cannot tell whether %s is complete: %s", fullConfig, complaint)
		}
		for _, name := range quotedName.FindAllStringSubmatch(known, -1) {
			if _, found := part[name[1]]; !found {
				t.Errorf("add %s to %s: %s", name[1], fullConfig, complaint)
			}
		}
		for _, member := range part {
			expectAllFields(t, config, member)
		}
	}
}
