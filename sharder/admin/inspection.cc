#include "sharder/admin/inspection.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sharder/base/alarm.h"
#include "sharder/status/hints.h"

namespace sharder {
namespace {

class Inspector : public Operation {
 public:
  Inspector(const Backend& backend, const InspectionRequest& request, const Report& report,
            std::function<void(Inspection)> done)
      : backend_(backend), done_(std::move(done)), finish_(backend.env, [this] { Finish(); }) {
    result_.leader = report.identity;
    for (const Problem& problem : report.problems) {
      if (request.ring.empty() || problem.kind == ProblemKind::kNoLeader) {
        result_.problems.push_back(problem);
      }
    }
    if (request.ring.empty()) result_.hints = report.hints;
    for (const RingReport& ring : report.rings) {
      if (request.ring.empty() || request.ring == ring.name) result_.rings.push_back({ring});
    }
    for (RingInspection& inspection : result_.rings) {
      if (!request.skip_counts && inspection.ring.view) Begin(request, report, inspection);
    }
    finish_.RingAt(unfinished_ == 0 ? Instant::Past() : request.deadline + kGrace);
  }

 private:
  // Surveys end at the deadline by themselves; this cuts off the fresh reads just after them.
  static constexpr absl::Duration kGrace = absl::Milliseconds(20);
  static constexpr char kChanged[] = "the ring or its shards changed during the count";

  void Begin(const InspectionRequest& request, const Report& report, RingInspection& inspection) {
    inspection.census.emplace();
    inspection.why_stale = absl::StrCat("the control cluster does not answer ", backend_.reader());
    unfinished_ += 2;
    SurveyRequest survey{inspection.ring.view, request.cluster, request.deadline,
                         [&inspection](const SurveyedObject& s) {
                           inspection.census->Add(*inspection.ring.view, s);
                         }};
    // The daemon's report has the hints about objects already.
    const auto selection = std::make_shared<Selection>();
    if (!backend_.in_daemon) {
      survey.on_listed = [&hints = inspection.ring.hints, selection](
                             const Site& site, size_t resource, const ObjectMeta& object) {
        if (site.IsMain(resource)) selection->Count(site, resource, object);
        if (auto hint = HintAboutObject(site, resource, object))
          AddFoundHint(*std::move(hint), hints);
      };
    }
    const auto on_done = [this, &inspection, selection](std::vector<Gap> gaps) {
      std::optional<Problem> hint = selection->Hint(inspection.ring.view->spec());
      if (hint && gaps.empty()) AddFoundHint(*std::move(hint), inspection.ring.hints);
      inspection.gaps = std::move(gaps);
      OnPartDone();
    };
    work_.push_back(Survey(backend_, report, inspection.ring, std::move(survey), on_done));
    work_.push_back(ReadRingAndLeases(backend_, inspection.ring.name,
                                      [this, &inspection](absl::StatusOr<FreshRing> fresh) {
                                        OnFreshRead(inspection, std::move(fresh));
                                      }));
  }

  void OnFreshRead(RingInspection& inspection, absl::StatusOr<FreshRing> fresh) {
    if (fresh.ok()) {
      inspection.why_stale = UnseenChange(inspection.ring, *fresh);
      if (!backend_.in_daemon && !inspection.why_stale.empty()) inspection.why_stale = kChanged;
      inspection.fresh = *std::move(fresh);
    } else {
      inspection.why_stale = std::string(fresh.status().message());
    }
    OnPartDone();
  }

  void OnPartDone() {
    if (--unfinished_ == 0) finish_.RingSoon();
  }

  void Finish() {
    if (!work_.empty()) MarkChangedViewsStale();
    work_.clear();
    std::exchange(done_, nullptr)(std::move(result_));
  }

  void MarkChangedViewsStale() {
    const Report report = backend_.sharder.MakeReport();
    for (RingInspection& inspection : result_.rings) {
      if (!inspection.census || !inspection.why_stale.empty()) continue;
      const RingView& before = *inspection.ring.view;
      const absl::StatusOr<const RingReport*> now = FindUsableRing(report, inspection.ring.name);
      if (!now.ok() || (*now)->view->spec() != before.spec() ||
          (*now)->view->shards() != before.shards()) {
        inspection.why_stale = kChanged;
      }
    }
  }

  const Backend& backend_;
  std::function<void(Inspection)> done_;
  Inspection result_;
  int unfinished_ = 0;
  Alarm finish_;
  std::vector<Handle> work_;
};

}  // namespace

Pending Inspect(const Backend& backend, const InspectionRequest& request,
                std::function<void(Inspection)> done) {
  const absl::StatusOr<Report> report = LeaderReport(backend, request.ring, request.cluster);
  if (!report.ok()) return report.status();
  return Handle(std::make_unique<Inspector>(backend, request, *report, std::move(done)));
}

}  // namespace sharder
