#include "client/fetch/predictor.h"

#include "base/text.h"
#include "proto/conversions.h"

namespace modcast {
namespace {

template <typename Response>
std::vector<std::string> LikelyNames(const absl::StatusOr<Response>& response) {
  if (!response.ok()) return {};
  return {response->likely_names().begin(), response->likely_names().end()};
}

}  // namespace

Predictor::Guess Predictor::Ask(const std::shared_ptr<Upstream>& upstream,
                                const std::string& program) {
  const auto mark = std::make_shared<const bool>();
  if (program.empty() ||
      asked_.Insert({upstream->server().access().Key(), program}, mark) !=
          mark) {
    return {};
  }
  v1::PredictRequest request;
  request.set_program(Printable(program));
  const auto names = std::make_shared<std::promise<std::vector<std::string>>>();
  Guess guess{names->get_future()};
  calls_.Start([upstream, request, names] {
    names->set_value(LikelyNames(upstream->server().Predict(request)));
  });
  return guess;
}

std::shared_ptr<Preload> Predictor::AskForPreload(
    const std::shared_ptr<Upstream>& upstream, const Ref& ref,
    const std::string& program, const Target& target) {
  std::error_code absent;
  if (has_asked_for_preload_.exchange(true) ||
      !fs::is_empty(layout_.views(), absent))
    return nullptr;
  v1::GetSourceRequest request;
  request.set_ref(ref.str());
  *request.mutable_interpreter() = ToProto(target.interpreter);
  request.mutable_guess()->set_program(Printable(program));
  request.mutable_guess()->set_magic(target.bytecode.magic);
  request.mutable_guess()->set_optimize(target.bytecode.optimize);
  auto preload = std::make_shared<Preload>();
  upstream->set_preload(preload);
  calls_.Start([upstream, request, wanted = std::weak_ptr(preload)] {
    Preload::Receive(upstream->server(), request, wanted);
  });
  return preload;
}

void Predictor::Fetch(Guess guess, Installer::Order order) {
  calls_.Start([this, guess = std::move(guess), order = std::move(order)] {
    Start(guess.names.get(), order);
  });
}

void Predictor::NoteImport(const std::string& program,
                           const std::string& module, Installer::Order order) {
  v1::FindSpecRequest request;
  request.set_ref(order.view->release_id().Hex());
  request.set_name(module);
  *request.mutable_interpreter() =
      ToProto(order.view->plan().target().interpreter);
  request.set_program(Printable(program));
  // It runs beside the fetch, which the manifest is enough to start, so it adds
  // no round trip.
  calls_.Start([this, request, order = std::move(order)] {
    Start(LikelyNames((*order.upstream)->server().FindSpec(request)), order);
  });
}

void Predictor::Start(absl::Span<const std::string> names,
                      Installer::Order order) {
  const ViewPlan& plan = order.view->plan();
  std::vector<size_t> likely;
  for (const std::string& name : names) {
    for (const size_t unit : plan.ForName(name)) likely.push_back(unit);
  }
  order.units = plan.Closure(likely);
  installer_.Start(std::move(order)).IgnoreError();
}

}  // namespace modcast
