#include "client/settings/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/times.h"
#include "client/settings/config_file.h"
#include "client/settings/key_files.h"
#include "release/encoding.h"
#include "release/limits.h"
#include "release/secrets.h"

namespace modcast {
namespace {

absl::StatusOr<bool> ParseSwitch(absl::string_view text) {
  const std::string word = absl::AsciiStrToLower(text);
  bool value = word == "on";
  if (value || word == "off" || absl::SimpleAtob(word, &value)) return value;
  return Invalid("'", text, "' is neither 1 nor 0");
}

absl::StatusOr<FetchMode> ParseFetchMode(absl::string_view text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "auto") return FetchMode::kAuto;
  if (word == "used") return FetchMode::kUsed;
  if (word == "all") return FetchMode::kAll;
  return Invalid("'", text, "' is not one of auto, used and all");
}

absl::StatusOr<std::vector<ServerAddress>> ParseServers(
    absl::string_view list) {
  std::vector<ServerAddress> servers;
  if (absl::StrContains(list, '@')) {
    return Invalid("an address has no user or password; write HOST:PORT");
  }
  const std::string lowered = absl::AsciiStrToLower(list);
  for (absl::string_view text :
       absl::StrSplit(lowered, ',', absl::SkipWhitespace())) {
    text = Trim(text);
    const bool https = absl::ConsumePrefix(&text, "https://");
    const bool http = absl::ConsumePrefix(&text, "http://");
    ASSIGN_OR_RETURN(
        const HostPort address,
        HostPort::Parse(absl::StripSuffix(text, "/"), kDefaultPort));
    servers.push_back({address, https || (!http && !address.IsLoopback())});
  }
  if (servers.empty()) return Invalid("no address is given");
  return servers;
}

absl::StatusOr<std::vector<std::string>> ParseModuleGlobs(
    absl::string_view list) {
  const auto is_allowed = [](unsigned char c) {
    return c >= 0x80 || absl::ascii_isalnum(c) || absl::StrContains("_.*?", c);
  };
  std::vector<std::string> globs;
  for (absl::string_view glob :
       absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    glob = Trim(glob);
    // A shell turns a bare * into the names of files.
    if (!std::ranges::all_of(glob, is_allowed) || absl::EndsWith(glob, ".py") ||
        absl::StrContains(absl::StrCat(".", glob, "."), "..")) {
      return Invalid("'", Printable(glob),
                     "' does not name modules; write shop.rules, or '*' in "
                     "quotes for all");
    }
    globs.emplace_back(glob);
  }
  return globs;
}

template <auto member, auto parse>
absl::Status Set(absl::string_view text, Settings& settings) {
  ASSIGN_OR_RETURN(settings.*member, parse(text));
  return absl::OkStatus();
}

struct Key {
  absl::string_view name;
  // Null for a setting that can be any text.
  absl::Status (*set)(absl::string_view, Settings&) = nullptr;
};

constexpr auto kKeys = std::to_array<Key>({
    {"server", Set<&Settings::servers, ParseServers>},
    {"token"},
    {"token_file"},
    {"ca_file"},
    {"trust"},
    {"channel", Set<&Settings::channel, Ref::Parse>},
    {"cache_dir"},
    {"state_dir"},
    {"fetch", Set<&Settings::fetch, ParseFetchMode>},
    {"offline", Set<&Settings::offline, ParseSwitch>},
    {"host"},
    {"auto", Set<&Settings::automatic, ParseSwitch>},
    {"inherit", Set<&Settings::inherit, ParseSwitch>},
    {"trace", Set<&Settings::trace, ParseSwitch>},
    {"python"},
    {"agent_idle", Set<&Settings::agent_idle, ParseLengthOfTime>},
    {"cache_size", Set<&Settings::cache_size, ParseSize>},
    {"spool_size", Set<&Settings::spool_size, ParseSize>},
    {"flush_at_exit", Set<&Settings::flush_at_exit, ParseSwitch>},
    {"patch", Set<&Settings::patch, ParseModuleGlobs>},
    {"reload", Set<&Settings::reload, ParseModuleGlobs>},
});

std::string VariableFor(absl::string_view key) {
  return "MODCAST_" + absl::AsciiStrToUpper(key);
}

// A setting's text, and where it came from.
struct Value {
  std::string text;
  std::string origin;
  fs::path directory;  // What a relative path starts from.
  size_t layer = 0;    // 0 for the environment; the files follow.
};

// The environment and the config files, merged.
class Sources {
 public:
  static absl::StatusOr<Sources> Load(const Environment& environment,
                                      const fs::path& directory) {
    Sources sources;
    sources.home_ = Lookup(environment, "HOME");
    for (const auto& [key, set] : kKeys) {
      const std::string name = VariableFor(key);
      if (!environment.contains(name)) continue;
      sources.Add(std::string(key),
                  {Lookup(environment, name), name, directory});
    }
    if (auto user = XdgDirectory(environment, "XDG_CONFIG_HOME", ".config")) {
      RETURN_IF_ERROR(sources.AddFile(*user / "modcast/config.toml", 1));
    }
    RETURN_IF_ERROR(sources.AddFile("/etc/modcast/config.toml", 2));
    return sources;
  }

  const Value* Find(const std::string& key) const {
    const auto it = values_.find(key);
    return it == values_.end() ? nullptr : &it->second;
  }

  std::string Text(const std::string& key, const std::string& fallback) const {
    const Value* value = Find(key);
    return value ? value->text : fallback;
  }

  fs::path Path(const std::string& key) const {
    const Value* value = Find(key);
    if (value == nullptr) return {};
    if (value->text.starts_with("~/")) return home_ / value->text.substr(2);
    return (value->directory / value->text).lexically_normal();
  }

 private:
  void Add(const std::string& key, Value value) {
    value.text = std::string(Trim(value.text));
    // An empty trust is kept, to be refused: it must not pass for none.
    if (!value.text.empty() || key == "trust") {
      values_.try_emplace(key, std::move(value));
    }
  }

  absl::Status AddFile(const fs::path& path, size_t layer) {
    ASSIGN_OR_RETURN(const auto entries, ReadConfigFile(path));
    for (const auto& [spelling, text] : entries) {
      std::string key = absl::AsciiStrToLower(spelling);
      std::ranges::replace(key, '-', '_');
      if (std::ranges::count(kKeys, key, &Key::name) == 0) {
        return Invalid(path.string(), ": there is no setting '", spelling,
                       "'; the settings are ",
                       absl::StrJoin(kKeys, ", ", [](auto* out, Key each) {
                         absl::StrAppend(out, each.name);
                       }));
      }
      Add(key, {text, absl::StrCat(key, " in ", path.string()),
                path.parent_path(), layer});
    }
    return absl::OkStatus();
  }

  fs::path home_;
  std::map<std::string, Value> values_;
};

std::string OwnHostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

void ChooseToken(const Sources& sources, const Environment& environment,
                 Settings& settings) {
  const Value* token = sources.Find("token");
  const Value* file = sources.Find("token_file");
  if (token && (!file || token->layer <= file->layer)) {
    settings.token = token->text;
  } else if (file) {
    settings.token_file = sources.Path("token_file");
  } else if (const auto data = DefaultDataDirectory(environment)) {
    // The admin token goes to the default server, and to no other.
    const HostPort& first = settings.servers[0].address;
    if (settings.servers.size() == 1 && first.port == kDefaultPort &&
        (first.host == "127.0.0.1" || first.host == "localhost")) {
      settings.token_file = *data / kAdminTokenFile;
      settings.uses_local_admin_token = true;
    }
  }
}

}  // namespace

Digest Access::Key() const {
  if (trust.empty()) return KeyWithoutTrust();
  Encoder out("modcast trusting access 1");
  out.Hash(KeyWithoutTrust());
  for (const auto& [key, name] : trust) out.String(key.bytes());
  return Digest::Of(std::move(out).Finish());
}

Digest Access::KeyWithoutTrust() const {
  Encoder out("modcast access 1");
  out.Number(servers.size());
  for (const ServerAddress& server : servers) {
    out.String(server.address.ToString());
    out.Number(server.tls);
  }
  out.String(token);
  out.String(ca_certificates);
  return Digest::Of(std::move(out).Finish());
}

std::string Access::Describe() const {
  return absl::StrJoin(servers, ", ", [](std::string* out, const auto& server) {
    out->append(server.address.ToString());
  });
}

absl::StatusOr<Settings> Settings::Load(const Environment& environment,
                                        const fs::path& directory) {
  ASSIGN_OR_RETURN(const Sources sources,
                   Sources::Load(environment, directory));
  // It is what a command that failed leaves, and must not mean the default.
  if (const auto it = environment.find("MODCAST_CHANNEL");
      it != environment.end() && Trim(it->second).empty()) {
    return Invalid(
        "MODCAST_CHANNEL is set, but empty; name a ref, or unset it");
  }
  if (const Value* trust = sources.Find("trust");
      trust && trust->text.empty()) {
    return PermissionDenied(
        trust->origin +
        " is set, but empty; name a file of public keys, or unset it");
  }
  // To pass over this natural guess would leave signatures unchecked.
  if (environment.contains("MODCAST_TRUST_FILE")) {
    return PermissionDenied(
        "there is no setting MODCAST_TRUST_FILE; set MODCAST_TRUST in its "
        "place");
  }
  Settings settings;
  for (const auto& [key, set] : kKeys) {
    const Value* value = sources.Find(std::string(key));
    if (value == nullptr || set == nullptr) continue;
    RETURN_IF_ERROR(Annotate(set(value->text, settings), value->origin));
  }
  ChooseToken(sources, environment, settings);
  settings.ca_file = sources.Path("ca_file");
  settings.trust_file = sources.Path("trust");
  settings.cache_directory = sources.Path("cache_dir");
  settings.state_directory = sources.Path("state_dir");
  settings.host = Printable(sources.Text("host", OwnHostName()))
                      .substr(0, kMaxHostNameSize);
  if (!IsUtf8(settings.host)) return Invalid("the host's name is too long");
  settings.python = sources.Text("python", "python3");
  settings.has_python = sources.Find("python") != nullptr;
  if (settings.python.find('/') != std::string::npos) {
    settings.python = sources.Path("python");
    settings.absolute_paths[VariableFor("python")] = settings.python;
  }
  for (const std::string key :
       {"token_file", "ca_file", "trust", "cache_dir", "state_dir"}) {
    if (const Value* value = sources.Find(key); value && value->layer == 0) {
      settings.absolute_paths[value->origin] = sources.Path(key);
    }
  }
  return settings;
}

absl::Status Settings::Check(absl::string_view variable,
                             absl::string_view text) {
  text = Trim(text);
  // An empty value, from an unset shell variable, must not mean the default.
  if (text.empty()) return Invalid("it is empty");
  Settings scratch;
  for (const auto& [key, set] : kKeys) {
    if (set && VariableFor(key) == variable) return set(text, scratch);
  }
  return absl::OkStatus();
}

absl::StatusOr<Access> Settings::LoadAccess() const {
  Access access{.servers = servers, .token = token};
  if (!trust_file.empty()) {
    ASSIGN_OR_RETURN(access.trust, ReadTrustFile(trust_file));
  }
  if (uses_local_admin_token && !Exists(token_file)) {
    return Unavailable("no server has written ", token_file.string(),
                       "; start modcast-server, or set MODCAST_SERVER and "
                       "MODCAST_TOKEN_FILE");
  }
  if (token_file.filename().native().starts_with(kTokenPrefix) &&
      !Exists(token_file) && WithoutSecrets(token_file) != token_file) {
    return Invalid(
        "the token file's name is a token; put that in a file, or in "
        "MODCAST_TOKEN");
  }
  if (!token_file.empty()) {
    ASSIGN_OR_RETURN(const std::string text,
                     Annotate(ReadFile(token_file), "the token file"));
    access.token = std::string(Trim(text));
  } else if (token.empty()) {
    return Unauthenticated("there is no token for ", access.Describe(),
                           "; set MODCAST_TOKEN_FILE or MODCAST_TOKEN");
  }
  constexpr size_t kMaxTokenSize = 1024;
  if (access.token.empty() || access.token.size() > kMaxTokenSize ||
      !std::ranges::all_of(access.token, absl::ascii_isgraph)) {
    return Unauthenticated(
        token_file.empty() ? "the token setting" : token_file.string(),
        " must hold one token and nothing else, as ASCII or UTF-8 text");
  }
  if (!ca_file.empty()) {
    ASSIGN_OR_RETURN(access.ca_certificates,
                     Annotate(ReadFile(ca_file), "the CA file"));
    if (access.ca_certificates.find("-----BEGIN") == std::string::npos) {
      return Invalid(ca_file.string(), " holds no certificate in PEM");
    }
    if (absl::StrContains(access.ca_certificates, "PRIVATE KEY-----")) {
      return Invalid(ca_file.string(),
                     " holds a secret key, which hosts must not have; copy "
                     "only the certificate (ca.pem)");
    }
  }
  return access;
}

}  // namespace modcast
