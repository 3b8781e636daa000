#include "sharder/run/kept_process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sharder/base/text.h"
#include "sharder/net/reactor.h"

namespace sharder {
namespace {

absl::Status CannotRun(const std::string& program, absl::string_view why) {
  return absl::FailedPreconditionError(absl::StrCat("cannot run ", Quoted(program), ": ", why));
}

absl::Status CannotRun(const std::string& program, int error) {
  const bool wrong_image = error == ENOENT || error == ENOEXEC;
  return CannotRun(program,
                   absl::StrCat(std::generic_category().message(error),
                                wrong_image ? "; check that its interpreter is in the image" : ""));
}

}  // namespace

absl::StatusOr<std::string> FindProgram(const std::string& name, const std::string& search_path) {
  std::vector<std::string> paths = {name};
  const bool searched = !absl::StrContains(name, '/');
  if (searched) {
    paths = absl::StrSplit(search_path.empty() ? "/usr/local/bin:/usr/bin:/bin" : search_path, ':');
    for (std::string& folder : paths) folder = std::filesystem::path(folder) / name;
  }
  bool exists = false;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) continue;
    if (access(path.c_str(), X_OK) == 0) return path;
    exists = true;
  }
  if (exists) return CannotRun(name, "it is not executable for this user; check its mode");
  return CannotRun(name, absl::StrCat(searched ? "it is not in $PATH" : "there is no such file",
                                      "; correct the command after --"));
}

struct KeptProcess::Channel {
  boost::asio::posix::stream_descriptor socket{Reactor()};
};

absl::StatusOr<std::unique_ptr<KeptProcess>> KeptProcess::Start(const Launch& launch, Instant until,
                                                                Controller::OnExit on_exit) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return CannotRun(launch.path, errno);
  // The keeper must not run our handlers, which would tell our own loop of its signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t keeper = fork();
  if (keeper == 0) RunKeeper(launch, ends[1], until);
  const int error = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  close(ends[1]);

  std::unique_ptr<KeptProcess> process(new KeptProcess);
  process->channel_ = std::make_shared<Channel>();
  process->channel_->socket.assign(ends[0]);
  if (keeper < 0) return CannotRun(launch.path, error);
  process->path_ = launch.path;
  process->until_ = until;
  process->on_exit_ = std::move(on_exit);
  process->keeper_ = keeper;
  process->exit_.code = 128 + SIGKILL;
  process->Listen();
  return process;
}

KeptProcess::~KeptProcess() = default;

void KeptProcess::Extend(Instant until) {
  until_ = until;
  Signal(0);
}

void KeptProcess::Signal(int signal) {
  const KeeperOrder order{until_, signal};
  send(channel_->socket.native_handle(), &order, sizeof(order), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void KeptProcess::Listen() {
  const auto on_readable = [this,
                            open = std::weak_ptr(channel_)](boost::system::error_code /*unused*/) {
    if (open.expired()) return;
    KeeperReport report;
    const ssize_t size =
        recv(channel_->socket.native_handle(), &report, sizeof(report), MSG_DONTWAIT);
    // An error only tells of orders that the keeper has left unread. Its reports still follow.
    if (size == 0) return OnKeeperGone();
    if (size < 0) return Listen();
    if (report.kind == KeeperReport::Kind::kStarted) {
      controller_ = report.value;
    } else if (report.kind == KeeperReport::Kind::kCannotExecute) {
      exit_.fault = CannotRun(path_, report.value);
    } else {
      controller_ = 0;
      exit_.overdue = report.kind == KeeperReport::Kind::kOverdue;
      exit_.code =
          WIFEXITED(report.value) ? WEXITSTATUS(report.value) : 128 + WTERMSIG(report.value);
    }
    Listen();
  };
  channel_->socket.async_wait(boost::asio::posix::stream_descriptor::wait_read, on_readable);
}

void KeptProcess::OnKeeperGone() {
  if (controller_ != 0) kill(-controller_, SIGKILL);  // Someone has killed the keeper.
  waitpid(keeper_, nullptr, 0);
  const ControllerExit exit = exit_;
  std::exchange(on_exit_, nullptr)(exit);
}

}  // namespace sharder
