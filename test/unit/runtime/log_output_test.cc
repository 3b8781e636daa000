#include "sharder/runtime/log_output.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "test/catch.h"

namespace sharder {
namespace {

const std::string kLine = std::string(1023, 'x') + "\n";

std::string Notice(int64_t lines) { return absl::StrCat("dropped ", lines, ".\n"); }

// What standard error may be.
struct Channel {
  explicit Channel(const std::string& kind) {
    if (kind == "socket") {
      REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    } else if (kind == "terminal") {
      REQUIRE(openpty(ends.data(), &ends[1], nullptr, nullptr, nullptr) == 0);
    } else {
      REQUIRE(pipe2(ends.data(), 0) == 0);
      if (kind == "non-blocking pipe") fcntl(writer(), F_SETFL, O_NONBLOCK);
    }
  }
  ~Channel() {
    for (const int end : ends) close(end);
  }

  int writer() const { return ends[1]; }

  std::string Read(size_t bytes, absl::Duration pause = {}) const {
    std::string text;
    std::array<char, 4096> buffer{};
    while (text.size() < bytes) {
      const ssize_t size = read(ends[0], buffer.data(), buffer.size());
      if (size <= 0) break;
      // A terminal adds carriage returns.
      std::remove_copy(buffer.begin(), buffer.begin() + size, std::back_inserter(text), '\r');
      absl::SleepFor(pause);
    }
    return text;
  }

  std::array<int, 2> ends{};
};

TEST_CASE("Lines that nobody reads are dropped, and the reader is told how many") {
  const std::string kind = GENERATE("pipe", "non-blocking pipe", "socket", "terminal");
  CAPTURE(kind);
  const Channel channel(kind);
  const int flags = fcntl(channel.writer(), F_GETFL);
  LogOutput output(channel.writer(), Notice);

  constexpr int kLines = 1000;
  for (int i = 0; i < kLines; ++i) output.Write(kLine);
  output.Flush(absl::InfiniteDuration());  // It returns once the reader is stalled.
  CHECK(output.TakeDropped() == 0);
  for (int i = 0; i < 7; ++i) output.Write(kLine);
  CHECK(output.TakeDropped() == 7);
  CHECK(fcntl(channel.writer(), F_GETFL) == flags);

  const size_t size = kLines * kLine.size() + Notice(7).size();
  CHECK(absl::StrContains(channel.Read(size), "x\n" + Notice(7)));
  output.Flush(absl::InfiniteDuration());
}

TEST_CASE("A slow reader loses nothing, and the last lines are waited for") {
  const Channel channel("pipe");
  constexpr int kLines = 2000;
  std::string text;
  std::thread reader([&] { text = channel.Read(kLines * kLine.size(), absl::Milliseconds(1)); });
  LogOutput output(channel.writer(), Notice);

  for (int i = 0; i < kLines; ++i) output.Write(kLine);
  output.Flush(absl::InfiniteDuration());
  // Whatever had not been written by now would go nowhere.
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, channel.writer());
  close(nowhere);

  reader.join();
  CHECK(text.size() == kLines * kLine.size());
  CHECK(output.TakeDropped() == 0);
}

TEST_CASE("Lines for a reader that has gone are counted, and end nothing") {
  Channel channel("pipe");
  close(std::exchange(channel.ends[0], -1));
  LogOutput output(channel.writer(), Notice);

  for (int i = 0; i < 3; ++i) output.Write(kLine);
  output.Flush(absl::InfiniteDuration());

  CHECK(output.TakeDropped() == 3);
}

}  // namespace
}  // namespace sharder
