// One HTTP/1.1 connection, on cpprestsdk.
//
// Each has a cpprestsdk client to itself. The library's own pool would hand out connections that
// the server has closed, send a request again in silence, and resolve all names on one thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sharder/base/http.h"
#include "sharder/net/route.h"

namespace sharder {

// Told of a reply, never from inside Connection::Send. Each call may destroy the Connection.
class ReplyListener {
 public:
  virtual ~ReplyListener() = default;

  virtual void OnHead(HttpResponse head) = 0;
  virtual void OnBody(absl::string_view bytes) = 0;
  // An error is kUnavailable, or kResourceExhausted if the reply would take too much memory.
  virtual void OnEnd(absl::Status status) = 0;
};

class Connection {
 public:
  // `address` is an IP address of the first hop. `impatient` says that there are others to try.
  Connection(std::shared_ptr<const Route> route, std::string address, bool impatient);
  // Aborts the request under way.
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Connects on first use. One request at a time, sent at most once. cpprestsdk hands over a chunk
  // only when it is whole, and `max_chunk_bytes` bounds that.
  void Send(const HttpRequest& request, size_t max_chunk_bytes, ReplyListener& listener);

  // Whether the server may have got the latest request, and since when.
  bool sent() const { return sent_at().has_value(); }
  std::optional<Instant> sent_at() const;
  // Whether it is idle, and as far as we can tell the server has not closed it.
  bool Reusable() const;

  // How many connections, aborted ones too, are still to be freed.
  static int OpenCount();

 private:
  class Wire;

  std::shared_ptr<Wire> wire_;
};

}  // namespace sharder
