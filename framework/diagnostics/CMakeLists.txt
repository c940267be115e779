trimtab_layer(diagnostics
  SOURCES
    access.cc endpoints.cc explanation_format.cc metered_transport.cc query.cc samples.cc
    status_page.cc why_client.cc why_page.cc
    otlp/encoding.cc otlp/options.cc otlp/sender.cc otlp/span_linker.cc otlp/tracer.cc
  PUBLIC trimtab::runtime trimtab::server
  PRIVATE CURL::libcurl OpenSSL::Crypto ZLIB::ZLIB)
