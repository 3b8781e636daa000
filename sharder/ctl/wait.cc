// sharderctl wait.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sharder/base/text.h"
#include "sharder/ctl/poller.h"
#include "sharder/ctl/print.h"

namespace sharder {
namespace {

std::string SettledLine(const api::Ring& ring) {
  int shards = 0;
  for (const api::Shard& shard : ring.shards()) shards += shard.available() ? 1 : 0;
  std::string line =
      absl::StrCat("Ring ", ring.name(), " is settled: ", CountOf(ring.objects().total(), "object"),
                   " on ", CountOf(shards, "shard"), ".");
  if (ring.settings().paused() && ring.objects().held() > 0) {
    absl::StrAppend(&line, " It is paused, which holds back ",
                    CountOf(ring.objects().held(), "move"), ".");
  }
  return line;
}

}  // namespace

Outcome RunWait(Session& session) {
  api::Ring last;
  // Only a count checks the sharder's view against the API server, so only a count ends the wait.
  Outcome outcome =
      Await(session, {.ring = session.invocation().arg(0),
                      .worth_counting = [](const api::Ring& ring) { return ring.settled(); },
                      .awaited =
                          [&last](const api::Ring& ring) {
                            last = ring;
                            return absl::StrJoin(ring.unsettled_reasons(), "; ");
                          }});
  if (!outcome.ok()) return outcome;
  if (session.invocation().json) {
    session.out() << ToJson(last);
  } else if (*outcome == ExitCode::kOk) {
    session.PrintResult(SettledLine(last), nullptr);
  }
  return outcome;
}

}  // namespace sharder
