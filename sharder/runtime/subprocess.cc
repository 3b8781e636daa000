#include "sharder/runtime/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <map>
#include <memory>
#include <system_error>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sharder/base/host.h"
#include "sharder/base/text.h"
#include "sharder/net/reactor.h"
#include "sharder/net/tls.h"

namespace sharder {
namespace {

constexpr size_t kMaxStderrBytes = size_t{64} << 10;
constexpr size_t kMaxComplaintBytes = 512;
constexpr absl::Duration kExitPollPeriod = absl::Milliseconds(10);
constexpr absl::Duration kEarlyExitPollPeriod = absl::Milliseconds(250);
constexpr absl::Duration kComplaintWait = absl::Seconds(1);

using Variables = std::map<std::string, std::string>;

Variables ChildVariables(const Command& command) {
  Variables variables = Host::Real().variables;
  RestoreSystemRoots(variables);
  for (const auto& [name, value] : command.env) variables[name] = value;
  return variables;
}

// A program may repeat what it was given. A short value is no credential, but a region or a mode.
std::string WithoutValues(const Variables& variables, absl::string_view text) {
  constexpr size_t kShortestCredential = 16;
  std::vector<std::pair<absl::string_view, std::string>> names;
  for (const auto& [name, given] : variables) {
    const absl::string_view value = absl::StripAsciiWhitespace(given);
    if (value.size() >= kShortestCredential) names.emplace_back(value, "$" + name);
  }
  return absl::StrReplaceAll(text, names);
}

// Starts the program in a process group of its own. Returns an errno.
int Spawn(const Command& command, const Variables& variables, int out, int err, pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Asio does not mark its sockets close-on-exec.
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_by_us;
  sigemptyset(&ignored_by_us);
  sigaddset(&ignored_by_us, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> args = command.args;
  args.insert(args.begin(), command.program);
  std::vector<std::string> environment;
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));
  const int error = posix_spawnp(&pid, command.program.c_str(), &files, &attributes,
                                 NullTerminated(args).data(), NullTerminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

class Subprocesses::Child final : public Operation {
 public:
  Child(Subprocesses& owner, const Command& command, Callback done)
      : owner_(owner),
        name_(Quoted(command.program)),
        max_output_bytes_(command.max_output_bytes),
        of_fleet_(command.fleet_history != nullptr),
        variables_(ChildVariables(command)),
        done_(std::move(done)),
        exit_poll_(owner.env_, [this] { CheckExit(); }) {
    if (const int error = Start(command); error != 0) {
      FailAfter(absl::ZeroDuration(),
                {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
                 absl::StrCat("cannot run ", name_, ": ", std::generic_category().message(error))});
      return;
    }
    FailAfter(command.timeout, absl::DeadlineExceededError(absl::StrCat(
                                   name_, " did not finish in ",
                                   absl::FormatDuration(command.timeout), " and was killed")));
    Read(out_);
    Read(err_);
    if (of_fleet_) exit_poll_.RingAfter(kEarlyExitPollPeriod);
  }
  ~Child() override { Stop(); }

 private:
  struct Pipe {
    boost::asio::posix::stream_descriptor descriptor{Reactor()};
    std::array<char, 4096> buffer{};
    std::string text;
    bool ended = false;
  };

  int Start(const Command& command) {
    std::array<int, 2> out{-1, -1};
    std::array<int, 2> err{-1, -1};
    const int error = pipe2(out.data(), O_CLOEXEC) != 0 || pipe2(err.data(), O_CLOEXEC) != 0
                          ? errno
                          : Spawn(command, variables_, out[1], err[1], pid_);
    for (const auto& [ends, pipe] : {std::pair(out, out_), std::pair(err, err_)}) {
      if (ends[0] < 0) continue;
      close(ends[1]);
      boost::system::error_code failed;  // Then the output reads as empty.
      if (pipe->descriptor.assign(ends[0], failed)) close(ends[0]);
    }
    if (error != 0) pid_ = 0;
    if (error == 0) owner_.awaited_.insert(pid_);
    return error;
  }

  void Read(const std::shared_ptr<Pipe>& pipe) {
    pipe->descriptor.async_read_some(
        boost::asio::buffer(pipe->buffer), [this, pipe, running = std::weak_ptr(running_)](
                                               boost::system::error_code end, size_t size) {
          if (running.expired()) return;
          if (pipe == out_ || pipe->text.size() <= kMaxStderrBytes) {
            pipe->text.append(pipe->buffer.data(), size);
          }
          if (out_->text.size() > max_output_bytes_) {
            Finish(absl::ResourceExhaustedError(
                absl::StrCat(name_, " printed more than ", max_output_bytes_, " bytes")));
          } else if (!end) {
            Read(pipe);
          } else {
            pipe->ended = true;
            if (out_->ended) CheckExit();
          }
        });
  }

  // Once the output has ended, the exit is at hand. A fleet's program is looked at before that, as
  // what it has left running may keep its output open.
  void CheckExit() {
    if (pid_ != 0) {
      if (waitpid(pid_, &wait_status_, WNOHANG) == 0) {
        return exit_poll_.RingAfter(out_->ended ? kExitPollPeriod : kEarlyExitPollPeriod);
      }
      owner_.awaited_.erase(pid_);
      if (of_fleet_) owner_.Kill(pid_);
      pid_ = 0;
    }
    if (!out_->ended) return;
    // The rest of a complaint may be on its way. But the program may also have left an agent
    // running that keeps its standard error open.
    if (wait_status_ != 0 && !err_->ended && !std::exchange(complaint_awaited_, true)) {
      return exit_poll_.RingAfter(kComplaintWait);
    }
    const int status = wait_status_;
    if (status == 0) {
      Finish(std::move(out_->text));
      return;
    }
    Finish(Failure(WIFEXITED(status) ? absl::StrCat(" exited with status ", WEXITSTATUS(status))
                                     : absl::StrCat(" was ended by signal ", WTERMSIG(status))));
  }

  absl::Status Failure(absl::string_view how) const {
    const std::string text = of_fleet_ ? WithoutValues(variables_, err_->text) : err_->text;
    const std::string complaint =
        Printable(Truncated(absl::StripAsciiWhitespace(text), kMaxComplaintBytes));
    const bool quoted = !of_fleet_ && !complaint.empty();
    absl::Status status =
        absl::UnavailableError(absl::StrCat(name_, how, quoted ? ": " + complaint : ""));
    if (of_fleet_) status.SetPayload(kStandardError, absl::Cord(complaint));
    return status;
  }

  void FailAfter(absl::Duration delay, const absl::Status& status) {
    failure_ = owner_.env_.After(delay, [this, status] { Finish(status); });
  }

  void Stop() {
    if (pid_ != 0) owner_.Kill(std::exchange(pid_, 0));
    running_.reset();
    failure_.reset();
    exit_poll_.Cancel();
    boost::system::error_code ignored;
    out_->descriptor.close(ignored);
    err_->descriptor.close(ignored);
  }

  void Finish(absl::StatusOr<std::string> result) {
    Stop();
    std::exchange(done_, nullptr)(std::move(result));
  }

  Subprocesses& owner_;
  std::string name_;
  size_t max_output_bytes_;
  bool of_fleet_;
  Variables variables_;
  Callback done_;
  pid_t pid_ = 0;
  std::shared_ptr<Pipe> out_ = std::make_shared<Pipe>();
  std::shared_ptr<Pipe> err_ = std::make_shared<Pipe>();
  int wait_status_ = 0;
  bool complaint_awaited_ = false;
  std::shared_ptr<bool> running_ = std::make_shared<bool>();  // Handlers watch it expire.
  Handle failure_;
  Alarm exit_poll_;
};

Subprocesses::Subprocesses(Env& env) : env_(env), reaper_(env, [this] { Reap(); }) {}

Handle Subprocesses::Run(const Command& command, Callback done) {
  has_fleet_ |= command.fleet_history != nullptr;
  return std::make_unique<Child>(*this, command, std::move(done));
}

// Waiting here could block: a process that is stuck in the kernel does not die at once.
void Subprocesses::Kill(pid_t pid) {
  kill(-pid, SIGKILL);
  awaited_.erase(pid);
  killed_.push_back(pid);
  reaper_.RingWithin(kExitPollPeriod);
}

void Subprocesses::Reap() {
  std::erase_if(killed_, [](pid_t group) { return waitpid(-group, nullptr, WNOHANG) < 0; });
  // As a container's first process, we inherit what the programs have started. A process that
  // serves a fleet has no other children.
  while (has_fleet_) {
    siginfo_t ended{};
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0) break;
    if (awaited_.contains(ended.si_pid)) return reaper_.RingAfter(kEarlyExitPollPeriod);
    waitpid(ended.si_pid, nullptr, WNOHANG);
  }
  if (!killed_.empty()) reaper_.RingAfter(absl::Seconds(1));
}

}  // namespace sharder
