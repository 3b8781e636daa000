// The phases of one fence, with no clock and no server.
#include "sharder/membership/fence_window.h"

#include "test/catch.h"

namespace sharder {
namespace {

Instant Second(double seconds) { return Instant() + absl::Seconds(seconds); }

TEST_CASE("a fence of 15 s goes through its phases in order") {
  using Phase = FenceWindow::Phase;
  FenceWindow fence;
  CHECK(fence.phase(Second(0)) == Phase::kClosed);

  fence.OnTaken(Second(0), absl::Seconds(15));
  CHECK(fence.phase(Second(1.9)) == Phase::kOpen);
  CHECK(fence.phase(Second(2)) == Phase::kRenewable);
  CHECK(fence.AllowsMoves(Second(4.9)));
  CHECK(!fence.AllowsMoves(Second(5)));
  CHECK(fence.phase(Second(24.9)) == Phase::kResting);
  CHECK(fence.phase(Second(25)) == Phase::kClosed);
}

TEST_CASE("a cluster earns its next fence with a move, or else waits for it") {
  FenceWindow fence;
  CHECK(fence.Request("eu", Second(0)));
  CHECK(fence.Request("us", Second(0)));
  fence.OnTaken(Second(0), absl::Seconds(15));
  CHECK(!fence.HasRequests(Second(0)));
  fence.OnMoved("eu");

  CHECK(!fence.Request("eu", Second(1)));
  CHECK(fence.Request("eu", Second(4)));
  CHECK(!fence.Request("us", Second(4)));
  CHECK(!fence.Request("us", Second(24)));
  CHECK(fence.Request("asia", Second(24)));
  CHECK(fence.Request("us", Second(25)));
}

TEST_CASE("a request lapses unless it is repeated, and when the shard is back") {
  FenceWindow fence;
  fence.Request("eu", Second(0));
  CHECK(fence.HasRequests(Second(2)));
  CHECK(!fence.HasRequests(Second(2.1)));

  fence.Request("eu", Second(3));
  fence.OnShardReady();
  CHECK(!fence.HasRequests(Second(3)));
}

}  // namespace
}  // namespace sharder
