#include "client/supervisor/interpreters.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "client/supervisor/packets.h"

namespace modcast {

void Interpreters::Join(File connection, const Message& greeting) {
  Interpreter& joined = interpreters_.emplace_back(Interpreter{
      .connection = std::move(connection), .release = greeting.Get("release")});
  if (!greeting.Has("starting")) joined.resting_in = "";
}

void Interpreters::Step() {
  interpreters_.remove_if([this](Interpreter& each) { return !Read(each); });
  EndTrialIfOver();
  for (Interpreter& interpreter : interpreters_) SendOrders(interpreter);
}

void Interpreters::AddDescriptors(std::vector<int>& descriptors) const {
  for (const Interpreter& interpreter : interpreters_) {
    descriptors.push_back(interpreter.connection.fd());
  }
}

bool Interpreters::Read(Interpreter& interpreter) {
  while (const std::optional<Packet> packet =
             ReceivePending(interpreter.connection)) {
    if (packet->bytes.empty()) {
      if (interpreter.resting_in != "") resting_since_ = absl::Now();
      return false;
    }
    const Message answer = Message::Decode(packet->bytes);
    const std::string& op = answer.Get("op");
    if (op == "importing") {
      interpreter.resting_in.reset();
    } else if (op == "resting") {
      interpreter.resting_in = answer.Get("module");
      resting_since_ = absl::Now();
    } else if (op == "drained") {
      interpreter.is_drained = true;
    } else {
      NoteSwap(interpreter, answer);
    }
  }
  return true;
}

void Interpreters::NoteSwap(Interpreter& interpreter, const Message& answer) {
  interpreter.release = answer.Get("release");
  if (std::exchange(interpreter.swapping_to, "") != target_) return;
  if (answer.Get("op") == "unfit") {
    interpreter.fails_condition = true;
  } else if (IsBehind(interpreter)) {
    refusal_ = answer.Get("reason");
  } else {
    has_one_swapped_ = true;
  }
}

void Interpreters::EndTrialIfOver() {
  const auto has_tried = [this](const Interpreter& each) {
    return each.fails_condition || !IsBehind(each);
  };
  if (!condition_ || !refusal_.empty() ||
      !std::ranges::all_of(interpreters_, has_tried)) {
    return;
  }
  if (has_one_swapped_) {
    condition_.reset();
    pin_ = target_;
  } else {
    refusal_ = "no process has loaded enough to try the change in place";
  }
}

void Interpreters::SendOrders(Interpreter& interpreter) {
  if (!drain_order_.empty()) {
    if (std::exchange(interpreter.is_draining, true)) return;
    std::vector<int> descriptors;
    for (const File& file : stand_ins_) descriptors.push_back(file.fd());
    SendPacket(interpreter.connection, drain_order_, descriptors);
  } else if (IsBehind(interpreter) && interpreter.swapping_to.empty() &&
             refusal_.empty() && !(condition_ && interpreter.fails_condition)) {
    interpreter.swapping_to = target_;
    interpreter.asked_at = absl::Now();
    Message order = condition_.value_or(Message());
    SendPacket(interpreter.connection,
               order.Add("op", "swap").Add("pin", target_).Encode());
  }
}

bool Interpreters::IsBehind(const Interpreter& interpreter) const {
  return !target_.empty() && !target_.starts_with(interpreter.release);
}

std::optional<std::string> Interpreters::resting_in() const {
  const auto busy = std::ranges::find_if(
      interpreters_,
      [](const Interpreter& each) { return each.resting_in != ""; });
  return busy == interpreters_.end() ? "" : busy->resting_in;
}

void Interpreters::SwapTo(std::string pin, std::optional<Message> condition) {
  target_ = std::move(pin);
  condition_ = std::move(condition);
  if (!condition_) pin_ = target_;
  has_one_swapped_ = false;
  refusal_.clear();
  for (Interpreter& each : interpreters_) each.fails_condition = false;
  Step();
}

Interpreters::SwapState Interpreters::swap_state() const {
  if (std::ranges::any_of(interpreters_, &Interpreter::IsStuck)) {
    return SwapState::kStuck;
  }
  if (!refusal_.empty()) return SwapState::kRefused;
  const bool is_pending =
      std::ranges::any_of(interpreters_, [this](const Interpreter& each) {
        return IsBehind(each) || !each.swapping_to.empty();
      });
  return is_pending ? SwapState::kPending : SwapState::kDone;
}

bool Interpreters::Interpreter::IsStuck() const {
  return !swapping_to.empty() && absl::Now() - asked_at > kLongestSwap;
}

void Interpreters::Drain(Message order, std::vector<File> stand_ins) {
  drain_order_ = order.Add("op", "drain").Encode();
  stand_ins_ = std::move(stand_ins);
  Step();
}

bool Interpreters::are_drained() const {
  return std::ranges::all_of(interpreters_, [](const Interpreter& each) {
    return each.is_drained || each.IsStuck();
  });
}

}  // namespace modcast
