package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"sharder/test/e2e/harness"
)

// printSpread prints how many objects each shard has, in each cluster.
func (d *demo) printSpread() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for _, name := range slices.Sorted(maps.Keys(d.workloads)) {
		objects := d.workloads[name].ListMetadata(d.t, "v1", "ConfigMap", d.ring.Namespace)
		counts := map[string]int{}
		for _, object := range objects {
			counts[object.Labels[d.ring.ShardLabel()]]++
		}
		for _, shard := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(table, "%s\t%s\t%4d\t%s\n", name, shard, counts[shard], strings.Repeat("#", 100*counts[shard]/len(objects)))
		}
	}
}

// watchMoves follows all clusters until the function that it returns is called.
func (d *demo) watchMoves() func() []harness.Move {
	var histories []*harness.History
	for _, cluster := range d.workloads {
		histories = append(histories, d.ring.HistoryIn(cluster, "ConfigMap"))
	}
	return func() (moves []harness.Move) {
		for _, history := range histories {
			moves = append(moves, history.Moves()...)
		}
		return moves
	}
}

func printMoves(moves []harness.Move, began time.Time) {
	if len(moves) == 0 {
		fmt.Println("No object had to move.")
		return
	}
	slices.SortFunc(moves, func(a, b harness.Move) int { return a.At.Compare(b.At) })
	fmt.Printf("%d objects moved, the first after %.2f s and the last after %.2f s:\n",
		len(moves), moves[0].At.Sub(began).Seconds(), moves[len(moves)-1].At.Sub(began).Seconds())
	routes := map[string]int{}
	for _, move := range moves {
		routes[move.From+" -> "+move.To]++
	}
	for _, route := range slices.Sorted(maps.Keys(routes)) {
		fmt.Printf("  %s  %4d\n", route, routes[route])
	}
	fmt.Println("Now:")
}
