#include "client/choose/release_chooser.h"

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

std::string ReleaseChooser::Question::Subject() const {
  return signed_for ? absl::StrCat(ref.str(), ":", signed_for->str())
                    : ref.str();
}

ReleaseChooser::ReleaseChooser(AskServer ask, const Access& access,
                               const CacheLayout& layout, Manifests& manifests)
    : saved_(layout, access.Key()),
      manifests_(manifests),
      ask_(std::move(ask)) {
  if (access.trust.empty()) return;
  verifier_.emplace(VerifierOptions{access.trust, layout.seen_moves()});
}

absl::StatusOr<ReleasePtr> ReleaseChooser::LastKnown(const Question& question) {
  const Ref& ref = question.ref;
  RETURN_IF_ERROR(saved_.TokenRefusal());
  absl::StatusOr<Digest> id = saved_.LastAnswer(question.Subject());
  if (absl::IsNotFound(id.status()) && !ref.channel() && !question.signed_for) {
    id = saved_.FindGiven(ref.str());
  }
  if (IsRefusal(id.status())) return id.status();
  if (!id.ok()) return nullptr;
  // The release may have been refused under its id.
  const absl::Status by_id = saved_.LastAnswer(id->Hex()).status();
  if (IsRefusal(by_id)) return by_id;
  return manifests_.Find(*id);
}

absl::Status ReleaseChooser::Record(const std::string& ref, uint64_t call,
                                    const absl::StatusOr<ReleasePtr>& answer) {
  const absl::MutexLock lock(&mu_);
  const auto is_newest = [&](const std::string& subject)
                             ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
                               uint64_t& recorded = recorded_[subject];
                               recorded = std::max(recorded, call);
                               return recorded == call;
                             };
  // Every answer also says whether the token is good.
  const bool token_refused = absl::IsUnauthenticated(answer.status());
  if (is_newest("")) {
    RETURN_IF_ERROR(token_refused ? saved_.RecordRefusal(ref, answer.status())
                                  : saved_.LiftTokenRefusal());
  }
  if (token_refused) return absl::OkStatus();
  if (answer.ok()) {
    return is_newest(ref) && is_newest((*answer)->id().Hex())
               ? saved_.RecordAnswer(ref, **answer)
               : saved_.RecordRelease(**answer);
  }
  if (!is_newest(ref)) return absl::OkStatus();
  if (!IsRefusal(answer.status())) return saved_.Forget(ref);
  // Other refs may lead to the same release.
  if (const auto id = YankedRelease(answer.status());
      id && is_newest(id->Hex())) {
    RETURN_IF_ERROR(saved_.RecordRefusal(id->Hex(), answer.status()));
  }
  return saved_.RecordRefusal(ref, answer.status());
}

absl::Status ReleaseChooser::RecordHead(const std::string& ref, uint64_t call,
                                        const Resolved& head) {
  if (!verifier_ || !head.move) return Record(ref, call, head.release);
  // Upstreams that differ only in the host's name have the same records.
  static absl::Mutex heads_mu(absl::kConstInit);
  const absl::MutexLock heads_lock(&heads_mu);
  ASSIGN_OR_RETURN(const SeenMove floor, verifier_->Floor(head.move->channel));
  if (floor.generation > head.move->generation) {
    return absl::AbortedError("a newer move has been seen");
  }
  RETURN_IF_ERROR(Record(ref, call, head.release));

  // A later call's refusal stands, but not its older move.
  const absl::MutexLock lock(&mu_);
  const Digest& id = head.release->id();
  const absl::StatusOr<Digest> recorded = saved_.LastAnswer(ref);
  if (!recorded.ok() || *recorded == id) return absl::OkStatus();
  const absl::Status by_id = saved_.LastAnswer(id.Hex()).status();
  return IsRefusal(by_id) ? saved_.RecordRefusal(ref, by_id)
                          : saved_.RecordAnswer(ref, *head.release);
}

absl::StatusOr<Resolved> ReleaseChooser::Ask(const Question& question,
                                             ResolveOptions options) {
  options.verifier = verifier_ ? &*verifier_ : nullptr;
  options.signed_for = question.signed_for;
  const uint64_t call = ++calls_made_;
  const absl::Time deadline = absl::Now() + options.timeout;
  absl::StatusOr<Resolved> resolved = ask_(question.ref, options);
  if (resolved.ok()) {
    absl::Status kept =
        question.ref.follows_channel()
            ? RecordHead(question.Subject(), call, *resolved)
            : Record(question.Subject(), call, resolved->release);
    if (absl::IsAborted(kept)) {
      options.timeout = deadline - absl::Now();
      return Ask(question, std::move(options));
    }
    if (resolved->store) kept.Update(saved_.RecordStore(*resolved->store));
    if (verifier_ && resolved->move) {
      // That also answers what the process's children will ask.
      const Ref id(resolved->release->id());
      kept.Update(Record(Question{id, resolved->move->channel}.Subject(), call,
                         resolved->release));
    }
    // The server has answered, so this must not pass for an outage.
    if (!kept.ok()) return FailedPrecondition(kept.message());
  } else if (IsRefusal(resolved.status()) || IsDenialOfRef(resolved.status())) {
    Record(question.Subject(), call, resolved.status()).IgnoreError();
  }
  return resolved;
}

absl::StatusOr<Choice> ReleaseChooser::Resolve(const Ref& ref,
                                               const Settings& settings) {
  return Choose({ref}, settings);
}

absl::StatusOr<Choice> ReleaseChooser::Choose(const Question& question,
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
    return Unavailable(outage, ", and '", ref.str(), "' is not in the cache");
  }
  Choice choice{
      .release = known, .stale = ref.follows_channel(), .outage = outage};
  if (choice.stale && !settings.offline) {
    choice.warning =
        absl::StrCat(outage, "; using ", known->id().ShortHex(),
                     ", the last known release of '", ref.str(), "'");
  }
  return choice;
}

absl::StatusOr<Choice> ReleaseChooser::Inherit(const Digest& release,
                                               const Settings& settings) {
  const Ref ref(release);
  const Question question{
      ref, verifier_ ? settings.channel.channel() : std::nullopt};
  if (ReleasePtr known = LastKnown(question).value_or(nullptr)) {
    return Choice{.release = std::move(known)};
  }
  return Choose(question, settings);
}

absl::Status ReleaseChooser::NoteFailure(const Digest& release,
                                         absl::Status status) {
  if (verifier_ && absl::IsDataLoss(status)) {
    status =
        PermissionDenied("the server's files are not those that were signed: ",
                         status.message());
  }
  if (IsRefusal(status)) {
    Record(release.Hex(), ++calls_made_, status).IgnoreError();
  }
  return status;
}

}  // namespace modcast
