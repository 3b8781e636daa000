#include "sharder/net/resolver.h"

#include <ares.h>
#include <netdb.h>

#include <array>
#include <map>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/base/text.h"
#include "sharder/net/reactor.h"

namespace sharder {
namespace {

// One caller's wait for a name. The lookup itself cannot be cancelled, but it times out.
struct NameWaiter final : Operation {
  std::shared_ptr<Resolver::Callback> done;
};

absl::StatusOr<Resolver::Addresses> ToAddresses(const std::string& host, int status,
                                                const ares_addrinfo* info) {
  Resolver::Addresses addresses;
  for (auto* node = info != nullptr ? info->nodes : nullptr; node != nullptr;
       node = node->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(node->ai_addr, node->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text.data());
    }
  }
  if (!addresses.empty()) return addresses;
  return absl::UnavailableError(
      absl::StrCat("cannot resolve ", Quoted(host), ": ",
                   ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status)));
}

}  // namespace

class Resolver::Channel {
 public:
  Channel(Env& env, std::string name_server)
      : name_server_(std::move(name_server)),
        timeout_(env, [this] { Process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); }),
        deliver_(env, [this] { Deliver(); }) {}
  ~Channel() { Close(); }

  Handle Resolve(const std::string& host, Callback done) {
    auto waiter = std::make_unique<NameWaiter>();
    waiter->done = std::make_shared<Callback>(std::move(done));
    const auto [entry, is_new] = lookups_.try_emplace(host, Lookup{this, host});
    Lookup& lookup = entry->second;
    std::erase_if(lookup.waiters, [](const auto& other) { return other.expired(); });
    lookup.waiters.push_back(waiter->done);
    if (is_new) Start(lookup);
    return waiter;
  }

 private:
  using Descriptor = boost::asio::posix::stream_descriptor;

  struct Lookup {
    Channel* channel;
    std::string host;
    std::vector<std::weak_ptr<Callback>> waiters;
    absl::StatusOr<Addresses> result = absl::UnknownError("pending");
  };

  // A socket that c-ares owns.
  struct Socket {
    Descriptor descriptor{Reactor()};
    std::array<bool, 2> wanted{};  // By wait_read and wait_write, as is `waiting`.
    std::array<bool, 2> waiting{};
  };

  int Open() {
    ares_options options{};
    options.sock_state_cb = [](void* self, ares_socket_t fd, int read, int write) {
      static_cast<Channel*>(self)->Watch(fd, read != 0, write != 0);
    };
    options.sock_state_cb_data = this;
    options.timeout = 2000;  // In milliseconds. It doubles with each try.
    options.tries = 3;
    const int status = ares_init_options(
        &ares_, &options, ARES_OPT_SOCK_STATE_CB | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES);
    if (status != ARES_SUCCESS || name_server_.empty()) return status;
    return ares_set_servers_ports_csv(ares_, name_server_.c_str());
  }

  void Close() {
    if (ares_ != nullptr) ares_destroy(std::exchange(ares_, nullptr));
    while (!sockets_.empty()) Watch(sockets_.begin()->first, false, false);
    timeout_.Cancel();
  }

  void Start(Lookup& lookup) {
    if (const int status = ares_ != nullptr ? ARES_SUCCESS : Open(); status != ARES_SUCCESS) {
      Close();
      OnAnswer(&lookup, status, 0, nullptr);
      return;
    }
    ares_addrinfo_hints hints{};
    hints.ai_family = AF_UNSPEC;
    hints.ai_socktype = SOCK_STREAM;
    ares_getaddrinfo(ares_, lookup.host.c_str(), nullptr, &hints, OnAnswer, &lookup);
    Process(ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  }

  // Runs inside c-ares, and for a name in /etc/hosts even inside Resolve, so it calls nobody.
  static void OnAnswer(void* argument, int status, int /*timeouts*/, ares_addrinfo* info) {
    Lookup& lookup = *static_cast<Lookup*>(argument);
    lookup.result = ToAddresses(lookup.host, status, info);
    if (info != nullptr) ares_freeaddrinfo(info);
    if (status == ARES_EDESTRUCTION) return;
    lookup.channel->answered_.push_back(lookup.host);
    lookup.channel->deliver_.RingSoon();
  }

  void Deliver() {
    for (const std::string& host : std::exchange(answered_, {})) {
      const auto entry = lookups_.extract(host);
      for (const auto& waiter : entry.mapped().waiters) {
        if (const auto done = waiter.lock()) (*done)(entry.mapped().result);
      }
    }
    // The next lookup then reads /etc/resolv.conf again.
    if (lookups_.empty()) Close();
  }

  void Process(ares_socket_t readable, ares_socket_t writable) {
    ares_process_fd(ares_, readable, writable);
    timeval wait{};
    if (ares_timeout(ares_, nullptr, &wait) != nullptr) {
      timeout_.RingAfter(absl::DurationFromTimeval(wait) + absl::Milliseconds(1));
    }
  }

  void Watch(ares_socket_t fd, bool read, bool write) {
    std::shared_ptr<Socket>& socket = sockets_[fd];
    if (!socket) {
      socket = std::make_shared<Socket>();
      boost::system::error_code ignored;  // An unwatched socket's lookups time out.
      socket->descriptor.assign(fd, ignored);
    }
    socket->wanted = {read, write};
    if (read || write) {
      Wait(socket, Descriptor::wait_read);
      Wait(socket, Descriptor::wait_write);
    } else {
      socket->descriptor.release();
      sockets_.erase(fd);
    }
  }

  void Wait(const std::shared_ptr<Socket>& socket, Descriptor::wait_type type) {
    if (!socket->wanted[type] || std::exchange(socket->waiting[type], true)) return;
    socket->descriptor.async_wait(type, [this, socket, type](boost::system::error_code error) {
      socket->waiting[type] = false;
      if (error || !socket->wanted[type]) return;
      const ares_socket_t fd = socket->descriptor.native_handle();
      if (type == Descriptor::wait_read) {
        Process(fd, ARES_SOCKET_BAD);
      } else {
        Process(ARES_SOCKET_BAD, fd);
      }
      Wait(socket, type);
    });
  }

  std::string name_server_;
  ares_channel ares_ = nullptr;
  std::map<std::string, Lookup> lookups_;
  std::vector<std::string> answered_;
  std::map<ares_socket_t, std::shared_ptr<Socket>> sockets_;
  Alarm timeout_;
  Alarm deliver_;
};

Resolver::Resolver(Env& env, std::string name_server)
    : channel_(std::make_unique<Channel>(env, std::move(name_server))) {}

Resolver::~Resolver() = default;

Handle Resolver::Resolve(const std::string& host, Callback done) {
  return channel_->Resolve(host, std::move(done));
}

}  // namespace sharder
