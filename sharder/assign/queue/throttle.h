// Bounds one cluster's requests for single objects, and shares them among its rings' resources.
#pragma once

#include <list>
#include <optional>

#include "sharder/assign/queue/lane.h"
#include "sharder/assign/queue/window.h"
#include "sharder/base/alarm.h"
#include "sharder/kube/api_client.h"

namespace sharder {

// Work waits before it is decided on, never after: a request is sent the moment it is made.
//
// Flows share one window, and the one with the fewest requests in flight goes first. A flow whose
// requests are slow or refused is isolated until it has a prompt write again. Isolated flows divide
// a second window among themselves, and so take no room from the others.
class Throttle {
 private:
  // Requests in flight.
  struct Usage {
    void Add(Lane lane, int by);
    void Add(const Usage& other, int by);
    bool HasRoom(Lane lane, int window, int max_moves) const;

    int all = 0;
    int fresh = 0;
    int moves = 0;
    int retries = 0;
  };

 public:
  // The requests for one resource of one ring. It must not outlive the Throttle.
  class Flow {
   public:
    // What keeps its requests from going out faster, beside their number.
    enum class Brake { kNone, kServerBusy, kSlowReplies };

    explicit Flow(Throttle& throttle);
    Flow(const Flow&) = delete;
    Flow& operator=(const Flow&) = delete;
    virtual ~Flow();

    // The Handle must not outlive the Flow.
    [[nodiscard]] Handle Call(Lane lane, ApiRequest request, ApiCallback done);

    // It is isolated and cannot send now, so nothing should wait for it.
    bool IsHeldUp(Lane lane) const { return isolated_ && !throttle_.MaySend(*this, lane); }
    Brake brake() const;

   private:
    friend class Throttle;

    virtual bool HasWork(Lane lane) const = 0;
    // Works on one object in `lane`, with at most one Call.
    virtual void WorkOnOne(Lane lane) = 0;

    // When its oldest request in flight counts as slow.
    Instant overdue_at() const;

    Throttle& throttle_;
    Usage usage_;
    std::list<Instant> sent_;  // Of its requests in flight, oldest first.
    int failures_ = 0;         // Of writes, in a row.

    bool isolated_ = false;
    // These count only while it is isolated.
    bool full_ = false;
    absl::Duration fastest_slow_reply_ = absl::InfiniteDuration();

    Instant paused_until_ = Instant::Past();
    Instant last_slow_reply_ = Instant::Past();
  };

  struct Options {
    int concurrent_moves = 1;
    double qps = 0;  // Zero for no limit.
    int burst = 0;
  };

  Throttle(ApiClient& client, const Options& options);

  // A flow has new work.
  void Wake() { pump_.RingSoon(); }

 private:
  class Slot;

  void Pump();
  bool WorkOnOne();
  std::optional<Lane> NextLane(const Flow& flow) const;
  bool MaySend(const Flow& flow, Lane lane) const;
  int ShareOf(const Flow& flow, int total) const;
  Instant NextTurn() const;

  void Adapt(Flow& flow, bool write, const absl::StatusOr<HttpResponse>& reply,
             absl::Duration elapsed);
  void OnServerBusy(Flow& flow, absl::Duration retry_after);
  void OnSlow(Flow& flow);
  void SetIsolated(Flow& flow, bool isolated);

  ApiClient& client_;
  Env& env_;
  const int max_moves_;
  const absl::Duration interval_;  // Between requests at the configured rate; zero for no limit.
  const int burst_;

  std::list<Flow*> flows_;  // The one that was served last is at the back.
  Usage usage_;             // Of the flows that are not isolated.
  Window window_;
  Window isolated_window_;
  absl::Duration fastest_ = absl::InfiniteDuration();
  Instant paused_until_ = Instant::Past();
  Instant paid_until_ = Instant::Past();  // When the requests so far were due at that rate.
  Alarm pump_;
};

}  // namespace sharder
