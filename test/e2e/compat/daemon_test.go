// What only a running daemon shows.

package compat

import "testing"

func TestARunningSharder(t *testing.T) {
	t.Parallel()
	s := startStory(t)
	api := reflectOn(t, s.leader.AdminAddress)
	s.askTheWrongWay()
	s.lookAtATroubledRing()
	s.steerARing()
	s.loseEvents(api)
	scrape := s.leader.Metrics(t)
	s.cleanUpAfterARing()

	t.Run("gRPC", func(t *testing.T) { api.offer().check(t, "grpc.txt") })
	t.Run("exit codes", func(t *testing.T) {
		if recording() {
			expectAllCommands(t, s.exitCodes)
		}
		s.exitCodes.check(t, "sharderctl-exit-codes.txt")
	})
	t.Run("JSON", func(t *testing.T) {
		if recording() {
			expectAllKeys(t, s.keys, api)
		}
		s.keys.check(t, "sharderctl-json.txt")
	})
	t.Run("metrics", func(t *testing.T) {
		if recording() {
			expectAllMetrics(t, scrape)
		}
		offerOf(scrape).check(t, "metrics.txt")
	})
}
