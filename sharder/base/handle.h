// Ownership of something that will call back later: a timer, a request, a subscription.
#pragma once

#include <memory>

namespace sharder {

// What a Handle owns. Its destructor cancels it.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;
};

// Every function that returns a Handle keeps this contract:
//   - Its callbacks run on the loop, and never before the function has returned.
//   - Once the Handle is destroyed or replaced, no callback runs. That does not prove that a write
//     failed.
//   - A callback may destroy its own Handle, and the object that holds it. So an implementation
//     keeps the callback alive during the call, and does not touch itself afterwards.
using Handle = std::unique_ptr<Operation>;

}  // namespace sharder
