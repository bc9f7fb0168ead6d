#include "client/cli/move_flags.h"

#include "base/text.h"
#include "base/times.h"
#include "client/settings/key_files.h"

namespace modcast {
namespace {

// A signer goes by the trust of the settings, or else by its own key.
absl::StatusOr<VerifierOptions> SignersView(const Context& context,
                                            const MoveFlags& flags,
                                            const PublicKey& own) {
  VerifierOptions options{
      .trust = {{own, ""}},
      .advice =
          "to build on it, check it and pass --vouch ID, or --trust a file "
          "with its key; to replace a channel's head, publish or promote with "
          "--take-over",
      .lost_up_to = flags.after};
  if (const fs::path& file = context.settings.trust_file; !file.empty()) {
    ASSIGN_OR_RETURN(options.trust, ReadTrustFile(file));
    if (!options.trust.contains(own)) {
      return absl::FailedPreconditionError(
          absl::StrCat("key ", own.ShortHex(), " is not in ", file.string(),
                       ", so hosts with that file would refuse the move; add "
                       "it there first"));
    }
  }
  ASSIGN_OR_RETURN(options.seen_directory, context.SeenDirectory());
  if (!flags.vouch.empty()) {
    ASSIGN_OR_RETURN(options.vouched.emplace_back(),
                     Annotate(Digest::FromHex(Trim(flags.vouch)),
                              "--vouch takes a release's whole id"));
  }
  return options;
}

}  // namespace

void MoveFlags::Declare(Flags& flags) {
  flags.app()
      .add_option("-m,--message", message, "Why, for the log")
      ->type_name("TEXT");
  flags.Word("--if-at REF", if_at, "Move only if the channel is at this ref");
  flags.Count("--after N", after, "After a restore: number the move past this",
              kMaxSkipTarget - 1);
  flags.Word("--sign KEY", sign, "Sign the move with the key in this file");
  // It does not repeat: given two, a server could choose between them.
  flags
      .Word("--vouch ID", vouch,
            "Build on this release, though no trusted key signed it.\n"
            "Give only an id that 'publish --take-over' printed")
      ->needs("--sign");
  flags
      .Switch("--unsigned", allow_unsigned,
              "Move a signed channel without signing")
      ->excludes("--sign");
}

CLI::Option* MoveFlags::DeclareTakeOver(Flags& flags) {
  return flags.Switch("--take-over", take_over,
                      "Replace the head, and trust nothing in it");
}

void MoveFlags::DeclareWait(Flags& flags) {
  flags.Switch(
      "--wait", wait,
      "Return when the hosts with processes on the channel have the release");
  const auto take = [this](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(timeout, ParseLengthOfTime(text));
    return absl::OkStatus();
  };
  flags
      .Parsed("--timeout TIME", take,
              "Then name the hosts that do not (default: 1m)")
      ->needs("--wait");
}

absl::StatusOr<MoveOptions> MoveFlags::For(const Context& context,
                                           const std::string& channel,
                                           v1::Move::Action action) const {
  ASSIGN_OR_RETURN(const ChannelName name, ChannelName::Parse(channel));
  MoveOptions options{.channel = name,
                      .action = action,
                      .message = message,
                      .after = after,
                      .take_over = take_over,
                      .allow_unsigned = allow_unsigned};
  if (!sign.empty()) {
    ASSIGN_OR_RETURN(const SecretKey key, ReadSecretKey(sign));
    ASSIGN_OR_RETURN(VerifierOptions view,
                     SignersView(context, *this, key.public_key()));
    options.key = key;
    options.verifier = std::make_shared<Verifier>(std::move(view));
  }
  if (!if_at.empty()) {
    ASSIGN_OR_RETURN(options.if_at, Ref::Parse(if_at));
  }
  return options;
}

}  // namespace modcast
