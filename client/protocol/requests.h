#ifndef MODCAST_CLIENT_PROTOCOL_REQUESTS_H_
#define MODCAST_CLIENT_PROTOCOL_REQUESTS_H_

#include <optional>
#include <string>

#include "client/protocol/message.h"

namespace modcast {

// What can be asked of the agent; modcast/_agent.py is Python's side. A
// connection carries one request, which is "op" and the fields of a Sender and
// of that op's struct, and then its reply or a failure (see Message). Progress
// may come before the reply. An agent answers another version of the protocol
// with only its own, but obeys "stop".

struct Sender {
  std::string cwd;
  Environment env;  // The agent reads the settings from this.
  // Its kind of Python, if it is one: "suffix", "glibc", "magic", "optimize".
  absl::StatusOr<Target> target = Invalid("the sender is no Python");
  std::optional<std::string> python;     // Its interpreter, outside any view.
  std::optional<std::string> bootstrap;  // The directory of its sitecustomize.
  // Those of the view that it runs in, if any.
  std::optional<std::string> owner, state;
  // That view's prefix, if `env` is what the view has saved, which has no
  // token.
  std::optional<std::string> saved_in;
  bool guessed = false;  // The reply is "elsewhere" if it has another cache.
  bool if_auto = false;  // The reply is "inactive" if MODCAST_AUTO is off.
  void Fields(auto& f) {
    f("cwd", cwd)("env", env)("suffix", target)("guessed", guessed);
    f("if_auto", if_auto)("python", python)("owner", owner)("state", state);
    f("saved_in", saved_in)("bootstrap", bootstrap);
  }
};

struct NoFields {
  void Fields(auto& /*f*/) {}
};

struct FetchProgress {
  uint64_t done = 0;
  uint64_t total = 0;
  void Fields(auto& f) { f("done", done)("total", total); }
};

// Which release the sender is to run, and how.
struct ReleaseReply {
  Digest release;
  std::string ref;
  std::string channel;  // Empty if the ref is an id.
  bool stale = false;   // The server could not be asked.
  std::string warning;
  Environment env;  // To set, so that children run the same.
  std::string host;
  std::string logs;           // The directory for the process's log.
  std::optional<bool> flush;  // Set if it is to wait at exit for its records.
  std::optional<std::string> patch;  // These two are set together.
  std::optional<std::string> reload;
  void Fields(auto& f) {
    f("release", release)("ref", ref)("channel", channel)("stale", stale);
    f("warning", warning)("env", env)("host", host)("logs", logs);
    f("flush", flush)("patch", patch)("reload", reload);
  }
};

// That, and where the release's view is.
struct ViewReply : ReleaseReply {
  std::string prefix, site, layer, indexes, bytecode;  // Directories.
  std::string owner, state;                            // As in a ViewSpec.
  Names ready;    // Pairs of a top-level name that is on disk, and its unit.
  Names pending;  // The other top-level names.
  Names tests;    // Pairs of a unit, and that of its tests' bytecode on disk.
  bool complete = false;
  bool startup = false;  // It has .pth files or the like.
  bool trace = false;
  bool frugal = false;  // Only what is used is to be fetched.
  void Fields(auto& f) {
    ReleaseReply::Fields(f);
    f("prefix", prefix)("site", site)("layer", layer)("indexes", indexes);
    f("owner", owner)("state", state);
    f("bytecode", bytecode)("ready", ready)("pending", pending)("tests", tests);
    f("complete", complete)("startup", startup)("trace", trace)("frugal",
                                                                frugal);
  }
};

// Picks a release for the sender's children.
struct ResolveRequest {
  static constexpr char kOp[] = "resolve";
  struct Reply : ReleaseReply {
    Names scripts;  // Those that the release has.
    void Fields(auto& f) {
      ReleaseReply::Fields(f);
      f("scripts", scripts);
    }
  };
  bool worker = false;  // It inherits its release, whatever the settings say.
  void Fields(auto& f) { f("worker", worker); }
};

// Picks a Python's release, and lays out what it needs to start.
struct AttachRequest : ResolveRequest {
  static constexpr char kOp[] = "attach";
  using Reply = ViewReply;
  std::optional<std::string> program;  // Whose imports are to be predicted.
  std::optional<std::string> script;   // One to lay out too.
  // The release that it inherits has only just been looked up.
  bool resolved = false;
  // The view's Python is to keep the sender's settings, whoever comes later.
  bool lasting = false;
  void Fields(auto& f) {
    ResolveRequest::Fields(f);
    f("program", program)("script", script)("resolved", resolved)("lasting",
                                                                  lasting);
  }
};

// Lays out one module, entry of site-packages, script or project; the metadata
// of a project (or for "" of all); the `data` files at or below a path in the
// prefix; or what is `present` already. With none of those, everything.
struct RequireRequest {
  static constexpr char kOp[] = "require";
  struct Reply {
    Names ready;
    bool downloaded = false;
    bool complete = false;
    void Fields(auto& f) {
      f("ready", ready)("downloaded", downloaded)("complete", complete);
    }
  };
  Digest release;
  std::optional<std::string> program, module, entry, data, script, project,
      metadata;
  bool present = false;
  bool repair = false;  // Its files are checked first.
  void Fields(auto& f) {
    f("release", release)("program", program)("module", module);
    f("script", script)("project", project)("metadata", metadata);
    f("entry", entry)("data", data)("present", present)("repair", repair);
  }
};

// Answers when the channel is no longer at `position`, or after 20 seconds.
struct AwaitRequest {
  static constexpr char kOp[] = "await";
  using Reply = AwaitRequest;
  std::string position;  // "GENERATION:RELEASE"; empty at first.
  void Fields(auto& f) { f("position", position); }
};

// Lays out what a process on `release` needs to swap to the channel's, or to
// `pin`. If that is the same release, the view's fields are empty.
struct PrepareRequest {
  static constexpr char kOp[] = "prepare";
  struct Reply : ViewReply {
    std::string changes;  // Paths, each led by +, - or ~, joined by "//".
    Names sources;        // The top-level names that are from source trees.
    void Fields(auto& f) {
      ViewReply::Fields(f);
      f("changes", changes)("sources", sources);
    }
  };
  Digest release;
  Names loaded;
  std::optional<std::string> pin;  // As kReleaseVariable has it.
  void Fields(auto& f) { f("release", release)("loaded", loaded)("pin", pin); }
};

// Has the agent send this token's records and, for a Python, fetch the
// channel's moves while a process follows it.
struct ConnectRequest : NoFields {
  static constexpr char kOp[] = "connect";
  using Reply = NoFields;
};

// Answers once the sender's records are sent, if it is to wait for that.
struct ExitRequest {
  static constexpr char kOp[] = "exit";
  using Reply = NoFields;
  std::optional<Digest> release;  // The one that it ran last.
  void Fields(auto& f) { f("release", release); }
};

// Records that the sender could not write its log.
struct GapRequest {
  static constexpr char kOp[] = "gap";
  using Reply = NoFields;
  std::string detail;
  void Fields(auto& f) { f("detail", detail); }
};

// Evicts views until the cache is within `size`.
struct TrimRequest {
  static constexpr char kOp[] = "trim";
  struct Reply {
    uint64_t views = 0;  // How many went.
    uint64_t size = 0;
    uint64_t saved_files = 0;  // That programs had written in them.
    std::string saved_in;      // Directories, a line each.
    void Fields(auto& f) {
      f("views", views)("size", size)("saved_files", saved_files)("saved_in",
                                                                  saved_in);
    }
  };
  uint64_t size = 0;
  void Fields(auto& f) { f("size", size); }
};

// "status" needs no Sender. "stop" has no reply: the connection closes.
inline constexpr char kStatusOp[] = "status";
inline constexpr char kStopOp[] = "stop";

struct StatusReply {
  uint64_t pid = 0;
  bool busy = false;
  void Fields(auto& f) { f("pid", pid)("busy", busy); }
};

template <typename Request = NoFields>
Message EncodeRequest(const char* op, Sender sender, Request request = {}) {
  Message message;
  FieldWriter writer(message.Add("op", op), /*is_reply=*/false);
  sender.Fields(writer);
  request.Fields(writer);
  return message;
}

Message EncodeReply(auto reply) {
  Message message;
  FieldWriter writer(message, /*is_reply=*/true);
  reply.Fields(writer);
  return message;
}

}  // namespace modcast

#endif  // MODCAST_CLIENT_PROTOCOL_REQUESTS_H_
