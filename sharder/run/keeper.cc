#include "sharder/run/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharder/base/host.h"
#include "sharder/net/reactor.h"
#include "sharder/runtime/subprocess.h"

namespace sharder {
namespace {

constexpr int kChannel = STDERR_FILENO + 1;

void Tell(KeeperReport report) { send(kChannel, &report, sizeof(report), MSG_NOSIGNAL); }

[[noreturn]] void BecomeController(Launch& launch, pid_t keeper) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper) _exit(1);
  setrlimit(RLIMIT_NOFILE, &launch.open_files);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve(launch.path.c_str(), NullTerminated(launch.args).data(),
         NullTerminated(launch.environment).data());
  Tell({KeeperReport::Kind::kCannotExecute, errno});
  _exit(127);
}

// Those that have left the controller's process group, as under tini, become ours when their parent
// dies.
void SignalGroupAndOrphans(pid_t group, int signal) {
  kill(-group, signal);
  const std::string ours = absl::StrCat("\nPPid:\t", getpid(), "\n");
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    if (absl::SimpleAtoi(entry->path().filename().string(), &pid) && getpgid(pid) != group &&
        absl::StrContains(ReadLocalFile(entry->path() / "status", 1 << 20).value_or(""), ours)) {
      kill(pid, signal);
    }
  }
}

class Keeper {
 public:
  Keeper(pid_t controller, Instant until) : controller_(controller), until_(until) {}

  KeeperReport Run() {
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    std::array<pollfd, 2> sources{
        {{kChannel, POLLIN}, {signalfd(-1, &exits, SFD_NONBLOCK), POLLIN}}};
    while (Reap()) {
      if (!killing_ && MonotonicNow() >= until_) overdue_ = killing_ = true;
      // As in a container, nothing outlives a controller that exits by itself.
      if (killing_ || (status_ && !terminating_)) {
        SignalGroupAndOrphans(controller_, SIGKILL);
      } else if (status_ && !std::exchange(told_the_rest_, true)) {
        SignalGroupAndOrphans(controller_, SIGTERM);  // A shell does not pass it on.
      }
      // The clock of poll stands still while the machine is suspended.
      const absl::Duration pause =
          std::clamp(until_ - MonotonicNow(), absl::Milliseconds(10), absl::Milliseconds(500));
      poll(sources.data(), sources.size(), static_cast<int>(absl::ToInt64Milliseconds(pause)));
      if (sources[0].revents != 0 && !Obey()) sources[0].fd = -1;
      signalfd_siginfo taken{};
      while (read(sources[1].fd, &taken, sizeof(taken)) > 0) continue;
    }
    return {overdue_ ? KeeperReport::Kind::kOverdue : KeeperReport::Kind::kExited,
            status_.value_or(0)};
  }

 private:
  // Whether any process is left.
  bool Reap() {
    while (true) {
      int status = 0;
      const pid_t pid = waitpid(-1, &status, WNOHANG);
      if (pid <= 0) return pid == 0;
      if (pid == controller_) status_ = status;
    }
  }

  // False once the wrapper is gone.
  bool Obey() {
    KeeperOrder order{until_, SIGKILL};
    const bool open = recv(kChannel, &order, sizeof(order), 0) > 0;
    until_ = order.until;
    killing_ |= order.signal == SIGKILL;
    terminating_ |= order.signal == SIGTERM;
    if (order.signal != 0 && !status_) kill(controller_, order.signal);
    return open;
  }

  const pid_t controller_;
  Instant until_;
  std::optional<int> status_;
  bool terminating_ = false;
  bool told_the_rest_ = false;
  bool killing_ = false;
  bool overdue_ = false;
};

}  // namespace

void RunKeeper(Launch launch, int channel, Instant until) {
  // What stops or kills the wrapper's process group must spare this one.
  setpgid(0, 0);
  prctl(PR_SET_NAME, "sharder-keeper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  dup2(channel, kChannel);
  fcntl(kChannel, F_SETFD, FD_CLOEXEC);
  closefrom(kChannel + 1);

  const pid_t keeper = getpid();
  const pid_t controller = fork();
  if (controller == 0) BecomeController(launch, keeper);
  if (controller < 0) {
    Tell({KeeperReport::Kind::kCannotExecute, errno});
  } else {
    setpgid(controller, controller);  // It may not have got that far when the first order comes.
    Tell({KeeperReport::Kind::kStarted, controller});
    Tell(Keeper(controller, until).Run());
  }
  _exit(0);
}

}  // namespace sharder
