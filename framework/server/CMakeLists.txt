trimtab_layer(server
  SOURCES certificates.cc http_server.cc
  PUBLIC trimtab::base trimtab::codec
  PRIVATE Boost::headers OpenSSL::SSL)
