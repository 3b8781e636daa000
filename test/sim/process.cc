#include "test/sim/process.h"

#include <algorithm>
#include <utility>

#include "test/sim/network.h"

namespace sharder::sim {

void Inbox::Deliver(Source source, std::function<void()> callback) {
  if (closed_) return;
  if (paused_) {
    (source == Source::kTimer ? timers_ : network_).push_back(std::move(callback));
  } else {
    callback();
  }
}

void Inbox::Resume(World& world) {
  paused_ = false;
  const double timer_first = world.Between(0, 2) / 2.0;
  while (!paused_ && !(timers_.empty() && network_.empty())) {
    const bool timer = network_.empty() || (!timers_.empty() && world.Chance(timer_first));
    auto& queue = timer ? timers_ : network_;
    const std::function<void()> callback = std::move(queue.front());
    queue.pop_front();
    callback();
  }
}

void Inbox::Close() {
  closed_ = true;
  timers_.clear();
  network_.clear();
}

class Process::Client final : public HttpClient {
 public:
  Client(Process& process, Endpoint endpoint) : process_(process), endpoint_(std::move(endpoint)) {}

  Handle Send(HttpRequest request, HttpCallback done) override {
    return Stream(std::move(request), nullptr, std::move(done));
  }

  Handle Stream(HttpRequest request, std::function<void(absl::string_view)> on_data,
                HttpCallback done) override {
    const auto until = [&](Instant end) { return process_.TrueDuration(end - process_.Now()); };
    Call call{.from = process_.name_,
              .url = endpoint_.url,
              .time_to_send = until(std::min(request.send_by, request.deadline)),
              .time_to_finish = until(request.deadline)};
    call.request = std::move(request);
    return process_.network_.Connect(std::move(call), process_.inbox_, std::move(on_data),
                                     std::move(done));
  }

 private:
  Process& process_;
  Endpoint endpoint_;
};

Process::Process(Network& network, std::string name, ClockSkew skew)
    : network_(network),
      world_(network.world()),
      name_(std::move(name)),
      skew_(skew),
      awake_since_(world_.now()),
      origin_(Instant() + world_.Between(absl::ZeroDuration(), absl::Hours(1000))) {}

void Process::Pause() {
  world_.Trace(name_, "is paused");
  inbox_->Pause();
}

void Process::Resume() {
  world_.Trace(name_, "resumes");
  awake_since_ = world_.now();
  // A callback may destroy the process.
  const std::shared_ptr<Inbox> inbox = inbox_;
  inbox->Resume(world_);
}

Instant Process::Now() {
  if (skew_.rate == 1) return origin_ + world_.now();
  const auto elapsed = static_cast<double>(absl::ToInt64Nanoseconds(world_.now()));
  return origin_ + absl::Nanoseconds(static_cast<int64_t>(elapsed * skew_.rate));
}

absl::Duration Process::TrueDuration(absl::Duration local) const {
  if (skew_.rate == 1 || local <= absl::ZeroDuration()) return local;
  // Rounded up, since a timer must never fire early.
  return local / skew_.rate + absl::Nanoseconds(4);
}

Handle Process::After(absl::Duration delay, std::function<void()> callback) {
  auto timer = std::make_shared<Timer>(Timer{Now() + delay, std::move(callback)});
  timers_.push_back(timer);
  Schedule(timer, delay);
  return OnDestroy([timer] { std::exchange(timer->callback, nullptr); });
}

void Process::Schedule(const std::shared_ptr<Timer>& timer, absl::Duration delay) {
  world_.Post(TrueDuration(delay), [inbox = inbox_, timer] {
    if (!timer->callback) return;
    inbox->Deliver(Inbox::Source::kTimer, [timer] {
      if (timer->callback) std::exchange(timer->callback, nullptr)();
    });
  });
}

void Process::Leap(absl::Duration by) {
  world_.Trace(name_, "leaps ahead by ", absl::FormatDuration(by));
  origin_ = origin_ + by;
  for (const std::weak_ptr<Timer>& entry : timers_) {
    const std::shared_ptr<Timer> timer = entry.lock();
    if (timer && timer->callback) Schedule(timer, timer->due - Now());
  }
}

std::unique_ptr<HttpClient> Process::NewHttpClient(const Endpoint& endpoint) {
  return std::make_unique<Client>(*this, endpoint);
}

absl::StatusOr<std::string> Process::ReadFile(const std::string& path, size_t max_bytes) {
  const auto file = files_.find(path);
  if (file == files_.end()) return absl::NotFoundError(path + ": No such file or directory");
  if (file->second.size() > max_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(path, ": longer than ", max_bytes, " bytes"));
  }
  return file->second;
}

Handle Process::Run(Command command, std::function<void(absl::StatusOr<std::string>)> done) {
  return After(
      absl::Milliseconds(10), [this, command = std::move(command), done = std::move(done)] {
        done(programs_ ? programs_(command) : absl::NotFoundError(command.program + ": not found"));
      });
}

bool Process::Enabled(LogLevel level) const {
  return level >= LogLevel::kWarning || world_.tracing();
}

void Process::Write(LogLevel level, absl::string_view message, LogFields fields) {
  std::string line(message);
  for (const LogField& field : fields) absl::StrAppend(&line, " ", field.key, "=", field.value);
  world_.Trace(name_, "logs: ", line);
  if (level >= LogLevel::kWarning) warnings_.push_back(std::move(line));
}

}  // namespace sharder::sim
