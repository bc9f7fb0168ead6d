modcast_protobuf(json_reports ROOT . FILES client/cli/reports.proto)
modcast_library(client/cache client/flags client/publish json_reports reports)
