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
constexpr size_t kNeverStopped = 2;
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

  bool slow() const { return command_.was_slow; }
  absl::Duration age() const { return queue_.env_.Now() - started_; }

  void Start() {
    MoveTo(&queue_.running_);
    started_ = queue_.env_.Now();
    run_ = queue_.run_(command_, [this](absl::StatusOr<std::string> output) {
      if (output.ok()) queue_.NoteSuccess(age());
      Finish(std::move(output));
    });
  }

  void Stop() {
    Finish(absl::DeadlineExceededError(
        absl::StrCat(Quoted(command_.program),
                     " did not finish in time and was killed, as others had to wait")));
  }

 private:
  void Finish(absl::StatusOr<std::string> output) {
    run_.reset();
    MoveTo(nullptr);
    std::exchange(done_, nullptr)(std::move(output));
  }

  void MoveTo(Jobs* list) {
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
  Instant started_;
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
  if (Job* overdue = FindOverdue(/*slow_only=*/next.empty())) return overdue->Stop();
  advance_.RingWithin(kOverduePoll);
}

ProgramQueue::Job* ProgramQueue::FindOverdue(bool slow_only) const {
  const absl::Duration patience = std::clamp(2 * usual_, kLeastPatience, kMostPatience);
  const auto found = std::find_if(
      std::next(running_.begin(), kNeverStopped), running_.end(),
      [&](const Job* job) { return job->age() >= patience && (job->slow() || !slow_only); });
  return found == running_.end() ? nullptr : *found;
}

void ProgramQueue::NoteSuccess(absl::Duration took) { usual_ = std::max(took, usual_ * 0.95); }

}  // namespace sharder
