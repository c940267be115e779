# The command is a library, so that a program with a plugin linked in has the same CLI.
add_library(trimtab_command SHARED
  command_line.cc convert.cc generate.cc installation.cc manifests.cc new.cc proxy.cc resolve.cc
  kserve_flags.cc traffic_flags.cc
  flag_checks.cc run.cc throw_hook.cc why.cc
  profiling/collection.cc profiling/encoding.cc profiling/handler.cc)
find_library(PROFILER_LIBRARY profiler REQUIRED)
target_link_libraries(trimtab_command
  PRIVATE trimtab::codegen trimtab::diagnostics trimtab::host trimtab::proxy trimtab::webhook
    CLI11::CLI11 ${PROFILER_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(trimtab_command PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# Exports only the entry points and the exception hook.
file(CONFIGURE OUTPUT exports.map
  CONTENT "{ global: extern \"C++\" { trimtab::cmd::Main*; }; __cxa_throw; local: *; };")
target_link_options(trimtab_command
  PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
set_source_files_properties(throw_hook.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(packages)

add_executable(trimtab main.cc)
target_link_libraries(trimtab PRIVATE trimtab_command)

add_library(trimtab_main STATIC linked_main.cc)
add_library(trimtab::main ALIAS trimtab_main)
set_target_properties(trimtab_main PROPERTIES EXPORT_NAME main)
target_link_libraries(trimtab_main PRIVATE trimtab_command trimtab::runtime)

add_executable(trimtab-local-cluster local_cluster.cc)
target_link_libraries(trimtab-local-cluster PRIVATE trimtab::testing)

install(TARGETS trimtab trimtab-local-cluster)
install(TARGETS trimtab_command trimtab_main EXPORT trimtab)
