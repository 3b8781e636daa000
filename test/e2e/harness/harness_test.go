package harness

import "testing"

func TestTokenRingMatchesTheProtocolsVectors(t *testing.T) {
	three := NewTokenRing("shard-a", "shard-b", "shard-c")
	for key, want := range map[string]string{
		"/ConfigMap/default/web":      "shard-a",
		"apps/Deployment/shop/cart":   "shard-b",
		"/Namespace//team-a":          "shard-c",
		"/ConfigMap/default/wrap-397": "shard-a",
	} {
		Must(t, Equal(three.Owner(key), want))
	}
	Must(t, Equal(NewTokenRing("shard-11", "shard-1").Owner("/ConfigMap/default/collide-37"), "shard-11"))
}

func TestOverlapsAreFound(t *testing.T) {
	handover := []Reconciliation{{"b", "x", 20, 30}, {"a", "x", 10, 20}, {"b", "y", 10, 30}}
	Must(t, findOverlap(handover))
	if findOverlap(append(handover, Reconciliation{"a", "y", 29, 40})) == nil {
		t.Error("two shards reconciled y at once, and it went unnoticed")
	}
}
