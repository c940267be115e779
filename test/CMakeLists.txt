find_package(benchmark REQUIRED)
find_package(GTest REQUIRED)
include(GoogleTest)

set(TRIMTAB_REAL_INPUT ${PROJECT_SOURCE_DIR}/../shared/real CACHE PATH
  "Files that other projects published; the tests that read them are skipped if it is absent")

add_subdirectory(bench)

# The tests spend their time in the libraries, and build three times faster so.
add_compile_options(-O0)

add_library(test_support STATIC support/mutating_webhook.cc support/sockets.cc support/support.cc)
target_include_directories(test_support PUBLIC support)
target_link_libraries(test_support PUBLIC trimtab::server trimtab::testing GTest::gmock trimtab_webapp_types PRIVATE glog::glog)
target_compile_definitions(test_support PRIVATE
  TRIMTAB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TRIMTAB_BUILD_DIR="${PROJECT_BINARY_DIR}"
  TRIMTAB_REAL_INPUT="${TRIMTAB_REAL_INPUT}")
add_dependencies(test_support product)

add_library(test_types INTERFACE)
trimtab_generate(test_types support/widgets.yaml cluster/dials.yaml)
target_link_libraries(test_support PUBLIC test_types)
add_custom_target(generated_headers
  DEPENDS example_folders_types test_types trimtab_kinds trimtab_webapp_types)

# Built as the project of `trimtab new` is.
trimtab_add_plugin(faulty_plugin support/faulty_plugin.cc)
target_compile_options(faulty_plugin PRIVATE -O2 -g)
target_link_libraries(faulty_plugin PRIVATE test_types)

# link_private_symbols(TARGET LAYER...)
# Lets the program TARGET call what the private headers of each LAYER declare, which the layer's
# library hides. The layer's object files are linked a second time, without the version script, into
# a library with the same SONAME. TARGET loads that library first, so the other layers and plugins
# bind to it too, and the process has one copy of the layer's global state.
function(link_private_symbols target)
  set(library_directory ${CMAKE_CURRENT_BINARY_DIR}/unhidden)
  set(libraries "")
  foreach(layer IN LISTS ARGN)
    set(library unhidden_${layer})
    if(NOT TARGET ${library})
      add_library(${library} SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:trimtab_${layer}>)
      foreach(property LINK_DEPENDS LINK_LIBRARIES LINK_OPTIONS)
        get_target_property(values trimtab_${layer} ${property})
        list(FILTER values EXCLUDE REGEX "_hidden_symbols\\.map$")
        set_property(TARGET ${library} PROPERTY ${property} ${values})
      endforeach()
      set_target_properties(${library} PROPERTIES LINKER_LANGUAGE CXX
        OUTPUT_NAME trimtab_${layer} LIBRARY_OUTPUT_DIRECTORY ${library_directory})
      add_dependencies(${library} trimtab_${layer})
    endif()
    add_dependencies(${target} ${library})
    list(APPEND libraries $<TARGET_FILE:${library}>)
  endforeach()
  # As link options, the libraries and their directory precede those of target_link_libraries.
  list(JOIN libraries , library_list)
  target_link_options(${target} PRIVATE LINKER:-rpath,${library_directory}
    LINKER:--push-state,--no-as-needed,${library_list},--pop-state)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${libraries})
endfunction()

add_subdirectory(fuzz)
link_private_symbols(trimtab-fuzz client)

# add_layer_tests(TARGET DIRECTORY)
# A program of the tests in DIRECTORY. Each subdirectory is one unity batch.
function(add_layer_tests target directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cc)
  add_executable(${target} ${sources})
  # The root is for private headers.
  target_include_directories(${target} PRIVATE ${directory} ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE test_support)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH parent)
    cmake_path(GET parent FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

add_layer_tests(unit_tests unit)
# The private headers of the runtime include each other by paths relative to this directory.
target_include_directories(unit_tests PRIVATE
  ${PROJECT_SOURCE_DIR}/framework/election ${PROJECT_SOURCE_DIR}/framework/runtime)
target_link_libraries(unit_tests PRIVATE trimtab::codegen absl::flat_hash_map ZLIB::ZLIB
  fuzz_targets trimtab_package trimtab::diagnostics trimtab::proxy trimtab::webhook)
link_private_symbols(unit_tests cache client election proxy runtime webhook)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
  PROPERTIES LABELS unit TIMEOUT 600)

add_layer_tests(cluster_tests cluster)
target_link_libraries(cluster_tests PRIVATE trimtab::host trimtab::resolver)
add_dependencies(cluster_tests faulty_plugin)
# Each process starts a control plane, so a full run uses the shards and excludes the label `single`.
gtest_discover_tests(cluster_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
  PROPERTIES LABELS single TIMEOUT 600)
foreach(shard 0 1)
  add_test(NAME cluster-${shard} COMMAND cluster_tests)
  set_tests_properties(cluster-${shard} PROPERTIES LABELS cluster
    ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}" TIMEOUT 1200 COST 200)
endforeach()

add_subdirectory(compile)
add_subdirectory(install)
add_subdirectory(../docs/examples examples)
set_tests_properties(examples_test DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/examples PROPERTIES LABELS examples)
add_subdirectory(node)
add_subdirectory(stress)
link_private_symbols(stress_tests election)
