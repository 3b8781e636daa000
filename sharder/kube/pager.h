// One list, read a page at a time at the reader's pace. A page that fails is asked for again.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/base/alarm.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/query.h"

namespace sharder {

struct Page {
  std::vector<Object> objects;
  std::string resource_version;  // That of the first page; a watch can start from it.
  bool last = false;
};

struct PagerOptions {
  int page_size = 500;
  // Lets a list that has outlived the server's history go on, with pages from a later moment.
  bool may_be_inconsistent = false;
  // With this, a transient error never ends the list. It is told once a page keeps failing, and of
  // each further failure; it may then destroy the Pager. Without it, retries end within a minute.
  std::function<void(const absl::Status&)> on_stalled;
};

// Whether the same request may well succeed later: it got no answer, a 408, a 429 or a 5xx.
bool IsWorthRetrying(const absl::Status& error);

// For how long a request may keep failing like this before that is worth reporting.
absl::Duration ToleranceFor(const absl::Status& error);

class Pager : public Operation {
 public:
  using Callback = std::function<void(absl::StatusOr<Page>)>;

  // Asks for the first page at once. `on_page` follows the contract of a Handle's callback. An
  // error ends the list. A page that is too large is asked for again in smaller ones.
  static std::unique_ptr<Pager> Start(ApiClient& client, Query query, Callback on_page,
                                      PagerOptions options = {}) {
    return std::make_unique<Pager>(client, std::move(query), std::move(on_page),
                                   std::move(options));
  }
  Pager(ApiClient& client, Query query, Callback on_page, PagerOptions options);

  // Asks for the next page, in `on_page` or later. Does nothing while one is on its way, or after
  // the last.
  void Next();

 private:
  // The attempts to get one page.
  struct Attempts {
    int failures = 0;
    Instant first_failure = Instant::Future();
    absl::Status last_error;
    bool stalled = false;
    bool skipped_ahead = false;
  };

  void Ask();
  void OnReply(absl::StatusOr<HttpResponse> reply);
  void OnError(const absl::Status& error);
  void Retry(const absl::Status& error);
  void ReportStall();
  void Deliver(absl::StatusOr<Page> page);

  ApiClient& client_;
  const Query query_;
  const Callback on_page_;
  const PagerOptions options_;
  int limit_;
  std::string continue_;
  std::string resource_version_;
  bool finished_ = false;
  Attempts attempts_;
  Handle step_;  // The request, or the pause before it is sent again.
  Alarm stall_;
};

}  // namespace sharder
