modcast_library(base)
configure_file(version.h.in generated/release/version.h)
