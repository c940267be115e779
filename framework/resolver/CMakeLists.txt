trimtab_layer(resolver
  SOURCES discoverer.cc endpoint_slices.cc pickers.cc resolver.cc
  PUBLIC trimtab::client)
