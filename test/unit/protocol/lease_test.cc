#include "sharder/protocol/lease.h"

#include "sharder/protocol/fence.h"
#include "sharder/protocol/labels.h"
#include "test/unit/protocol/fixtures.h"

namespace sharder {
namespace {

Lease LeaseHeldBy(const std::string& holder, int seconds, const std::string& state = "ready") {
  return {.meta = {"ns", "a", "uid-1", "7", {{std::string(kStateLabel), state}}},
          .spec = {.holder = holder, .duration = absl::Seconds(seconds), .transitions = 3}};
}

std::string StateAfter(const Lease& lease, int seconds, int grace = 0) {
  const Verdict verdict = Judge(lease, absl::Seconds(seconds), absl::Seconds(grace));
  return absl::StrCat(StateName(verdict.state), verdict.away ? " away" : "");
}

Lease LeaseFrom(const std::string& json) {
  const auto document = JsonDocument::Parse(json);
  REQUIRE(document.ok());
  return ParseLease(document->root());
}

}  // namespace

TEST_CASE("a Lease that stays the same goes through the five states") {
  CHECK(StateAfter(LeaseHeldBy("a", 10), 9) == "ready");
  CHECK(StateAfter(LeaseHeldBy("a", 10), 10) == "expired");
  CHECK(StateAfter(LeaseHeldBy("a", 10), 20) == "uncertain");
  CHECK(StateAfter(LeaseHeldBy("", 1), 0) == "dead");
  CHECK(StateAfter(LeaseHeldBy("someone", 10), 69) == "dead");
  CHECK(StateAfter(LeaseHeldBy("someone", 10), 70) == "orphaned");
}

TEST_CASE("a grace period keeps a shard's place, once") {
  CHECK(StateAfter(LeaseHeldBy("", 1), 59, 60) == "expired away");
  CHECK(StateAfter(LeaseHeldBy("", 1), 60, 60) == "dead");
  CHECK(StateAfter(LeaseHeldBy("a", 10), 69, 60) == "expired away");
  CHECK(StateAfter(LeaseHeldBy("a", 10), 70, 60) == "uncertain away");
  CHECK(StateAfter(LeaseHeldBy("", 1, "dead"), 0, 60) == "dead");
  CHECK(StateAfter(LeaseHeldBy(std::string(kFenceHolder), 15), 0, 60) == "dead");
}

TEST_CASE("a Lease with missing or senseless values has a duration of 15 s") {
  const std::string times = R"("acquireTime": "t", "renewTime": "t")";
  const auto duration = [](const std::string& spec) {
    return LeaseFrom(R"({"spec": {)" + spec + "}}").spec.duration;
  };
  CHECK(duration("") == absl::Seconds(15));
  CHECK(duration(times + R"(, "leaseDurationSeconds": 0)") == absl::Seconds(15));
  CHECK(duration(times + R"(, "leaseDurationSeconds": -4)") == absl::Seconds(15));
  CHECK(duration(R"("leaseDurationSeconds": 2)") == absl::Seconds(15));
  CHECK(duration(times + R"(, "leaseDurationSeconds": 2)") == absl::Seconds(2));
}

TEST_CASE("a weight is a whole number from 1 to 16") {
  const auto weight = [](const std::string& value) {
    const Json annotations = Json::Object({{std::string(kWeightAnnotation), value}});
    return LeaseFrom(R"({"metadata": {"annotations": )" + annotations.text() + "}}").weight;
  };
  CHECK(weight("16") == 16);
  for (const char* value : {"0", "17", "1.5", "", "heavy"}) CHECK_FALSE(weight(value).has_value());
}

TEST_CASE("a fence lasts twice the duration, at least 15 s, and is never shortened") {
  CHECK(FenceDuration(LeaseHeldBy("a", 15)) == absl::Seconds(30));
  CHECK(FenceDuration(LeaseHeldBy("", 1)) == absl::Seconds(15));
  CHECK(FenceDuration(LeaseHeldBy("a", 2'000'000'000)) == absl::Minutes(10));
  CHECK(FenceDuration(LeaseHeldBy(std::string(kFenceHolder), 30)) == absl::Seconds(30));
  CHECK(FenceWindowEnd(Instant() + absl::Seconds(15), kWriteTimeout) ==
        Instant() + absl::Seconds(5));
}

TEST_CASE("the fence is taken on the version that was judged") {
  const Lease fenced =
      LeaseFrom(TakeFencePatch(LeaseHeldBy("a", 15), absl::Seconds(30), absl::UnixEpoch()));
  CHECK(fenced.meta.resource_version == "7");
  CHECK(fenced.spec == LeaseSpec{"shardlease-controller", absl::Seconds(30),
                                 "1970-01-01T00:00:00.000000Z", "1970-01-01T00:00:00.000000Z", 4});
}

}  // namespace sharder
