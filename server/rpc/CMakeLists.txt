modcast_library(server/listen server/services third_party::reflection)
