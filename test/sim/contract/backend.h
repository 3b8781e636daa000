// The API server that the contract is put to. Each test program links one definition.
#pragma once

#include <functional>
#include <memory>

#include "sharder/base/http.h"

namespace sharder::sim {

class Backend {
 public:
  static std::unique_ptr<Backend> Connect();
  virtual ~Backend() = default;

  // As HttpClient::Stream, with credentials and a deadline added.
  virtual Handle Stream(HttpRequest request, std::function<void(absl::string_view)> on_data,
                        HttpCallback done) = 0;
  // Runs callbacks until `done` holds. False if that takes too long.
  virtual bool RunUntil(const std::function<bool()>& done) = 0;
};

}  // namespace sharder::sim
