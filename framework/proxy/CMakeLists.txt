trimtab_layer(proxy
  SOURCES content_coding.cc forwarding.cc message_reader.cc payload_log.cc proxy.cc
    readiness_checker.cc readiness_probe.cc
  PUBLIC trimtab::cloudevents trimtab::resolver
  PRIVATE Boost::headers CURL::libcurl ZLIB::ZLIB)
# For the connection layer in framework/server.
target_include_directories(trimtab_proxy PRIVATE ${PROJECT_SOURCE_DIR})
