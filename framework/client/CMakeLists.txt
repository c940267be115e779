trimtab_layer(client
  SOURCES
    auth/credentials.cc auth/exec_plugin.cc
    config/config.cc config/kubeconfig.cc config/plugin_policy.cc
    rest/client.cc rest/discovery.cc rest/errors.cc rest/protocol.cc rest/raw_api.cc
    rest/request_span.cc rest/scoped_read_observer.cc rest/subresources.cc
    transport/curl_endpoint.cc transport/curl_loop.cc transport/curl_transfer.cc
    transport/curl_transport.cc transport/inflater.cc transport/no_proxy.cc
    transport/proxy_selection.cc
    watch/hash_ranges.cc watch/last_change.cc watch/watcher.cc
  PUBLIC trimtab::api trimtab::base trimtab::wire
  PRIVATE CURL::libcurl ZLIB::ZLIB)
target_compile_definitions(trimtab_client PRIVATE TRIMTAB_VERSION="${PROJECT_VERSION}")

# For framing.h and json_scan.h, which are not installed.
target_include_directories(trimtab_client PRIVATE ${PROJECT_SOURCE_DIR}/framework/wire)
