#include "client/agent/scope.h"

#include <utility>

#include "client/remote/resolve.h"

namespace modcast {
namespace {

bool IsRefusal(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

// The server said that the ref names nothing, which a cache must not overrule.
bool IsDenialOfRef(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsInvalidArgument(status);
}

// A channel's answer depends on who asks, because of canaries.
std::string Question(const Ref& ref, const Settings& settings) {
  return ref.channel() ? absl::StrCat(ref.str(), " ", settings.host)
                       : ref.str();
}

}  // namespace

ReleasePtr Manifests::Find(const Digest& id) {
  if (ReleasePtr release = decoded_.Find(id)) return release;
  const absl::StatusOr<ReleasePtr> release = ReadManifest(layout_, id);
  if (!release.ok()) return nullptr;
  return decoded_.Insert(id, *release, (*release)->manifest().size());
}

absl::StatusOr<ReleasePtr> Scope::LastKnown(const Ref& ref,
                                            const std::string& question) {
  RETURN_IF_ERROR(records_.TokenRefusal());
  absl::StatusOr<Digest> id = records_.LastAnswer(question);
  if (absl::IsNotFound(id.status()) && !ref.channel()) {
    id = records_.FindGiven(ref.str());
  }
  if (IsRefusal(id.status())) return id.status();
  if (!id.ok()) return nullptr;
  // The release may have been refused under its id.
  const absl::Status by_id = records_.LastAnswer(id->Hex()).status();
  if (IsRefusal(by_id)) return by_id;
  return manifests_.Find(*id);
}

absl::Status Scope::Record(const std::string& question, uint64_t ticket,
                           const absl::StatusOr<ReleasePtr>& answer) {
  const absl::MutexLock lock(&mu_);
  uint64_t& recorded = recorded_[question];
  if (ticket < recorded) {
    return answer.ok() ? records_.RecordRelease(**answer) : absl::OkStatus();
  }
  recorded = ticket;
  if (answer.ok()) return records_.RecordAnswer(question, **answer);
  return IsRefusal(answer.status())
             ? records_.RecordRefusal(question, answer.status())
             : records_.Forget(question);
}

absl::StatusOr<Choice> Scope::Resolve(const Ref& ref,
                                      const Settings& settings) {
  const std::string question = Question(ref, settings);
  const absl::StatusOr<ReleasePtr> last = LastKnown(ref, question);
  const ReleasePtr known = last.value_or(nullptr);

  std::string outage = "MODCAST_OFFLINE is set";
  if (!settings.offline) {
    const uint64_t ticket = ++next_ticket_;
    const absl::StatusOr<Resolved> resolved = modcast::Resolve(
        server_, ref,
        {.host = settings.host,
         .known = known,
         .timeout = known ? kFreshnessTimeout : Server::kLookupTimeout});
    if (resolved.ok()) {
      RETURN_IF_ERROR(Record(question, ticket, resolved->release));
      return Choice{.release = resolved->release};
    }
    if (IsRefusal(resolved.status()) || IsDenialOfRef(resolved.status())) {
      Record(question, ticket, resolved.status()).IgnoreError();
      return resolved.status();
    }
    outage = std::string(resolved.status().message());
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
  if (ReleasePtr known = LastKnown(ref, ref.str()).value_or(nullptr)) {
    return Choice{.release = std::move(known)};
  }
  return Resolve(ref, settings);
}

void Scope::NoteFailure(const Digest& release, const absl::Status& status) {
  if (IsRefusal(status)) {
    Record(release.Hex(), ++next_ticket_, status).IgnoreError();
  }
}

}  // namespace modcast
