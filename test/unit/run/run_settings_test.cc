#include "sharder/run/run_settings.h"

#include "absl/strings/str_split.h"
#include "test/catch.h"

namespace sharder {
namespace {

absl::StatusOr<RunSettings> LoadLine(absl::string_view line) {
  const Host host{.variables = {{"KUBECONFIG", "/config"}},
                  .read_file = [](const std::string& path, size_t) -> absl::StatusOr<std::string> {
                    if (path != "/config") return absl::NotFoundError("no such file");
                    return "{clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}], "
                           "contexts: [{name: x, context: {cluster: c, namespace: shop}}]}";
                  }};
  return LoadRunSettings(absl::StrSplit(line, ' '), host, "pod-1", "1.0");
}

TEST_CASE("only --ring and the command are needed, and the command keeps its own flags") {
  const RunSettings settings = LoadLine("--ring web -- /app --name=x -- --help").value();
  CHECK(settings.shard.name == "pod-1");
  CHECK(settings.shard.lease_namespace == "shop");
  CHECK(settings.command == std::vector<std::string>{"/app", "--name=x", "--", "--help"});
  CHECK_FALSE(settings.http_address);
}

TEST_CASE("a mistake in the flags of sharder-run is named") {
  const auto [line, error] = GENERATE(table<std::string, std::string>({
      {"-- /app", "--ring: is missing"},
      {"--ring web", "COMMAND: is missing"},
      {"--ring web /app", "comes after --"},
      {"--rign web -- /app", "did you mean --ring?"},
      {"--ring a,b=c -- /app", "--ring: \"a,b=c\" is no valid name"},
      {"--ring web --name Pod_1 -- /app", "--name: \"Pod_1\" is no valid name"},
      {"--ring web --lease-duration 1500ms -- /app", "whole number of seconds"},
      {"--ring web --stop-timeout 10 -- /app", "--stop-timeout: must be a duration"},
      {"--ring web --http-address 9781 -- /app", "[HOST]:PORT"},
      {R"(--ring web --liveness-probe {"tcpSocket":{}} -- /app)", "tcpSocket.port: is missing"},
  }));
  CHECK_THAT(std::string(LoadLine(line).status().message()), Catch::Contains(error));
}

}  // namespace
}  // namespace sharder
