trimtab_layer(election
  SOURCES
    candidate.cc
    leader/elector.cc leader/lease_lock.cc
    sharding/namespace_assignment.cc sharding/shard_member.cc sharding/shard_protocol.cc
    sharding/share.cc sharding/slots.cc
  PUBLIC trimtab::client
  PRIVATE ZLIB::ZLIB)
