#include "sharder/runtime/program_queue.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"

namespace sharder {
namespace {

// For commands that were slow before: with and without others waiting.
constexpr size_t kLeastPlacesForSlow = 2;
constexpr size_t kMostPlacesForSlow = 6;
// The oldest runs, from which we learn if all of a fleet's programs are slow.
constexpr size_t kNeverStopped = 2;
constexpr int kOverrunsPerFullRun = 8;
constexpr absl::Duration kLeastPatience = absl::Seconds(2);
constexpr absl::Duration kMostPatience = absl::Seconds(10);
constexpr absl::Duration kOverduePoll = absl::Milliseconds(100);

}  // namespace

class ProgramQueue::Job final : public Operation {
 public:
  Job(ProgramQueue& queue, Command command, Callback done)
      : queue_(queue), command_(std::move(command)), done_(std::move(done)) {
    MoveTo(slow() ? &queue_.waiting_slow_ : &queue_.waiting_);
  }
  ~Job() override { MoveTo(nullptr); }

  bool slow() const { return history().overruns > 0; }
  absl::Duration age() const { return queue_.env_.Now() - history().running_since; }

  bool overdue() const {
    const int overruns = history().overruns;
    if (slow() && overruns % kOverrunsPerFullRun == 0) return age() >= command_.timeout;
    return age() >=
           std::max(overruns == 1 ? kMostPatience : queue_.patience(), 2 * history().last_success);
  }

  void Start() {
    MoveTo(&queue_.running_);
    history().running_since = queue_.env_.Now();
    run_ = queue_.run_(command_, std::bind_front(&Job::Finish, this));
  }

  void Stop() {
    Finish(absl::DeadlineExceededError(
        absl::StrCat(Quoted(command_.program),
                     " did not finish in time and was killed, as others had to wait")));
  }

 private:
  RunHistory& history() const { return *command_.fleet_history; }

  void Finish(absl::StatusOr<std::string> output) {
    if (output.ok()) {
      history().last_success = age();
      queue_.NoteSuccess(age());
    }
    if (!absl::IsDeadlineExceeded(output.status())) {
      history().overruns = 0;
    } else if (!slow() || overdue() || age() >= command_.timeout) {
      ++history().overruns;
    }
    run_.reset();
    MoveTo(nullptr);
    std::exchange(done_, nullptr)(std::move(output));
  }

  void MoveTo(Jobs* list) {
    if (list_ == &queue_.running_) history().running_since = Instant::Future();
    if (list_ != nullptr) list_->erase(position_);
    list_ = list;
    if (list != nullptr) position_ = list->insert(list->end(), this);
    queue_.advance_.RingSoon();
  }

  ProgramQueue& queue_;
  const Command command_;
  Callback done_;
  Jobs* list_ = nullptr;
  Jobs::iterator position_;
  Handle run_;
};

ProgramQueue::ProgramQueue(Env& env, Runner run)
    : env_(env), run_(std::move(run)), advance_(env, [this] { Advance(); }) {}

Handle ProgramQueue::Run(Command command, Callback done) {
  return std::make_unique<Job>(*this, std::move(command), std::move(done));
}

// Takes one step, which brings on the next. Starting a program holds the loop for a moment.
void ProgramQueue::Advance() {
  const auto slow = static_cast<size_t>(absl::c_count_if(running_, std::mem_fn(&Job::slow)));
  const size_t places_for_slow = waiting_.empty() ? kMostPlacesForSlow : kLeastPlacesForSlow;
  const Jobs& next = !waiting_slow_.empty() && slow < places_for_slow ? waiting_slow_ : waiting_;
  if (!next.empty() && running_.size() < kPlaces) return next.front()->Start();
  if (waiting_.empty() && waiting_slow_.empty()) return;
  Job* overdue =
      FindOverdue([&](const Job& job) { return job.overdue() && (job.slow() || !next.empty()); });
  if (overdue == nullptr && slow > places_for_slow) {
    overdue = FindOverdue([this](const Job& job) { return job.slow() && job.age() >= patience(); });
  }
  overdue != nullptr ? overdue->Stop() : advance_.RingWithin(kOverduePoll);
}

ProgramQueue::Job* ProgramQueue::FindOverdue(
    const std::function<bool(const Job&)>& is_overdue) const {
  const auto found = std::find_if(std::next(running_.begin(), kNeverStopped), running_.end(),
                                  [&](const Job* job) { return is_overdue(*job); });
  return found == running_.end() ? nullptr : *found;
}

absl::Duration ProgramQueue::patience() const {
  return std::clamp(2 * usual_, kLeastPatience, kMostPatience);
}

void ProgramQueue::NoteSuccess(absl::Duration took) { usual_ = std::max(took, usual_ * 0.95); }

}  // namespace sharder
