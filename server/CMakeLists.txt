modcast_subdirectories()
modcast_library(server/rpc server/storage server/web)
add_executable(modcast-server main.cc)
target_link_libraries(modcast-server PRIVATE server)
