#include "server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.h"

namespace modcast {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger* const kLogger = [] {
    auto* logger = new spdlog::logger(
        "server", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                        spdlog::pattern_time_type::utc);
    return logger;
  }();
  return *kLogger;
}

}  // namespace

void LogInfo(absl::string_view message) { Logger().info(Printable(message)); }

void LogError(absl::string_view message) { Logger().error(Printable(message)); }

}  // namespace modcast
