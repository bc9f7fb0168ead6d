#include "client/agent/scope.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"

namespace modcast {
namespace {

// The server said that the ref names nothing, which a cache must not overrule.
bool IsDenialOfRef(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsInvalidArgument(status);
}

}  // namespace

ReleasePtr Manifests::Find(const Digest& id) {
  if (ReleasePtr release = decoded_.Find(id)) return release;
  const absl::StatusOr<ReleasePtr> release = ReadManifest(layout_, id);
  if (!release.ok()) return nullptr;
  return decoded_.Insert(id, *release, (*release)->manifest().size());
}

std::string Scope::Question::Subject() const {
  return signed_for ? absl::StrCat(ref.str(), ":", signed_for->str())
                    : ref.str();
}

Scope::Scope(Access access, const std::string& host, const CacheLayout& layout,
             Manifests& manifests)
    : records_(layout, access.Key()),
      manifests_(manifests),
      server_(std::move(access), {.host = host}) {
  if (const Trust& trust = server_.access().trust; !trust.empty()) {
    verifier_.emplace(VerifierOptions{trust, layout.seen_moves()});
  }
}

std::shared_ptr<Offer> Scope::offer() const {
  const absl::MutexLock lock(&mu_);
  return offer_.lock();
}

void Scope::set_offer(std::weak_ptr<Offer> offer) {
  const absl::MutexLock lock(&mu_);
  offer_ = std::move(offer);
}

absl::StatusOr<ReleasePtr> Scope::LastKnown(const Question& question) {
  const Ref& ref = question.ref;
  RETURN_IF_ERROR(records_.TokenRefusal());
  absl::StatusOr<Digest> id = records_.LastAnswer(question.Subject());
  if (absl::IsNotFound(id.status()) && !ref.channel() && !question.signed_for) {
    id = records_.FindGiven(ref.str());
  }
  if (IsRefusal(id.status())) return id.status();
  if (!id.ok()) return nullptr;
  // The release may have been refused under its id.
  const absl::Status by_id = records_.LastAnswer(id->Hex()).status();
  if (IsRefusal(by_id)) return by_id;
  return manifests_.Find(*id);
}

absl::Status Scope::Record(const std::string& ref, uint64_t ticket,
                           const absl::StatusOr<ReleasePtr>& answer) {
  const absl::MutexLock lock(&mu_);
  const auto is_newest = [&](const std::string& subject)
                             ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
                               uint64_t& recorded = recorded_[subject];
                               recorded = std::max(recorded, ticket);
                               return recorded == ticket;
                             };
  // Every answer also says whether the token is good.
  const bool token_refused = absl::IsUnauthenticated(answer.status());
  if (is_newest("")) {
    RETURN_IF_ERROR(token_refused ? records_.RecordRefusal(ref, answer.status())
                                  : records_.LiftTokenRefusal());
  }
  if (token_refused) return absl::OkStatus();
  if (answer.ok()) {
    return is_newest(ref) && is_newest((*answer)->id().Hex())
               ? records_.RecordAnswer(ref, **answer)
               : records_.RecordRelease(**answer);
  }
  if (!is_newest(ref)) return absl::OkStatus();
  if (!IsRefusal(answer.status())) return records_.Forget(ref);
  // Other refs may lead to the same release.
  if (const auto id = RefusedRelease(answer.status());
      id && is_newest(id->Hex())) {
    RETURN_IF_ERROR(records_.RecordRefusal(id->Hex(), answer.status()));
  }
  return records_.RecordRefusal(ref, answer.status());
}

absl::Status Scope::RecordHead(const std::string& ref, uint64_t ticket,
                               const Resolved& head) {
  if (!verifier_ || !head.move) return Record(ref, ticket, head.release);
  // Scopes that differ only in the host's name have the same records.
  static absl::Mutex heads_mu(absl::kConstInit);
  const absl::MutexLock heads_lock(&heads_mu);
  ASSIGN_OR_RETURN(const SeenMove floor, verifier_->Floor(head.move->channel));
  if (floor.generation > head.move->generation) {
    return absl::AbortedError("a newer move has been seen");
  }
  RETURN_IF_ERROR(Record(ref, ticket, head.release));

  // A later call's refusal stands, but not its older move.
  const absl::MutexLock lock(&mu_);
  const Digest& id = head.release->id();
  const absl::StatusOr<Digest> recorded = records_.LastAnswer(ref);
  if (!recorded.ok() || *recorded == id) return absl::OkStatus();
  const absl::Status by_id = records_.LastAnswer(id.Hex()).status();
  return IsRefusal(by_id) ? records_.RecordRefusal(ref, by_id)
                          : records_.RecordAnswer(ref, *head.release);
}

absl::StatusOr<Resolved> Scope::Ask(const Question& question,
                                    ResolveOptions options) {
  options.verifier = verifier_ ? &*verifier_ : nullptr;
  options.signed_for = question.signed_for;
  const uint64_t ticket = ++next_ticket_;
  const absl::Time deadline = absl::Now() + options.timeout;
  absl::StatusOr<Resolved> resolved =
      modcast::Resolve(server_, question.ref, options);
  if (resolved.ok()) {
    absl::Status kept =
        question.ref.follows_channel()
            ? RecordHead(question.Subject(), ticket, *resolved)
            : Record(question.Subject(), ticket, resolved->release);
    if (absl::IsAborted(kept)) {
      options.timeout = deadline - absl::Now();
      return Ask(question, std::move(options));
    }
    if (verifier_ && resolved->move) {
      // That also answers what the process's children will ask.
      ASSIGN_OR_RETURN(const Ref id, Ref::Parse(resolved->release->id().Hex()));
      kept.Update(Record(Question{id, resolved->move->channel}.Subject(),
                         ticket, resolved->release));
    }
    // The server has answered, so this must not pass for an outage.
    if (!kept.ok()) return absl::FailedPreconditionError(kept.message());
  } else if (IsRefusal(resolved.status()) || IsDenialOfRef(resolved.status())) {
    Record(question.Subject(), ticket, resolved.status()).IgnoreError();
  }
  return resolved;
}

absl::StatusOr<Choice> Scope::Resolve(const Ref& ref,
                                      const Settings& settings) {
  return Choose({ref}, settings);
}

absl::StatusOr<Choice> Scope::Choose(const Question& question,
                                     const Settings& settings) {
  const Ref& ref = question.ref;
  const absl::StatusOr<ReleasePtr> last = LastKnown(question);
  const ReleasePtr known = last.value_or(nullptr);

  std::string outage = "MODCAST_OFFLINE is set";
  if (!settings.offline) {
    const ResolveOptions patient{.host = settings.host, .known = known};
    ResolveOptions options = patient;
    if (known) options.timeout = kFreshnessTimeout;
    const absl::Time start = absl::Now();
    const absl::StatusOr<Resolved> resolved = Ask(question, options);
    if (resolved.ok()) {
      return Choice{resolved->release,
                    resolved->move ? resolved->move->generation : 0};
    }
    if (IsRefusal(resolved.status()) || IsDenialOfRef(resolved.status()) ||
        absl::IsFailedPrecondition(resolved.status())) {
      return resolved.status();
    }
    outage = std::string(resolved.status().message());
    // The link may only be slow. Then the next process should have the answer.
    if (known && absl::Now() - start > kFreshnessTimeout / 2 &&
        late_asks_.running() == 0) {
      late_asks_.Start(
          [this, question, patient] { Ask(question, patient).IgnoreError(); });
    }
  }

  RETURN_IF_ERROR(last.status());
  if (!known) {
    return absl::UnavailableError(
        absl::StrCat(outage, ", and '", ref.str(), "' is not in the cache"));
  }
  Choice choice{.release = known, .stale = ref.follows_channel()};
  if (choice.stale && !settings.offline) {
    choice.warning =
        absl::StrCat(outage, "; using ", known->id().ShortHex(),
                     ", the last known release of '", ref.str(), "'");
  }
  return choice;
}

absl::StatusOr<Choice> Scope::Inherit(const Digest& release,
                                      const Settings& settings) {
  ASSIGN_OR_RETURN(const Ref ref, Ref::Parse(release.Hex()));
  const Question question{
      ref, verifier_ ? settings.channel.channel() : std::nullopt};
  if (ReleasePtr known = LastKnown(question).value_or(nullptr)) {
    return Choice{.release = std::move(known)};
  }
  return Choose(question, settings);
}

absl::Status Scope::NoteFailure(const Digest& release, absl::Status status) {
  if (verifier_ && absl::IsDataLoss(status)) {
    status = absl::PermissionDeniedError(
        absl::StrCat("the server's files are not those that were signed: ",
                     status.message()));
  }
  if (IsRefusal(status)) {
    Record(release.Hex(), ++next_ticket_, status).IgnoreError();
  }
  return status;
}

}  // namespace modcast
