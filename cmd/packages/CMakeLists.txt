target_sources(trimtab_command PRIVATE
  flags.cc helm_releases.cc install.cc instances.cc listing.cc operator_client.cc report.cc
  rollback.cc suspend.cc uninstall.cc)
target_link_libraries(trimtab_command PRIVATE trimtab_package)
