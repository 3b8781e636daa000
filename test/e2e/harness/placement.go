package harness

import (
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// Key is the placement key of an object in the control cluster. In a provided
// cluster it has the prefix "<cluster>/".
func Key(group, kind, namespace, name string) string {
	return group + "/" + kind + "/" + namespace + "/" + name
}

// TokenRing says which shard owns a key under `algorithm: Ring`. It shares no
// code with the daemon, so that the two check each other.
type TokenRing struct {
	tokens []uint64
	owners map[uint64]string
}

// NewTokenRing places keys on the given shards, of which there must be one.
func NewTokenRing(shards ...string) TokenRing {
	ring := TokenRing{owners: map[uint64]string{}}
	for _, shard := range slices.Sorted(slices.Values(shards)) {
		for i := range 100 {
			token := xxhash.Sum64String(shard + strconv.Itoa(i))
			ring.tokens = append(ring.tokens, token)
			ring.owners[token] = shard
		}
	}
	slices.Sort(ring.tokens)
	return ring
}

// Owner is the shard that key belongs to.
func (r TokenRing) Owner(key string) string {
	next, _ := slices.BinarySearch(r.tokens, xxhash.Sum64String(key))
	return r.owners[r.tokens[next%len(r.tokens)]]
}
