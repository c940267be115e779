trimtab_layer(wire
  SOURCES
    framing.cc json_scan.cc record.cc record_builder.cc record_compressor.cc
    diff/field_changes.cc diff/wire_tree.cc
  PUBLIC trimtab::api
  PRIVATE lz4)
