modcast_library(server/sql third_party::sqlite)
