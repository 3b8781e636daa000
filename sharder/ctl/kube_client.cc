#include "sharder/ctl/kube_client.h"

#include <algorithm>
#include <map>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/kube/pager.h"
#include "sharder/kube/wire/codec.h"
#include "sharder/runtime/event_loop.h"

namespace sharder {

KubeClient::KubeClient(EventLoop& loop, RestConfig config)
    : loop_(loop),
      server_(config.endpoint.url),
      client_(ApiClient::Create(loop, std::move(config))) {}

absl::StatusOr<HttpResponse> KubeClient::Call(ApiRequest request) {
  absl::StatusOr<HttpResponse> result;
  CallMany(
      1, [&](size_t) { return request; },
      [&](size_t, absl::StatusOr<HttpResponse> reply) {
        result = std::move(reply);
        return true;
      });
  return result;
}

absl::StatusOr<JsonDocument> KubeClient::Get(std::string path) {
  return DecodeJson(Call({.target = std::move(path)}));
}

void KubeClient::CallMany(
    size_t count, const std::function<ApiRequest(size_t)>& make,
    const std::function<bool(size_t, absl::StatusOr<HttpResponse>)>& on_reply) {
  constexpr size_t kInFlight = 8;
  constexpr int kAttempts = 5;
  std::map<size_t, Handle> calls;
  size_t next = 0;

  std::function<void(size_t, int)> send = [&](size_t index, int attempt) {
    ApiRequest request = make(index);
    request.timeout = std::clamp(deadline_ - loop_.Now(), absl::Milliseconds(1), request.timeout);
    calls[index] = client_->Call(std::move(request), [&, index, attempt](auto reply) {
      if (HttpCodeOf(reply.status()) == 429 && attempt < kAttempts) {
        calls[index] = loop_.After(std::max(RetryAfterOf(reply.status()), absl::Seconds(1)),
                                   [&send, index, attempt] { send(index, attempt + 1); });
        return;
      }
      calls.erase(index);
      if (!on_reply(index, std::move(reply))) next = count;
      if (next < count) send(next++, 1);
      if (calls.empty()) loop_.Quit();
    });
  };
  while (next < std::min(count, kInFlight)) send(next++, 1);
  if (count > 0) loop_.Run();
}

absl::Status KubeClient::List(Query query, const std::function<void(const Object&)>& on_object) {
  Pager* pager = nullptr;
  const auto start = [&](auto done) {
    auto list =
        Pager::Start(*client_, std::move(query), [&, done](const absl::StatusOr<Page>& page) {
          if (!page.ok()) return done(page.status());
          for (const Object& object : page->objects) on_object(object);
          if (page->last) return done(true);
          pager->Next();
        });
    pager = list.get();
    return Handle(std::move(list));
  };
  return Await<bool>(start).status();
}

void KubeClient::RunBeside(const std::function<void()>& task) {
  std::thread thread([&] {
    task();
    loop_.Quit();
  });
  loop_.Run();
  thread.join();
}

void KubeClient::RunFor(absl::Duration limit) {
  Alarm time_is_up(loop_, [this] { Quit(); });
  time_is_up.RingAt(std::min(deadline_, loop_.Now() + limit));
  loop_.Run();
}

void KubeClient::Quit() { loop_.Quit(); }

absl::Status KubeClient::Failure(absl::string_view attempt, const absl::Status& status) const {
  const int code = HttpCodeOf(status);
  absl::StatusCode kind = absl::StatusCode::kFailedPrecondition;
  if (code == 404) kind = absl::StatusCode::kNotFound;
  if (code == 0 || code >= 500) kind = absl::StatusCode::kUnavailable;
  return {kind, absl::StrCat("cannot ", attempt, " at ", server_, ": ", status.message())};
}

}  // namespace sharder
