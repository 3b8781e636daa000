package harness

import (
	"fmt"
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

// Rendezvous says which shard owns a key under `algorithm: Rendezvous`. Like
// TokenRing, it is a second implementation on purpose.
type Rendezvous struct {
	shards      []string
	multipliers []uint64
}

const rendezvousPrime = 1<<31 - 1

// NewRendezvous places keys on the given shards. A shard is named as many times
// as it weighs.
func NewRendezvous(shards ...string) Rendezvous {
	r := Rendezvous{shards: slices.Sorted(slices.Values(shards))}
	for i, shard := range r.shards {
		entry := fmt.Sprintf("%s/%d", shard, i-slices.Index(r.shards, shard))
		r.multipliers = append(r.multipliers, xxhash.Sum64String(entry)%(rendezvousPrime-1)+1)
	}
	return r
}

// Owner is the shard that key belongs to.
func (r Rendezvous) Owner(key string) string {
	var digits []byte
	for _, b := range []byte(key) {
		digits = strconv.AppendInt(strconv.AppendInt(digits, int64(b/16), 10), int64(b%16), 10)
	}
	var sum uint64
	coefficient := uint64(1_327_217_885)
	for chunk := range slices.Chunk(digits, 18) {
		number, _ := strconv.ParseUint(string(chunk), 10, 64) // They are digits.
		sum = (sum + number%rendezvousPrime*coefficient) % rendezvousPrime
		coefficient = (coefficient + 889_516_853) % rendezvousPrime
	}
	scores := make([]uint64, len(r.multipliers))
	for i, multiplier := range r.multipliers {
		scores[i] = sum * sum % rendezvousPrime * multiplier % rendezvousPrime
	}
	return r.shards[slices.Index(scores, slices.Max(scores))]
}
