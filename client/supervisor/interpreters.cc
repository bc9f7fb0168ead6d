#include "client/supervisor/interpreters.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "client/supervisor/packets.h"

namespace modcast {

void Interpreters::Join(File connection, const Message& greeting) {
  interpreters_.push_back({.connection = std::move(connection),
                           .release = greeting.Get("release"),
                           .is_starting = greeting.Has("starting")});
}

void Interpreters::Step() {
  interpreters_.remove_if([this](Interpreter& each) { return !Read(each); });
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
    const bool has_gone = packet->bytes.empty();
    const Message answer = Message::Decode(packet->bytes);
    const std::string& op = answer.Get("op");
    if ((has_gone || op == "settled") &&
        std::exchange(interpreter.is_starting, false)) {
      last_settled_ = absl::Now();
    }
    if (has_gone) return false;
    interpreter.is_drained |= op == "drained";
    if (op != "swapped") continue;
    interpreter.release = answer.Get("release");
    if (std::exchange(interpreter.swapping_to, "") == pin_ &&
        IsBehind(interpreter)) {
      refusal_ = answer.Get("reason");
    }
  }
  return true;
}

void Interpreters::SendOrders(Interpreter& interpreter) {
  if (!drain_order_.empty()) {
    if (std::exchange(interpreter.is_draining, true)) return;
    std::vector<int> descriptors;
    for (const File& file : stand_ins_) descriptors.push_back(file.fd());
    SendPacket(interpreter.connection, drain_order_, descriptors);
  } else if (IsBehind(interpreter) && interpreter.swapping_to.empty() &&
             refusal_.empty()) {
    interpreter.swapping_to = pin_;
    SendPacket(interpreter.connection,
               Message().Add("op", "swap").Add("pin", pin_).Encode());
  }
}

bool Interpreters::IsBehind(const Interpreter& interpreter) const {
  return !pin_.empty() && !pin_.starts_with(interpreter.release);
}

absl::Time Interpreters::settled_since() const {
  return std::ranges::any_of(interpreters_, &Interpreter::is_starting)
             ? absl::InfiniteFuture()
             : last_settled_;
}

void Interpreters::SwapTo(std::string pin) {
  pin_ = std::move(pin);
  refusal_.clear();
  Step();
}

Interpreters::SwapState Interpreters::swap_state() const {
  if (!refusal_.empty()) return SwapState::kRefused;
  const bool is_pending =
      std::ranges::any_of(interpreters_, [this](const Interpreter& each) {
        return IsBehind(each) || !each.swapping_to.empty();
      });
  return is_pending ? SwapState::kPending : SwapState::kDone;
}

void Interpreters::Drain(Message order, std::vector<File> stand_ins) {
  drain_order_ = order.Add("op", "drain").Encode();
  stand_ins_ = std::move(stand_ins);
  Step();
}

bool Interpreters::are_drained() const {
  return std::ranges::all_of(interpreters_, &Interpreter::is_drained);
}

}  // namespace modcast
