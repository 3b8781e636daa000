// When to try again after a request for an object has failed, and which failures to report.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "sharder/assign/queue/item.h"
#include "sharder/assign/queue/site_context.h"

namespace sharder {

// The server has said no, and will most likely say so again.
bool IsRejection(const absl::Status& status);
// The server's words, cut short and safe to print.
std::string DescribeFailure(const absl::Status& status);

struct Retry {
  absl::Duration delay;
  Lane lane;
};

class Retries {
 public:
  explicit Retries(const SiteContext& context) : context_(context) {}

  // Counts the failure against the item.
  Retry After(Item& item, const absl::Status& failure);
  // The object has been written, or has left the queue.
  void Forget(const ObjectId& id);

  std::vector<Problem> Problems() const;

 private:
  void Report(const ObjectId& id, const absl::Status& failure);

  const SiteContext& context_;
  std::map<ObjectId, std::string> reported_;  // The first few, with the server's reason.
};

}  // namespace sharder
