// The queue alone: its order, its waits, and what it makes of news that arrives out of order.
#include "sharder/assign/queue/work_queue.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "test/unit/assign/site_rig.h"

namespace sharder {
namespace {

// Notes each turn that the throttle gives out, and ends it as the test says.
struct QueueRig {
  static ObjectMeta Version(const std::string& name, const std::string& version) {
    return {.ns = "ns", .name = name, .resource_version = version};
  }
  Item& Add(const std::string& name, Lane lane = Lane::kNew) {
    REQUIRE(queue.Offer(0, Version(name, "1"), lane));
    return *queue.Find({0, "ns", name});
  }
  // A new item, whose turn it is.
  Item& Take(const std::string& name) {
    Item& item = Add(name, Lane::kRetry);
    REQUIRE(queue.Pop(0, Lane::kRetry) == &item);
    return item;
  }
  // A new item with a request on its way. AwaitReply gives it its next turn.
  Item& InFlight(int code, bool stale = false) {
    Item& item = Take("x");
    if (stale) queue.MarkStale(item);
    const Handle answer = network.Intercept(
        [code](sim::Call&, sim::Fate& fate) { fate.answer = sim::StatusResponse(code); });
    world.RunFor(absl::ZeroDuration());
    queue.Send(item, {.target = "/x"}, [this](const auto& /*reply*/) { replied = true; });
    return item;
  }
  void AwaitReply() {
    REQUIRE(world.RunUntil([&] { return replied; }));
  }
  Strings RunTurns(absl::Duration duration = absl::Milliseconds(1)) {
    world.RunFor(duration);
    return std::exchange(turns, {});
  }

  void OnTurn(Item& item) {
    turns.push_back(item.id().name);
    queue.Erase(item);
  }

  sim::World world;
  sim::Network network{world};
  sim::Process process{network, "sharder"};
  std::shared_ptr<ApiClient> client = ApiClient::Create(process, {.endpoint = {"https://cluster"}});
  Throttle throttle{*client, {}};
  WaitList list;
  WorkQueue queue{process, throttle, [this](Item& item) { OnTurn(item); }};
  Strings turns;
  bool replied = false;
};

TEST_CASE_METHOD(QueueRig, "items have their turn by lane, and within a lane in order") {
  Add("drain", Lane::kDrain);
  Add("first");
  Add("failover", Lane::kFailover);
  Add("second");
  CHECK(RunTurns() == Strings{"first", "second", "failover", "drain"});
}

TEST_CASE_METHOD(QueueRig, "an item that has had a turn goes before those that have not") {
  Item& again = Take("again");
  Add("fresh");
  queue.Requeue(again, Lane::kNew);
  CHECK(queue.load(Lane::kRetry) == 0);
  CHECK(RunTurns() == Strings{"again", "fresh"});
}

TEST_CASE_METHOD(QueueRig, "released items keep their order, and nobody has to wake the throttle") {
  for (const char* name : {"1", "2", "3"}) queue.Wait(Take(name), ItemState::kAwaitingBudget, list);
  CHECK(RunTurns().empty());
  queue.Release(list, 2);
  CHECK(RunTurns() == Strings{"1", "2"});
  queue.Release(list);
  CHECK(RunTurns() == Strings{"3"});
}

TEST_CASE_METHOD(QueueRig, "a timed wait ends by itself, in the lane that was asked for") {
  Item& item = Take("x");
  queue.Wait(item, ItemState::kBackingOff, absl::Seconds(1), Lane::kNew);
  CHECK(RunTurns(absl::Milliseconds(900)).empty());
  REQUIRE(world.RunUntil([&] { return item.state() == ItemState::kQueued; }));
  CHECK(item.lane() == Lane::kNew);
  CHECK(RunTurns() == Strings{"x"});
}

TEST_CASE_METHOD(QueueRig, "a wait that is ended early does not end a second time") {
  Item& item = Take("x");
  queue.Wait(item, ItemState::kBackingOff, absl::Seconds(1), Lane::kRetry);
  queue.Requeue(item);
  queue.Wait(*queue.Pop(0, Lane::kRetry), ItemState::kAwaitingFence, list);
  CHECK(RunTurns(absl::Minutes(1)).empty());
  CHECK(item.state() == ItemState::kAwaitingFence);
}

TEST_CASE_METHOD(QueueRig, "short waits hold up their lane's lists, and long ones do not") {
  const ItemState state = GENERATE(ItemState::kAwaitingOwnerRead, ItemState::kAwaitingFence,
                                   ItemState::kAwaitingOwner, ItemState::kAwaitingBudget);
  const bool long_wait = state != ItemState::kAwaitingOwnerRead;
  Item& item = Take("x");
  queue.Wait(item, state, list);
  CHECK(queue.count(state) == 1);
  CHECK(queue.load(Lane::kRetry) == (long_wait ? 0 : 1));
  CHECK(queue.shelved() == (long_wait ? 1 : 0));

  queue.Erase(item);
  CHECK(list.empty());
  CHECK(queue.count(state) + queue.load(Lane::kRetry) + queue.shelved() == 0);
}

TEST_CASE_METHOD(QueueRig, "a list that shows another version makes the item stale") {
  const Item& item = Add("x");
  CHECK_FALSE(queue.Offer(0, Version("x", "1"), Lane::kDrain));
  CHECK_FALSE(item.stale());
  CHECK_FALSE(queue.Offer(0, Version("x", "2"), Lane::kDrain));
  CHECK(item.stale());
  CHECK(item.object().resource_version == "1");
  CHECK(item.lane() == Lane::kNew);
}

TEST_CASE_METHOD(QueueRig, "only a read that is answered settles a stale item") {
  const int code = GENERATE(200, 404, 429, 500);
  const Item& item = InFlight(code, /*stale=*/true);
  AwaitReply();
  CHECK(item.stale() == (code > 404));
}

TEST_CASE_METHOD(QueueRig, "news during a request is kept until the reply") {
  Item& item = InFlight(200);
  SECTION("a new version") {
    queue.Update(item, Version("x", "2"));
    CHECK(item.object().resource_version == "1");
    AwaitReply();
    CHECK(queue.CatchUp(item));
    CHECK(item.object().resource_version == "2");
    CHECK_FALSE(queue.CatchUp(item));
  }
  SECTION("the same version is no news") {
    queue.Update(item, Version("x", "1"));
    AwaitReply();
    CHECK_FALSE(queue.Overtaken(item));
  }
  SECTION("a removal outdates an update") {
    queue.Update(item, Version("x", "2"));
    queue.NoteLeftWatch(item);
    AwaitReply();
    CHECK_FALSE(queue.CatchUp(item));
    CHECK(item.left_watch());
  }
  SECTION("a list puts a removal in doubt") {
    queue.NoteLeftWatch(item);
    queue.Offer(0, Version("x", "3"), Lane::kDrain);
    AwaitReply();
    CHECK_FALSE(item.left_watch());
    CHECK(queue.Overtaken(item));
  }
}

TEST_CASE_METHOD(QueueRig, "erasing an item cancels its request") {
  queue.Erase(InFlight(200));
  world.RunFor(absl::Minutes(1));
  CHECK_FALSE(replied);
}

TEST_CASE_METHOD(QueueRig, "a change of state that is not allowed stops the program") {
  Item& item = InFlight(200);
  const pid_t child = fork();
  if (child == 0) {
    (void)std::signal(SIGABRT, [](int) { _exit(SIGABRT); });
    close(STDERR_FILENO);
    queue.Requeue(item);
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WEXITSTATUS(status) == SIGABRT);
}

}  // namespace
}  // namespace sharder
