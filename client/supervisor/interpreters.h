#ifndef MODCAST_CLIENT_SUPERVISOR_INTERPRETERS_H_
#define MODCAST_CLIENT_SUPERVISOR_INTERPRETERS_H_

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/file.h"
#include "client/protocol/message.h"

namespace modcast {

// Longer than a swap waits for holds.
inline constexpr absl::Duration kLongestSwap = absl::Seconds(15);

// The Python processes of one start of the command. Each keeps a connection on
// which it takes orders (docs/reference/host-formats.md), and answers each in
// turn. Those that join later get the orders that still stand.
class Interpreters {
 public:
  enum class SwapState : uint8_t { kDone, kPending, kRefused, kStuck };

  explicit Interpreters(std::string pin) : pin_(std::move(pin)) {}

  void Join(File connection, const Message& greeting);
  // Reads their answers, and sends what is due.
  void Step();
  void AddDescriptors(std::vector<int>& descriptors) const;

  // As in Signs.
  std::optional<std::string> resting_in() const;
  absl::Time resting_since() const { return resting_since_; }

  // The release that a new one is to start on, as children inherit it.
  const std::string& pin() const { return pin_; }
  // Has all swap to a release. With a `condition`, only those that meet it do
  // at first, and the others follow if that works. A server's parent has loaded
  // none of the application, so it would take any release, and fork workers on
  // it.
  void SwapTo(std::string pin, std::optional<Message> condition);
  SwapState swap_state() const;
  // Why one refused.
  const std::string& refusal() const { return refusal_; }

  // Has all stop accepting, and wait for their connections. `order` says how.
  void Drain(Message order, std::vector<File> stand_ins);
  bool are_drained() const;

 private:
  struct Interpreter {
    bool IsStuck() const;

    File connection;
    std::string release;
    std::optional<std::string> resting_in;
    std::string swapping_to;  // Empty unless an answer is awaited.
    absl::Time asked_at;
    bool fails_condition = false;
    bool is_draining = false;
    bool is_drained = false;
  };

  // False once it has gone.
  bool Read(Interpreter& interpreter);
  void NoteSwap(Interpreter& interpreter, const Message& answer);
  void EndTrialIfOver();
  void SendOrders(Interpreter& interpreter);
  bool IsBehind(const Interpreter& interpreter) const;

  std::list<Interpreter> interpreters_;
  absl::Time resting_since_ = absl::Now();
  std::string pin_;
  std::string target_;                // Empty until there has been a swap.
  std::optional<Message> condition_;  // Set while the target is on trial.
  bool has_one_swapped_ = false;
  std::string refusal_;
  std::string drain_order_;
  std::vector<File> stand_ins_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_INTERPRETERS_H_
