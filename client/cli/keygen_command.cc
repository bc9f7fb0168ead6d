#include <string>

#include "client/cli/commands.h"
#include "client/cli/context.h"
#include "client/cli/output.h"
#include "client/cli/reports.pb.h"
#include "client/settings/key_files.h"

namespace modcast {

absl::Status KeygenCommand(const Context& context) {
  const std::string& secret_file = context.arguments.name;
  const std::string public_file = secret_file + ".pub";
  ASSIGN_OR_RETURN(const SecretKey key, SecretKey::Generate());
  RETURN_IF_ERROR(WriteKeyFiles(key, secret_file, public_file));
  report::KeyPair report;
  report.set_key(key.public_key().Hex());
  report.set_secret_file(secret_file);
  report.set_public_file(public_file);
  context.arguments.json
      ? PrintJson(report)
      : Say(absl::StrCat("Made key ", key.public_key().ShortHex(), ". Keep ",
                         secret_file, " secret, for --sign; give hosts ",
                         public_file, " as MODCAST_TRUST"));
  return absl::OkStatus();
}

}  // namespace modcast
