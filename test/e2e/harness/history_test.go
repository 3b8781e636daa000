package harness

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// The API server ends a watch whose buffer is full, as can happen on a starved
// machine. The client sees an orderly end and no error.
func TestHistoryOutlastsAWatchThatTheServerEnds(t *testing.T) {
	cp := StartControlPlane(t, Options{Bare: true})
	ring := cp.PrepareRing(t, "")
	object := ring.CreateObjects("large", 1)[0]
	history := ring.History("ConfigMap")

	writes := 0
	terminated := regexp.MustCompile(`apiserver_terminated_watchers_total{.*configmaps`)
	history.mu.Lock()
	Eventually(t, "the server has ended the watch", func() error {
		for range 20 {
			writes++
			cp.Patch(t, object, fmt.Sprintf(`{"metadata": {"annotations": {"a": "%d%s"}}}`, writes, strings.Repeat("x", 200<<10)))
		}
		metrics, err := cp.Clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(context.Background())
		Must(t, err)
		return Equal(terminated.Match(metrics), true)
	})
	history.mu.Unlock()

	Must(t, Equal(len(history.Writes()), writes))
}
