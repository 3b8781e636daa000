#include "sharder/kube/event_recorder.h"

#include "sharder/protocol/ring.h"
#include "test/unit/kube/connected.h"

namespace sharder {
namespace {

struct Recording : Connected {
  void Warn(const std::string& ring, const std::string& message) {
    recorder->Warn({.resource = RingResource(), .name = ring, .uid = "u"}, "Trouble", message);
  }
  std::vector<std::string> EventsAfter(absl::Duration wait) {
    world.RunFor(wait);
    return server.Events("Trouble");
  }

  std::unique_ptr<EventRecorder> recorder = EventRecorder::Create(*client, "replica-1");
};

TEST_CASE_METHOD(Recording, "an Event that repeats is written once in ten minutes") {
  Warn("web", "it hurts");
  Warn("web", "it hurts");
  CHECK(EventsAfter(absl::Minutes(10)) == std::vector<std::string>{"it hurts"});
  CHECK(sent.at(0).path() == "/api/v1/namespaces/default/events");
  CHECK(process.warnings().size() == 1);
  Warn("web", "it hurts");
  CHECK(EventsAfter(absl::Seconds(1)).size() == 2);
}

TEST_CASE_METHOD(Recording, "a flood about one subject leaves room for others") {
  for (int i = 0; i < 1000; ++i) Warn("web", absl::StrCat("object ", i));
  Warn("db", "something else");
  CHECK(EventsAfter(absl::Minutes(1)).size() == 11);
}

TEST_CASE_METHOD(Recording, "an Event outlasts a short outage") {
  server.Stop();
  Warn("web", "it hurts");
  world.RunFor(absl::Seconds(5));
  server.Start();
  CHECK(EventsAfter(absl::Minutes(1)).size() == 1);
}

TEST_CASE_METHOD(Recording, "what a standby could not say, it says once it leads") {
  client->SetWriteGate([] { return false; });
  Warn("web", "it hurts");
  CHECK(EventsAfter(absl::Seconds(1)).empty());
  client->SetWriteGate([] { return true; });
  Warn("web", "it hurts");
  CHECK(EventsAfter(absl::Seconds(1)).size() == 1);
}

}  // namespace
}  // namespace sharder
