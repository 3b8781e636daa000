#include "sharder/assign/queue/window.h"

#include <algorithm>

namespace sharder {
namespace {

constexpr absl::Duration kLatencySlack = absl::Milliseconds(10);

}  // namespace

void Window::OnReply(absl::Duration latency, absl::Duration fastest, bool full) {
  if (size_ < kBase) {
    size_ += 1 / size_;
  } else if (latency > fastest * 1.5 + kLatencySlack) {
    size_ = std::max<double>(kBase, size_ - 0.5);
  } else if (full) {
    size_ = std::min(max_, size_ + 1);
  }
}

void Window::Halve(int floor) {
  if (size_ > floor) size_ = std::max<double>(floor, size_ / 2);
}

void Window::Reset(int size) { size_ = std::min<double>(max_, size); }

}  // namespace sharder
