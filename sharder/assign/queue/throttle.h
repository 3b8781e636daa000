// Bounds one cluster's requests for single objects, and shares them among its rings.
#pragma once

#include <list>

#include "sharder/assign/queue/lane.h"
#include "sharder/base/alarm.h"
#include "sharder/kube/api_client.h"

namespace sharder {

// Work waits before it is decided on, never after: a request is sent the moment it is made.
//
// The bound adapts. It grows while replies come about as fast as the fastest, so distance is made
// up for by overlap. It shrinks once they queue in the server, where they would delay new objects.
class Throttle {
 public:
  class Source {
   public:
    virtual ~Source() = default;
    // Works on one object in `lane`, with at most one Call. False if there is none.
    virtual bool WorkOnOne(Lane lane) = 0;
  };

  struct Options {
    int concurrent_moves = 1;
    double qps = 0;  // Zero for no limit.
    int burst = 0;
  };

  Throttle(ApiClient& client, const Options& options);

  void Add(Source* source) { sources_.push_back(source); }
  void Remove(Source* source) { sources_.remove(source); }
  // A source has new work.
  void Wake() { pump_.RingSoon(); }

  // The Handle must not outlive the Throttle.
  [[nodiscard]] Handle Call(ApiRequest request, ApiCallback done);

 private:
  class Slot;

  void Pump();
  bool WorkOnMostUrgent();
  int Limit(Lane lane) const;
  Instant NextTurn() const;
  void Adapt(const absl::StatusOr<HttpResponse>& reply, absl::Duration elapsed);

  ApiClient& client_;
  Env& env_;
  const int max_moves_;
  const absl::Duration interval_;  // Between requests at the configured rate; zero for no limit.
  const int burst_;

  std::list<Source*> sources_;  // The one that was served last is at the back.
  int in_flight_ = 0;
  double window_;
  absl::Duration fastest_ = absl::InfiniteDuration();
  Instant paused_until_ = Instant::Past();
  Instant paid_until_ = Instant::Past();  // When the requests so far were due at that rate.
  Alarm pump_;
};

}  // namespace sharder
