// One consistent list, read a page at a time at the reader's pace.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/query.h"

namespace sharder {

struct Page {
  std::vector<Object> objects;
  std::string resource_version;  // The same on every page; a watch can start from it.
  bool last = false;
};

class Pager : public Operation {
 public:
  using Callback = std::function<void(absl::StatusOr<Page>)>;

  // Asks for the first page at once. `on_page` follows the contract of a Handle's callback. An
  // error ends the list. A page that is too large is asked for again in smaller ones.
  static std::unique_ptr<Pager> Start(ApiClient& client, Query query, Callback on_page) {
    return std::make_unique<Pager>(client, std::move(query), std::move(on_page));
  }
  Pager(ApiClient& client, Query query, Callback on_page);

  // Asks for the next page, in `on_page` or later. Does nothing while one is on its way, or after
  // the last.
  void Next();

 private:
  void Deliver(absl::StatusOr<Page> page);
  void OnReply(absl::StatusOr<HttpResponse> reply);

  ApiClient& client_;
  const Query query_;
  const Callback on_page_;
  int limit_ = 500;
  std::string continue_;
  std::string resource_version_;
  bool finished_ = false;
  Handle request_;
};

}  // namespace sharder
