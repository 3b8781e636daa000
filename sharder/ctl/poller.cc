#include "sharder/ctl/poller.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace sharder {
namespace {

constexpr absl::Duration kPollPeriod = absl::Milliseconds(200);
constexpr absl::Duration kReadingPeriod = absl::Seconds(1);
constexpr absl::Duration kProgressPeriod = absl::Seconds(2);
// A call that is cut short says less than one that overruns a little.
constexpr absl::Duration kShortestCall = absl::Seconds(2);
constexpr absl::Duration kLongestOutage = absl::Minutes(1);
// A ring that was created just before the command may not have reached the sharder yet.
constexpr absl::Duration kNewRingDelay = absl::Seconds(2);

class Poller {
 public:
  Poller(Session& session, const WaitCondition& condition)
      : session_(session), condition_(condition) {}

  Outcome Run() {
    while (true) {
      const absl::StatusOr<bool> over = Look();
      if (over.ok() && *over) return ExitCode::kOk;
      if (!over.ok() && !IsTransient(over.status())) return over.status();
      if (!over.ok() && answered_ && session_.time_left() > absl::ZeroDuration()) {
        Show(std::string(over.status().message()));
      }
      absl::SleepFor(std::min(kPollPeriod, session_.time_left()));
      if (session_.time_left() > absl::ZeroDuration()) continue;
      if (!answered_) return over.status();
      session_.Note(absl::StrCat("sharderctl: out of time", shown_.empty() ? "" : ": ", shown_));
      return ExitCode::kNo;
    }
  }

 private:
  absl::StatusOr<api::Ring> Fetch(bool count) {
    const absl::Duration timeout = std::clamp(session_.time_left(), kShortestCall,
                                              count ? absl::Minutes(10) : absl::Seconds(30));
    const auto status =
        session_.GetStatus(condition_.ring, count ? Detail::kCounts : Detail::kResources, timeout);
    if (!status.ok()) return status.status();
    if (status->rings().empty()) return absl::InternalError("the sharder's answer has no ring");
    answered_ = true;
    last_answer_ = absl::Now();
    return status->rings(0);
  }

  absl::StatusOr<bool> Look() {
    // A count lists every object, so the API server gets a rest in proportion to the last one.
    absl::Duration rest = std::max(kReadingPeriod, 4 * count_time_);
    // Only a sharder has a memory to ask in between.
    if (!answered_ || !session_.router().read_cluster()) {
      const absl::StatusOr<api::Ring> known = Fetch(/*count=*/false);
      if (!known.ok()) return known.status();
      rest = condition_.worth_counting(*known) ? count_time_ : std::max(kProgressPeriod, rest);
    }
    const absl::Time start = absl::Now();
    if (start < counted_at_ + rest) return false;
    // One that cannot finish would only replace the last progress with "not counted".
    if (count_time_ > std::max(session_.time_left(), kShortestCall / 2)) return false;

    const absl::StatusOr<api::Ring> ring = Fetch(/*count=*/true);
    counted_at_ = absl::Now();
    count_time_ = counted_at_ - start;
    if (!ring.ok()) return ring.status();
    const absl::StatusOr<std::string> awaited = condition_.awaited(*ring);
    if (!awaited.ok()) return awaited.status();
    if (!awaited->empty()) Show(*awaited);
    return awaited->empty();
  }

  bool IsTransient(const absl::Status& status) const {
    const absl::Duration silence = absl::Now() - last_answer_;
    const ExitCode code = ExitCodeOf(status);
    if (!answered_) return code == ExitCode::kNotFound && silence < kNewRingDelay;
    return silence < kLongestOutage &&
           (code == ExitCode::kUnreachable || code == ExitCode::kStandby ||
            absl::IsResourceExhausted(status));
  }

  void Show(const std::string& awaited) {
    if (awaited != shown_) session_.Note(absl::StrCat("Waiting: ", awaited));
    shown_ = awaited;
  }

  Session& session_;
  const WaitCondition& condition_;
  bool answered_ = false;
  absl::Time last_answer_ = absl::Now();
  absl::Time counted_at_ = absl::InfinitePast();
  absl::Duration count_time_;
  std::string shown_;
};

}  // namespace

Outcome Await(Session& session, const WaitCondition& condition) {
  return Poller(session, condition).Run();
}

}  // namespace sharder
