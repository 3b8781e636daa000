// The changes after one resource version, over as many connections as that takes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "sharder/kube/api_client.h"
#include "sharder/kube/pager.h"
#include "sharder/kube/query.h"
#include "sharder/kube/wire/framer.h"

namespace sharder {

enum class Change {
  kUpdated,  // Added or modified.
  // Deleted, or no longer matching. The object then has its old content and its new version.
  kRemoved,
  // Changed, and left out by the query's filter. Only the reader can know whether it was before.
  kFilteredOut,
};

// Each connection asks the server to end it after 36 to 52 s, and is cut soon after that if it has
// not. However one ends, the next resumes from the last event or bookmark.
//
// After any end but the planned one, the next connection asks for 3 s only. The server sends a
// bookmark shortly before a planned end, so the version stays fresh where no long connection
// survives. And on a quiet resource, that end is the only proof that the watch works.
class Watch {
 public:
  enum class State {
    kStopped,
    kStreaming,  // A connection is open, or being opened.
    kPausing,    // Before the next one.
  };
  // These may stop or start the Watch, and must not destroy it.
  struct Callbacks {
    std::function<void(Change, Object)> on_change;
    // The watch has stopped, and can go on only from a new list: its version has expired
    // (kOutOfRange), the server has gone back behind it (kDataLoss), or watches do not work.
    std::function<void(const absl::Status&)> on_list_needed;
    // Otherwise, when one of the two statuses has changed, or the server is still out of reach.
    std::function<void()> on_status;
  };

  Watch(ApiClient& client, Callbacks callbacks)
      : client_(client), callbacks_(std::move(callbacks)) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // From the version of a list that has just been read. Replaces what was running.
  void Start(Query query, std::string resource_version);
  // Goes on from where it is, with another selector.
  void Reselect(Query query);
  void Stop();
  // Makes each reconnect after a fault wait for a random part of this.
  void set_stagger(absl::Duration stagger) { stagger_ = stagger; }

  State state() const { return state_; }
  // Not OK from when the server cannot be reached until a connection has worked, or the next Start.
  const absl::Status& reach() const { return reach_; }
  // Not OK while watches keep failing on a server that can be listed.
  const absl::Status& status() const { return status_; }
  // How many lists it has needed in quick succession, by which the caller backs off.
  int lists_needed() const { return lists_needed_; }
  // When the watch began, or last had a sign of life from the server.
  Instant last_heard() const { return last_heard_; }
  const std::string& resource_version() const { return resource_version_; }

 private:
  enum class Length { kShort, kLong };
  struct Connection {
    Length length = Length::kLong;
    absl::Duration planned;
    Instant opened;
    bool advanced = false;
    Framer framer;
  };

  void Connect(Length length);
  void OnData(absl::string_view data);
  void OnEnd(const absl::StatusOr<HttpResponse>& reply);
  void OnServedQuietly(Instant since);
  void OnWorking();
  void OnFailure(const absl::Status& error, absl::string_view reason);
  void CheckVersion();
  absl::Duration Pause(absl::Duration least);
  void NeedList(const absl::Status& error);
  void Enter(State next);

  ApiClient& client_;
  const Callbacks callbacks_;
  absl::Duration stagger_;
  Query query_;
  std::string resource_version_;

  absl::Status reach_;
  absl::Status status_;
  int lists_needed_ = 0;
  Instant started_;
  Instant last_heard_ = client_.env().Now();
  Instant server_up_until_;  // As far as we know. A restore needs a gap after this.
  // These two are about the connections since the last that worked.
  int failures_ = 0;
  std::optional<Instant> refused_since_;

  State state_ = State::kStopped;
  uint64_t transitions_ = 0;  // Tells a delivery that a callback has ended its connection.
  Connection connection_;     // The current one, or the last.
  Handle step_;               // The request or the pause.
  std::unique_ptr<Pager> version_check_;
};

}  // namespace sharder
