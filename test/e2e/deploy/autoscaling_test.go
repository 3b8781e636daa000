// The examples of docs/autoscaling.md, and the dashboard's panel for the same gauge.

package deploy

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"sharder/test/e2e/harness"
)

const autoscalingGuide = "docs/autoscaling.md"

// shardObjects has 12,000 Websites in the ring website, of which 1,000 are on a dead shard. Two
// sharders report them for a minute, then one does, and from the third minute none.
const shardObjects = `
  - {values: 6000 stale, series: 'controller_sharding_shard_objects{pod="old",controllerring="website",shard="a",resource="websites"}'}
  - {values: 6000 6000 stale, series: 'controller_sharding_shard_objects{pod="new",controllerring="website",shard="a",resource="websites"}'}
  - {values: 5000 5000 stale, series: 'controller_sharding_shard_objects{pod="new",controllerring="website",shard="b",resource="websites"}'}
  - {values: 1000 1000 stale, series: 'controller_sharding_shard_objects{pod="new",controllerring="website",shard="dead",resource="websites"}'}
  - {values: 700 700 stale, series: 'controller_sharding_shard_objects{pod="new",controllerring="website",shard="a",resource="secrets"}'}
  - {values: 30 30 stale, series: 'controller_sharding_shard_objects{pod="new",controllerring="other",shard="c",resource="websites"}'}`

// expectSamples has promtool evaluate query on shardObjects.
func expectSamples(t *testing.T, query, samples string) {
	t.Helper()
	test := fmt.Sprintf(`
tests:
- interval: 1m
  input_series: %s
  promql_expr_test:
  - {expr: %[2]q, eval_time: 0m, exp_samples: %[3]s}
  - {expr: %[2]q, eval_time: 1m, exp_samples: %[3]s}
  - {expr: %[2]q, eval_time: 2m, exp_samples: []}`, shardObjects, query, samples)
	harness.Output(t, exec.Command(harness.Tool(t, "promtool"), "test", "rules", harness.WriteFile(t, "test.yaml", []byte(test))))
}

func TestKEDAsQueryCountsEachObjectOnce(t *testing.T) {
	t.Parallel()
	scaled := decode[struct {
		Spec struct {
			Triggers []struct{ Metadata map[string]string }
		}
	}](t, codeBlock(t, autoscalingGuide, "kind: ScaledObject"))
	expectSamples(t, scaled.Spec.Triggers[0].Metadata["query"], "[{value: 12000}]")
}

func TestTheHPAIsValidAndItsQueryCountsEachObjectOnce(t *testing.T) {
	t.Parallel()
	cp, _ := harness.Shared(t)
	manifest := codeBlock(t, autoscalingGuide, "kind: HorizontalPodAutoscaler")
	cp.Kubectl(t, "create", "--dry-run=server", "--validate=strict", "-f", harness.WriteFile(t, "hpa.yaml", []byte(manifest)))

	metric := decode[autoscalingv2.HorizontalPodAutoscaler](t, manifest).Spec.Metrics[0].External.Metric
	rule := decode[struct {
		ExternalRules []struct{ SeriesQuery, MetricsQuery string }
	}](t, codeBlock(t, autoscalingGuide, "externalRules:")).ExternalRules[0]
	harness.Must(t, harness.Equal(metric.Name, rule.SeriesQuery))
	var matchers []string
	for label, value := range metric.Selector.MatchLabels {
		matchers = append(matchers, fmt.Sprintf("%s=%q", label, value))
	}
	adapter := strings.NewReplacer("<<.Series>>", metric.Name, "<<.LabelMatchers>>", strings.Join(matchers, ","))
	expectSamples(t, adapter.Replace(rule.MetricsQuery), "[{value: 12000}]")
}

func TestTheDashboardShowsObjectsPerShard(t *testing.T) {
	t.Parallel()
	for _, panel := range panels(t) {
		if panel.Title == "Objects per shard" {
			expectSamples(t, strings.ReplaceAll(panel.Targets[0].Expr, "$ring", "website"), `[
    {value: 6700, labels: '{controllerring="website",shard="a"}'},
    {value: 5000, labels: '{controllerring="website",shard="b"}'},
    {value: 1000, labels: '{controllerring="website",shard="dead"}'}]`)
			return
		}
	}
	t.Error("the dashboard has no such panel")
}
