#include "sharder/membership/turns.h"

#include <memory>
#include <utility>

namespace sharder {

class Turns::Ticket : public Operation {
 public:
  Ticket(Turns& turns, std::function<void()> on_turn)
      : turns_(turns),
        on_turn_(std::move(on_turn)),
        position_(turns.waiting_.insert(turns.waiting_.end(), this)) {}

  ~Ticket() override {
    if (on_turn_) {
      turns_.waiting_.erase(position_);
    } else {
      ++turns_.free_;
      turns_.serve_.RingSoon();
    }
  }

  void Begin() {
    turns_.waiting_.erase(position_);
    --turns_.free_;
    std::exchange(on_turn_, nullptr)();
  }

 private:
  Turns& turns_;
  std::function<void()> on_turn_;  // Until the turn begins.
  const std::list<Ticket*>::iterator position_;
};

Handle Turns::Await(std::function<void()> on_turn) {
  serve_.RingSoon();
  return std::make_unique<Ticket>(*this, std::move(on_turn));
}

void Turns::Serve() {
  while (free_ > 0 && !waiting_.empty()) waiting_.front()->Begin();
}

}  // namespace sharder
