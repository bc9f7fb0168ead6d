modcast_library(reports server/audit server/limits)
