#include "sharder/kube/pager.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/backoff.h"
#include "sharder/base/text.h"
#include "sharder/kube/wire/codec.h"

namespace sharder {
namespace {

// To fill one page, the server may have to read every object that the selector leaves out. Whole
// objects are asked only of small collections, where giving up early finds a dead connection.
constexpr absl::Duration kMetadataPageTimeout = absl::Seconds(60);
constexpr absl::Duration kWholePageTimeout = absl::Seconds(15);

// For how long a page is retried for a caller who waits for an outcome.
constexpr absl::Duration kFirstPagePatience = absl::Seconds(5);
constexpr absl::Duration kLaterPagePatience = absl::Seconds(30);

// When a list counts as stalled.
constexpr absl::Duration kStalledAfterError = absl::Seconds(5);
constexpr absl::Duration kStalledAfterThrottling = absl::Seconds(15);
constexpr absl::Duration kStalledAfterSilence = absl::Seconds(30);

bool IsOutOfReach(const absl::Status& error) {
  return WasNeverSent(error) || absl::IsDeadlineExceeded(error);
}

}  // namespace

bool IsWorthRetrying(const absl::Status& error) {
  const int code = HttpCodeOf(error);
  return code == 0 || code == 408 || code == 429 || code >= 500;
}

absl::Duration ToleranceFor(const absl::Status& error) {
  if (!IsWorthRetrying(error) || IsOutOfReach(error)) return absl::ZeroDuration();
  return HttpCodeOf(error) == 429 ? kStalledAfterThrottling : kStalledAfterError;
}

Pager::Pager(ApiClient& client, Query query, Callback on_page, PagerOptions options)
    : client_(client),
      query_(std::move(query)),
      on_page_(std::move(on_page)),
      options_(std::move(options)),
      limit_(options_.page_size),
      stall_(client.env(), [this] { ReportStall(); }) {
  Next();
}

void Pager::Next() {
  if (step_ || finished_) return;
  attempts_ = {};
  if (options_.on_stalled) stall_.RingAfter(kStalledAfterSilence);
  Ask();
}

void Pager::Ask() {
  std::string parameters = absl::StrCat("limit=", limit_);
  if (!continue_.empty()) absl::StrAppend(&parameters, "&continue=", UrlEscape(continue_));
  step_ = client_.Call({.target = query_.Target(parameters),
                        .accept = query_.whole_objects ? Accept::kJson : Accept::kMetadataList,
                        .timeout = query_.whole_objects ? kWholePageTimeout : kMetadataPageTimeout,
                        .is_list = true},
                       [this](absl::StatusOr<HttpResponse> reply) { OnReply(std::move(reply)); });
}

void Pager::OnReply(absl::StatusOr<HttpResponse> reply) {
  if (!reply.ok()) return OnError(reply.status());
  absl::StatusOr<ObjectList> list = DecodeList(std::move(reply->body));
  if (!list.ok()) return Retry(list.status());
  if (!continue_.empty() && list->continue_token == continue_) {
    return Deliver(absl::UnavailableError("the server sent the same page of a list again"));
  }
  continue_ = std::move(list->continue_token);
  if (resource_version_.empty()) resource_version_ = std::move(list->resource_version);
  std::erase_if(list->objects, [this](const Object& object) { return !query_.Keeps(object.meta); });
  if (!query_.whole_objects) {
    for (Object& object : list->objects) object.whole = JsonView();
    list->document.reset();
  }
  Deliver(Page{std::move(list->objects), resource_version_, continue_.empty()});
}

void Pager::OnError(const absl::Status& error) {
  if (absl::IsResourceExhausted(error) && HttpCodeOf(error) == 0) {  // Too large.
    if (limit_ == 1) return Deliver(error);
    limit_ = std::max(1, limit_ / 8);
    return Ask();
  }
  if (std::string token = ContinueTokenOf(error);
      options_.may_be_inconsistent && !token.empty() && !attempts_.skipped_ahead) {
    attempts_.skipped_ahead = true;
    continue_ = std::move(token);
    return Ask();
  }
  IsWorthRetrying(error) ? Retry(error) : Deliver(error);
}

void Pager::Retry(const absl::Status& error) {
  Env& env = client_.env();
  const Backoff backoff(absl::Milliseconds(200), absl::Seconds(5));
  const absl::Duration delay =
      std::max(backoff.Delay(env, attempts_.failures++), RetryAfterOf(error));
  attempts_.first_failure = std::min(attempts_.first_failure, env.Now());
  attempts_.last_error = error;

  if (!options_.on_stalled) {
    const bool first = continue_.empty();
    const Instant end = attempts_.first_failure + (first ? kFirstPagePatience : kLaterPagePatience);
    if (env.Now() + delay > end || (first && IsOutOfReach(error))) return Deliver(error);
  } else {
    stall_.RingWithin(attempts_.stalled ? absl::ZeroDuration() : ToleranceFor(error));
  }
  step_ = env.After(delay, [this] { Ask(); });
}

void Pager::ReportStall() {
  attempts_.stalled = true;
  absl::Status error = attempts_.last_error;
  if (error.ok()) {
    error = absl::DeadlineExceededError(
        absl::StrCat("no answer for ", absl::FormatDuration(kStalledAfterSilence)));
  }
  const auto on_stalled = options_.on_stalled;
  on_stalled(error);
}

void Pager::Deliver(absl::StatusOr<Page> page) {
  step_.reset();
  stall_.Cancel();
  finished_ = !page.ok() || page->last;
  const auto on_page = on_page_;
  on_page(std::move(page));
}

}  // namespace sharder
