// Turns the permissions that a ring needs into roles and their bindings.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.pb.h"
#include "sharder/base/json.h"

namespace sharder {

struct Account {
  std::string ns;
  std::string name;
};

// One role, and its binding to the account.
struct Grant {
  std::string name;
  std::string ns;  // Empty for a ClusterRole.
  Account account;
  std::vector<api::GetPermissionsResponse::Rule> rules;
};

// A ClusterRole first, unless Roles cover all rules, and then a Role for each namespace.
std::vector<Grant> GrantsFor(const std::string& ring, const Account& account,
                             const api::GetPermissionsResponse& permissions, bool cluster_wide);

// A Kubernetes List.
Json GrantsAsJson(const std::vector<Grant>& grants);
void PrintGrants(const std::vector<Grant>& grants, std::ostream& out);

}  // namespace sharder
