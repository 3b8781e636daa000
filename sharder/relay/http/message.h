// HTTP/1.1 messages as a relay needs them: with every header, and with bodies in pieces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace sharder {

inline constexpr size_t kMaxMessageHeadBytes = size_t{256} << 10;

struct HttpMessage {
  // The first of that name, in any case; empty if there is none.
  absl::string_view Header(absl::string_view name) const;
  void RemoveHeader(absl::string_view name);
  // The lines of the headers that are not about one connection, or about the body's framing.
  std::string EndToEndHeaders() const;

  std::string method;  // These two are for a request,
  std::string target;
  int code = 0;  // and these for a reply.
  std::string reason;

  std::vector<std::pair<std::string, std::string>> headers;
  std::optional<uint64_t> content_length;
  bool takes_chunks = true;  // Or else it is HTTP/1.0.
  bool keep_alive = false;
  bool upgrade = false;
  std::string body;  // What has come of it and has not been taken away.
};

// Reads one message from bytes that arrive in any pieces.
class MessageReader {
 public:
  enum class Kind { kRequest, kReply, kReplyToHead };

  explicit MessageReader(Kind kind);
  MessageReader(MessageReader&&) noexcept;
  MessageReader& operator=(MessageReader&&) noexcept;
  ~MessageReader();

  // Takes what it can off the front of `input`, and nothing that follows the message.
  absl::Status Take(std::string& input);
  // The peer has closed the connection, which is how some replies end.
  absl::Status TakeEnd();

  bool has_head() const;
  bool done() const;
  HttpMessage& message();

 private:
  class Parser;
  template <bool kIsRequest>
  class BeastParser;

  std::unique_ptr<Parser> parser_;
};

}  // namespace sharder
