trimtab_layer(webhook
  SOURCES
    certificate_keeper.cc conversion.cc crds.cc json_patch.cc registration.cc schema_difference.cc
    route_metrics.cc server.cc
  PUBLIC trimtab::runtime trimtab::server)
