trimtab_layer(queue
  SOURCES
    cause.cc failure_log.cc rate_limiter.cc result.cc round_robin_queue.cc work_queue.cc workers.cc
  PUBLIC trimtab::base
  PRIVATE absl::node_hash_map)
