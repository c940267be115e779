trimtab_layer(runtime
  SOURCES
    enqueue/enqueue_handler.cc enqueue/predicates.cc enqueue/sync_preconditions.cc
    enqueue/trigger.cc
    events/event_correlator.cc events/event_recorder.cc
    history/explanation.cc history/history.cc history/last_errors.cc history/ownership_changes.cc
    history/pending_trigger_events.cc history/sync_recorder.cc history/sync_span.cc
    history/trigger_event.cc history/write_recorder.cc
    history/hot_loop/causal_chain.cc history/hot_loop/field_loop_detector.cc
    history/hot_loop/hot_loop_detector.cc
    owned/applier.cc owned/apply_configuration.cc owned/apply_request_sequence.cc
    owned/cache_backed_applier.cc owned/child_encoding.cc owned/child_write_tracker.cc
    owned/contradicting_fields.cc owned/drift_detection.cc owned/field_set.cc
    owned/managed_fields.cc owned/owned_object_writer.cc
    plugin/plugin.cc
    processor/active_syncs.cc processor/crash_backoff.cc processor/processor.cc
    processor/processor_map.cc processor/processor_state.cc processor/processor_runtime.cc
    processor/sources.cc
    settings/settings.cc settings/settings_section.cc
    status/failure_conditions.cc status/own_update_filter.cc status/status_edits.cc
    status/status_merge.cc status/status_ownership.cc status/status_schema.cc
    status/status_writer.cc
    sync/context.cc sync/lifecycle.cc sync/offline_sync.cc sync/peer.cc sync/phase_event.cc
    sync/phase_failure_backoff.cc sync/reader.cc sync/secret_redactor.cc sync/sync.cc
    sync/sync_client.cc sync/sync_events.cc sync/sync_metrics.cc sync/sync_result.cc
    sync/synced_object.cc
  PUBLIC trimtab::cache trimtab::election trimtab::queue
  PRIVATE absl::flat_hash_map OpenSSL::Crypto ${CMAKE_DL_LIBS})

configure_file(plugin/version.h.in include/trimtab/runtime/version.h)
target_include_directories(trimtab_runtime PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>)
include(plugin/header_stamp.cmake)
