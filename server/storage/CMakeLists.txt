modcast_library(server/log server/postgres server/sqlite server/store)
