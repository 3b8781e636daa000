// The admin API's answers, as text for people and as JSON.
#pragma once

#include <ostream>
#include <string>

#include "absl/time/clock.h"
#include "sharder/admin/call.h"
#include "sharder/admin/v1/admin.pb.h"

namespace sharder {

void Print(const api::GetStatusResponse& status, std::ostream& out);
void Print(const api::ExplainResponse& explanation, std::ostream& out);
void Print(const api::ListProblemsResponse& problems, std::ostream& out);
void Print(const api::PlanResponse& plan, std::ostream& out);
void Print(const api::ListClustersResponse& clusters, std::ostream& out,
           absl::Time now = absl::Now());
void Print(const api::Event& event, std::ostream& out);

// Protobuf's JSON mapping, with fields that have their default too. Ends in a newline.
std::string ToJson(const google::protobuf::Message& message, bool indent = true);

// "ready", or "expired,in-grace-period,cordoned".
std::string StateCell(const api::Shard& shard);
void PrintGaps(const google::protobuf::RepeatedPtrField<api::Gap>& gaps, std::ostream& out,
               absl::string_view indent = "");

}  // namespace sharder
