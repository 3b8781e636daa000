// The benchmark's `webhook` mode: an admission webhook that costs about as little as one can.
//
// Its shards are fixed, and it places objects with the daemon's own code. Each connection has a
// thread that blocks in read and answers with one write, so no request is ever queued or handed on.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <exception>
#include <iostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sharder/api/object.h"
#include "sharder/base/json.h"
#include "sharder/placement/key.h"
#include "sharder/placement/placement.h"
#include "sharder/protocol/labels.h"

namespace sharder {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;

class Webhook {
 public:
  Webhook(absl::string_view ring, std::vector<WeightedShard> shards)
      : label_(LabelKeys::ForRing(ring).shard),
        label_path_("/metadata/labels/" + absl::StrReplaceAll(label_, {{"/", "~1"}})),
        placement_(Placement::Build(Algorithm::kRing, std::move(shards))) {}

  // Answers an AdmissionReview. An object that has a controller goes where that goes.
  std::string Review(JsonView request) const {
    const ObjectMeta object = ParseObjectMeta(request["object"]);
    KeyParts key = {"", request["kind"]["group"].view(), request["kind"]["kind"].view(), object.ns,
                    object.name};
    if (const auto& owner = object.controller) {
      key = {"", owner->group, owner->kind, object.ns, owner->name};
    }
    const std::string& shard = placement_->ShardFor(PlacementKey(PartitionBy::kObject, key));
    const Json add = object.labels.empty()
                         ? Json::Object({{"op", "add"},
                                         {"path", "/metadata/labels"},
                                         {"value", Json::Object({{label_, shard}})}})
                         : Json::Object({{"op", "add"}, {"path", label_path_}, {"value", shard}});
    const Json response = Json::Object({{"uid", request["uid"].view()},
                                        {"allowed", true},
                                        {"patchType", "JSONPatch"},
                                        {"patch", absl::Base64Escape(Json::Array({add}).text())}});
    return Json::Object({{"apiVersion", "admission.k8s.io/v1"},
                         {"kind", "AdmissionReview"},
                         {"response", response}})
        .text();
  }

 private:
  std::string label_;
  std::string label_path_;
  std::shared_ptr<const Placement> placement_;
};

// Returns when the connection ends or brings something other than JSON.
void Serve(const Webhook& webhook, Tcp::socket socket, asio::ssl::context& tls) {
  boost::system::error_code error;
  socket.set_option(Tcp::no_delay(true), error);
  asio::ssl::stream<Tcp::socket> stream(std::move(socket), tls);
  stream.handshake(asio::ssl::stream_base::server, error);
  boost::beast::flat_buffer buffer;
  buffer.reserve(size_t{16} << 10);
  while (!error) {
    http::request<http::string_body> request;
    http::read(stream, buffer, request, error);
    const auto review = JsonDocument::Parse(std::move(request.body()));
    if (error || !review.ok()) return;
    const std::string body = webhook.Review(review->root()["request"]);
    const std::string reply = absl::StrCat(
        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: ", body.size(),
        "\r\n\r\n", body);
    asio::write(stream, asio::buffer(reply), error);
  }
}

[[noreturn]] void Listen(const std::vector<std::string>& args) {
  std::vector<WeightedShard> shards;
  for (size_t i = 4; i < args.size(); ++i) shards.push_back({args[i]});
  const Webhook webhook(args[3], std::move(shards));

  asio::ssl::context tls(asio::ssl::context::tls_server);
  tls.use_certificate_chain_file(args[1]);
  tls.use_private_key_file(args[2], asio::ssl::context::pem);
  asio::io_context io;
  Tcp::acceptor acceptor(
      io, {asio::ip::address_v4::loopback(), static_cast<uint16_t>(std::stoi(args[0]))});
  while (true) std::thread(Serve, std::cref(webhook), acceptor.accept(), std::ref(tls)).detach();
}

}  // namespace
}  // namespace sharder

int main(int argc, char** argv) {
  if (argc < 6) {
    std::cerr << "usage: bench-webhook PORT CERT_FILE KEY_FILE RING SHARD...\n";
    return 2;
  }
  try {
    sharder::Listen({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "bench-webhook: " << error.what() << "\n";
    return 1;
  }
}
