# Only matchers.h needs GoogleTest; a target that includes that header links GoogleTest itself.
trimtab_layer(testing
  SOURCES
    control_plane.cc fault_proxy.cc offline_cluster.cc offline_server.cc pod_stand_in.cc quiet.cc
    relay.cc scratch.cc tls_socket.cc
  PUBLIC trimtab::runtime
  PRIVATE OpenSSL::SSL)

# For sync/offline_sync.h, which is not installed.
target_include_directories(trimtab_testing PRIVATE ${PROJECT_SOURCE_DIR}/framework/runtime)
