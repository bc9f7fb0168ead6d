#include "client/cli/context.h"

#include <utility>

#include "base/text.h"
#include "client/cache/cache_layout.h"
#include "client/settings/cache_directory.h"
#include "client/settings/key_files.h"

namespace modcast {
namespace {

absl::StatusOr<fs::path> SeenDirectory(const Context& context) {
  ASSIGN_OR_RETURN(const fs::path cache,
                   ChooseCacheDirectory(context.settings, context.environment));
  return CacheLayout(cache).seen_moves();
}

// A signer goes by the trust of the settings, or else by its own key.
absl::StatusOr<VerifierOptions> SignersView(const Context& context,
                                            const PublicKey& own) {
  VerifierOptions options{
      .trust = {{own, ""}},
      .advice =
          "to build on it, check it and pass --vouch ID, or --trust a file "
          "with its key; to replace a channel's head, publish or promote with "
          "--take-over",
      .lost_up_to = context.arguments.after};
  if (const fs::path& file = context.settings.trust_file; !file.empty()) {
    ASSIGN_OR_RETURN(options.trust, ReadTrustFile(file));
    if (!options.trust.contains(own)) {
      return absl::FailedPreconditionError(
          absl::StrCat("key ", own.ShortHex(), " is not in ", file.string(),
                       ", so hosts with that file would refuse the move; add "
                       "it there first"));
    }
  }
  ASSIGN_OR_RETURN(options.seen_directory, SeenDirectory(context));
  for (const std::string& id : context.arguments.vouch) {
    ASSIGN_OR_RETURN(options.vouched.emplace_back(),
                     Annotate(Digest::FromHex(Trim(id)),
                              "--vouch takes a release's whole id"));
  }
  return options;
}

}  // namespace

absl::StatusOr<Context> Context::Create(Arguments arguments) {
  ASSIGN_OR_RETURN(LocalContext local,
                   LocalContext::Create(arguments.settings));
  return Context{std::move(local), std::move(arguments)};
}

absl::StatusOr<std::unique_ptr<Server>> Context::OpenServer(
    bool inspecting) const {
  if (settings.offline) {
    return absl::FailedPreconditionError(
        "this command needs the server, but MODCAST_OFFLINE is set");
  }
  ASSIGN_OR_RETURN(Access access, settings.LoadAccess());
  return std::make_unique<Server>(
      std::move(access),
      CallerOptions{.host = settings.host, .inspecting = inspecting});
}

absl::StatusOr<Ref> Context::RefOrChannel(const std::string& text) const {
  return text.empty() ? settings.channel : Ref::Parse(text);
}

absl::StatusOr<Resolved> Context::ResolveRef(Server& server,
                                             const std::string& text) const {
  ASSIGN_OR_RETURN(const Ref ref, RefOrChannel(text));
  return Resolve(server, ref, {.host = settings.host});
}

absl::StatusOr<Resolved> Context::ResolveTrusted(
    Server& server, const std::string& text) const {
  const Trust& trust = server.access().trust;
  if (trust.empty()) return ResolveRef(server, text);
  ASSIGN_OR_RETURN(const Ref ref, RefOrChannel(text));
  ASSIGN_OR_RETURN(const fs::path seen, SeenDirectory(*this));
  Verifier verifier({trust, seen});
  return Resolve(server, ref, {.host = settings.host, .verifier = &verifier});
}

absl::StatusOr<MoveOptions> Context::MoveOptionsFor(
    const std::string& channel, v1::Move::Action action) const {
  ASSIGN_OR_RETURN(const ChannelName name, ChannelName::Parse(channel));
  MoveOptions options{
      .channel = name,
      .action = action,
      .message = arguments.message,
      .after = arguments.after,
      .take_over = arguments.take_over,
      .allow_unsigned = arguments.allow_unsigned || arguments.dry_run};
  if (!arguments.sign.empty()) {
    ASSIGN_OR_RETURN(const SecretKey key, ReadSecretKey(arguments.sign));
    ASSIGN_OR_RETURN(VerifierOptions view,
                     SignersView(*this, key.public_key()));
    options.key = key;
    options.verifier = std::make_shared<Verifier>(std::move(view));
  }
  if (!arguments.if_at.empty()) {
    ASSIGN_OR_RETURN(options.if_at, Ref::Parse(arguments.if_at));
  }
  return options;
}

}  // namespace modcast
