#ifndef MODCAST_CLIENT_SUPERVISOR_INTERPRETERS_H_
#define MODCAST_CLIENT_SUPERVISOR_INTERPRETERS_H_

#include <list>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "absl/types/span.h"
#include "base/file.h"
#include "client/launch/message.h"

namespace modcast {

// The Python processes of one start of the command. Each keeps a connection on
// which it takes orders (docs/formats.md), and answers each in turn. Those that
// join later get the orders that still stand.
class Interpreters {
 public:
  enum class SwapState : uint8_t { kDone, kPending, kRefused };

  void Join(File connection, const Message& greeting);
  // Reads their answers, and sends what is due.
  void Step();
  void AddDescriptors(std::vector<int>& descriptors) const;

  // Since when none has been starting; the infinite future while one is.
  absl::Time settled_since() const;
  // Whether one may be changed in place.
  bool has_declared() const { return has_declared_; }
  void NoteDeclared() { has_declared_ = true; }

  // Has all swap to a release, which is given as children inherit it.
  void SwapTo(std::string pin);
  SwapState swap_state() const;
  // Why one refused.
  const std::string& refusal() const { return refusal_; }

  // Has all stop accepting, and wait for their connections. `order` says how.
  void Drain(Message order, std::vector<File> stand_ins);
  bool are_drained() const;

 private:
  struct Interpreter {
    File connection;
    std::string release;
    bool is_starting = false;
    std::string swapping_to;  // Empty unless an answer is awaited.
    bool is_draining = false;
    bool is_drained = false;
  };

  // False once it has gone.
  bool Read(Interpreter& interpreter);
  void SendOrders(Interpreter& interpreter);
  bool IsBehind(const Interpreter& interpreter) const;

  std::list<Interpreter> interpreters_;
  absl::Time last_settled_ = absl::Now();
  bool has_declared_ = false;
  std::string pin_;  // Empty until there has been a swap.
  std::string refusal_;
  std::string drain_order_;
  std::vector<File> stand_ins_;
};

}  // namespace modcast

#endif  // MODCAST_CLIENT_SUPERVISOR_INTERPRETERS_H_
