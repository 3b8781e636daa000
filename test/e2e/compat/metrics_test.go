// The names, types and labels of metrics.

package compat

import (
	"regexp"
	"strings"
	"testing"

	"sharder/test/e2e/harness"
)

func offerOf(scrape harness.Metrics) offer {
	metrics := offer{}
	for name, family := range scrape {
		metrics.add("%s %s", name, strings.ToLower(family.GetType().String()))
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				metrics.add("%s label %s", name, label.GetName())
				// Each scrape has all the values of these two, and queries name them.
				if label.GetName() == "queue" || label.GetName() == "state" {
					metrics.add("%s label %s=%s", name, label.GetName(), label.GetValue())
				}
			}
			for _, bucket := range series.GetHistogram().GetBucket() {
				metrics.add("%s bucket %v", name, bucket.GetUpperBound())
			}
		}
	}
	return metrics
}

// counterInDocs matches the row of a counter or a histogram.
var counterInDocs = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (?:counter|histogram)")

// expectAllMetrics fails t unless the story has made each counter count. Gauges are in every scrape.
func expectAllMetrics(t *testing.T, scrape harness.Metrics) {
	rows := counterInDocs.FindAllStringSubmatch(read(t, *checkout, "docs", "metrics.md"), -1)
	if len(rows) == 0 {
		t.Error("found no counter in docs/metrics.md")
	}
	for _, row := range rows {
		if scrape[row[1]] == nil && len(scrape.Series(row[1])) == 0 {
			t.Errorf("extend the story so that %s appears", row[1])
		}
	}
}
