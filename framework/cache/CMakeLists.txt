trimtab_layer(cache
  SOURCES
    cache.cc cluster.cc decoded_object_cache.cc informer.cc query_planner.cc reflector.cc
    reflector_set.cc store.cc store_index.cc
  PUBLIC trimtab::client
  PRIVATE absl::flat_hash_map absl::flat_hash_set)
