#include "server/store/store.h"

#include <utility>

#include "server/store/schema.h"

namespace modcast {

absl::StatusOr<std::unique_ptr<Store>> Store::Open(
    std::unique_ptr<sql::Database> database) {
  RETURN_IF_ERROR(Migrate(*database, Migrations()));
  return std::unique_ptr<Store>(new Store(std::move(database)));
}

absl::StatusOr<Digest> Store::ResolveOne(absl::string_view ref) {
  ASSIGN_OR_RETURN(const Ref parsed, Ref::Parse(ref));
  ASSIGN_OR_RETURN(const Resolution found, Resolve(parsed, /*host=*/""));
  if (!found.move || !found.move->move.state.canary) return found.release->id();
  const ChannelState::Canary& canary = *found.move->move.state.canary;
  return Invalid(parsed.str(), " is ", found.release->id().ShortHex(),
                 ", with ", canary.percent, "% of hosts on ",
                 canary.release.ShortHex(), "; name one of the two");
}

absl::StatusOr<ReleasePtr> Store::ResolveWithFiles(absl::string_view ref) {
  ASSIGN_OR_RETURN(const Ref parsed, Ref::Parse(ref));
  ASSIGN_OR_RETURN(const Resolution found, Resolve(parsed, /*host=*/""));
  RETURN_IF_ERROR(releases_.CheckNotCollected(found.release->id()));
  return found.release;
}

absl::StatusOr<Resolution> Store::Resolve(const Ref& ref,
                                          absl::string_view host,
                                          AskedAt asked) {
  Resolution resolution;
  Digest id;
  if (const auto& channel = ref.channel()) {
    const auto read = [&] {
      return channels_.Find(*channel, ref.generation());
    };
    ASSIGN_OR_RETURN(MoveRecord record,
                     moves_by_ref_.Get(ref.str(), asked, read));
    id = record.move.ReleaseFor(host);
    resolution.move = std::move(record);
  } else {
    ASSIGN_OR_RETURN(id, releases_.FindByPrefix(ref.str()));
  }
  ASSIGN_OR_RETURN(resolution.release, releases_.Get(id));
  return resolution;
}

}  // namespace modcast
