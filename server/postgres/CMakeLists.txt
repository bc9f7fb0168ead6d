modcast_library(server/sql)
