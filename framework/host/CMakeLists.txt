trimtab_layer(host
  SOURCES
    conflict_check.cc crd_check.cc event_sink.cc host.cc names.cc resolved_installation.cc
    sync_watchdog.cc webhook_replica.cc write_tracker.cc
    manifests/crds.cc manifests/rbac.cc manifests/workload.cc
  PUBLIC trimtab::cloudevents trimtab::diagnostics trimtab::election trimtab::runtime
  PRIVATE trimtab::webhook)
