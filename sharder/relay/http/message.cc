#include "sharder/relay/http/message.h"

#include <algorithm>
#include <limits>

#include <boost/beast/http/basic_parser.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sharder {
namespace {

namespace http = boost::beast::http;
using ErrorCode = boost::system::error_code;
using Text = boost::beast::string_view;

constexpr absl::string_view kHopHeaders[] = {
    "Connection", "Content-Length",      "Expect",           "Host",
    "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "TE",
    "Trailer",    "Transfer-Encoding",   "Upgrade"};

absl::Status NotHttp(const ErrorCode& error) {
  if (error == http::error::header_limit) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the headers are longer than ", kMaxMessageHeadBytes >> 10, " KiB"));
  }
  return absl::InvalidArgumentError(absl::StrCat("not valid HTTP: ", error.message()));
}

}  // namespace

absl::string_view HttpMessage::Header(absl::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (absl::EqualsIgnoreCase(key, name)) return value;
  }
  return "";
}

void HttpMessage::RemoveHeader(absl::string_view name) {
  std::erase_if(headers,
                [&](const auto& header) { return absl::EqualsIgnoreCase(header.first, name); });
}

std::string HttpMessage::EndToEndHeaders() const {
  std::string lines;
  for (const auto& header : headers) {
    const auto is_it = [&](absl::string_view hop) {
      return absl::EqualsIgnoreCase(header.first, hop);
    };
    if (std::any_of(std::begin(kHopHeaders), std::end(kHopHeaders), is_it)) continue;
    absl::StrAppend(&lines, header.first, ": ", header.second, "\r\n");
  }
  if (upgrade)
    absl::StrAppend(&lines, "Connection: Upgrade\r\nUpgrade: ", Header("Upgrade"), "\r\n");
  return lines;
}

class MessageReader::Parser {
 public:
  virtual ~Parser() = default;
  virtual size_t Put(absl::string_view bytes, ErrorCode& error) = 0;
  virtual void PutEnd(ErrorCode& error) = 0;

  HttpMessage message;
  bool has_head = false;
  bool done = false;
};

template <bool kIsRequest>
class MessageReader::BeastParser final : public Parser, private http::basic_parser<kIsRequest> {
 public:
  explicit BeastParser(bool has_no_body) {
    this->header_limit(kMaxMessageHeadBytes);
    this->body_limit(std::numeric_limits<uint64_t>::max());
    this->skip(has_no_body);
  }

  size_t Put(absl::string_view bytes, ErrorCode& error) override {
    return this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  }
  void PutEnd(ErrorCode& error) override {
    error = http::error::end_of_stream;
    if (this->got_some()) this->put_eof(error);
  }

 private:
  void on_request_impl(http::verb /*unused*/, Text method, Text target, int version,
                       ErrorCode& /*unused*/) override {
    message.method = std::string(method);
    message.target = std::string(target);
    message.takes_chunks = version >= 11;
  }
  void on_response_impl(int code, Text reason, int /*unused*/, ErrorCode& /*unused*/) override {
    message.code = code;
    message.reason = std::string(reason);
  }
  void on_field_impl(http::field /*unused*/, Text name, Text value,
                     ErrorCode& /*unused*/) override {
    if (!has_head) message.headers.emplace_back(name, value);
  }
  void on_header_impl(ErrorCode& /*unused*/) override {
    has_head = true;
    if (const auto length = this->content_length()) message.content_length = *length;
    message.keep_alive = this->keep_alive();
    message.upgrade = this->upgrade() && (kIsRequest || message.code == 101);
  }
  void on_body_init_impl(const boost::optional<uint64_t>& /*unused*/,
                         ErrorCode& /*unused*/) override {}
  size_t on_body_impl(Text bytes, ErrorCode& /*unused*/) override {
    message.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  void on_chunk_header_impl(uint64_t /*unused*/, Text /*unused*/, ErrorCode& /*unused*/) override {}
  size_t on_chunk_body_impl(uint64_t /*unused*/, Text bytes, ErrorCode& error) override {
    return on_body_impl(bytes, error);
  }
  void on_finish_impl(ErrorCode& /*unused*/) override { done = true; }
};

MessageReader::MessageReader(Kind kind) {
  if (kind == Kind::kRequest) {
    parser_ = std::make_unique<BeastParser<true>>(false);
  } else {
    parser_ = std::make_unique<BeastParser<false>>(kind == Kind::kReplyToHead);
  }
}

MessageReader::MessageReader(MessageReader&&) noexcept = default;
MessageReader& MessageReader::operator=(MessageReader&&) noexcept = default;
MessageReader::~MessageReader() = default;

absl::Status MessageReader::Take(std::string& input) {
  absl::string_view rest = input;
  ErrorCode error;
  while (!rest.empty() && !done() && !error) rest.remove_prefix(parser_->Put(rest, error));
  input.erase(0, input.size() - rest.size());
  // The line before a chunk, and the trailers, have no limit of their own.
  if (error == http::error::need_more && input.size() > kMaxMessageHeadBytes) {
    error = http::error::header_limit;
  }
  return !error || error == http::error::need_more ? absl::OkStatus() : NotHttp(error);
}

absl::Status MessageReader::TakeEnd() {
  ErrorCode error;
  parser_->PutEnd(error);
  return error ? absl::UnavailableError("the connection was closed") : absl::OkStatus();
}

bool MessageReader::has_head() const { return parser_->has_head; }
bool MessageReader::done() const { return parser_->done; }
HttpMessage& MessageReader::message() { return parser_->message; }

}  // namespace sharder
