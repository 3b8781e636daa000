#include "sharder/kube/pager.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {

// To fill one page, the server may have to read every object that the selector leaves out. Whole
// objects are asked only of small collections, where giving up early finds a dead connection.
constexpr absl::Duration kMetadataPageTimeout = absl::Seconds(60);
constexpr absl::Duration kWholePageTimeout = absl::Seconds(15);

Pager::Pager(ApiClient& client, Query query, Callback on_page)
    : client_(client), query_(std::move(query)), on_page_(std::move(on_page)) {
  Next();
}

void Pager::Next() {
  if (request_ || finished_) return;
  std::string parameters = absl::StrCat("limit=", limit_);
  if (!continue_.empty()) absl::StrAppend(&parameters, "&continue=", UrlEscape(continue_));
  request_ =
      client_.Call({.target = query_.Target(parameters),
                    .accept = query_.whole_objects ? Accept::kJson : Accept::kMetadataList,
                    .timeout = query_.whole_objects ? kWholePageTimeout : kMetadataPageTimeout,
                    .is_list = true},
                   [this](absl::StatusOr<HttpResponse> reply) { OnReply(std::move(reply)); });
}

void Pager::OnReply(absl::StatusOr<HttpResponse> reply) {
  request_.reset();
  const bool too_large =
      absl::IsResourceExhausted(reply.status()) && HttpCodeOf(reply.status()) == 0;
  if (too_large && limit_ > 1) {
    limit_ = std::max(1, limit_ / 8);
    return Next();
  }
  if (!reply.ok()) return Deliver(reply.status());

  absl::StatusOr<ObjectList> list = DecodeList(std::move(reply->body));
  if (!list.ok()) return Deliver(list.status());
  if (!continue_.empty() && list->continue_token == continue_) {
    return Deliver(absl::UnavailableError("the server sent the same page of a list again"));
  }
  continue_ = std::move(list->continue_token);
  if (resource_version_.empty()) resource_version_ = std::move(list->resource_version);
  if (!query_.whole_objects) {
    for (Object& object : list->objects) object.whole = JsonView();
    list->document.reset();
  }
  Deliver(Page{std::move(list->objects), resource_version_, continue_.empty()});
}

void Pager::Deliver(absl::StatusOr<Page> page) {
  finished_ = !page.ok() || page->last;
  const auto on_page = on_page_;
  on_page(std::move(page));
}

}  // namespace sharder
