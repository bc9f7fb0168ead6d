#include "client/cli/command.h"
#include "client/settings/key_files.h"

namespace modcast {
namespace {

struct KeygenOptions {
  void Declare(Flags& flags) {
    flags
        .Word("FILE", file, "For the secret key; FILE.pub gets the public one")
        ->required();
  }

  std::string file;
};

absl::Status KeygenCommand(const Context& context,
                           const KeygenOptions& options) {
  const std::string& secret_file = options.file;
  const std::string public_file = secret_file + ".pub";
  ASSIGN_OR_RETURN(const SecretKey key, SecretKey::Generate());
  RETURN_IF_ERROR(WriteKeyFiles(key, secret_file, public_file));
  report::KeyPair report;
  report.set_key(key.public_key().Hex());
  report.set_secret_file(secret_file);
  report.set_public_file(public_file);
  return context.SayReport(
      report, absl::StrCat("Made key ", key.public_key().ShortHex(), ". Keep ",
                           secret_file, " secret, for --sign; give hosts ",
                           public_file, " as MODCAST_TRUST"));
}

const Command kKeygen("keygen", Task::kShip, "Make a key to sign moves with",
                      "modcast keygen release.key", KeygenCommand);

}  // namespace
}  // namespace modcast
