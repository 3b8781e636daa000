// Prints the answer to one question, in the form that was asked for.
#pragma once

#include "sharder/ctl/commands.h"
#include "sharder/ctl/print.h"
#include "sharder/ctl/session.h"

namespace sharder {

template <typename Response>
Outcome Show(Session& session, const absl::StatusOr<Response>& response, bool all_well = true) {
  if (!response.ok()) return response.status();
  if (session.invocation().json) {
    session.out() << ToJson(*response);
  } else {
    Print(*response, session.out());
  }
  return all_well ? ExitCode::kOk : ExitCode::kNo;
}

}  // namespace sharder
