# For projects that use Trimtab, however they get it.

# trimtab_generate(TARGET CRD_FILE... [NAMESPACE name])
# Lets TARGET include a header for each kind in the files, made afresh when a file changes.
function(trimtab_generate target)
  cmake_parse_arguments(arg "" "NAMESPACE" "" ${ARGN})
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${target}_generated)
  get_target_property(type ${target} TYPE)
  set(scope PUBLIC)
  if(type STREQUAL "INTERFACE_LIBRARY")
    set(scope INTERFACE)
  endif()
  foreach(crd IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH crd)
    cmake_path(GET crd FILENAME name)
    add_custom_command(OUTPUT ${out}/${name}.stamp
      COMMAND trimtab::generator crds ${crd} ${out} ${arg_NAMESPACE}
      COMMAND ${CMAKE_COMMAND} -E touch ${out}/${name}.stamp
      DEPENDS trimtab::generator ${crd}
      COMMENT "Generating types from ${name}" VERBATIM)
    target_sources(${target} PRIVATE ${out}/${name}.stamp)
  endforeach()
  target_include_directories(${target} ${scope} $<BUILD_INTERFACE:${out}>)
endfunction()

# trimtab_add_plugin(NAME SOURCE...)
# NAME.so, for `trimtab run --plugin`. Only its entry function is visible, so two plugins may use
# the same type names.
function(trimtab_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES
    PREFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_libraries(${name} PRIVATE trimtab::runtime)
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
endfunction()

# trimtab_add_operator(NAME SOURCE...)
# A program with the plugin linked in. It is the `trimtab` command, whose `run` runs the plugin.
function(trimtab_add_operator name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE trimtab::main trimtab::runtime)
endfunction()

# trimtab_add_test(NAME SOURCE...)
# A GoogleTest program with the test kit, which ctest runs in the source directory.
function(trimtab_add_test name)
  find_package(GTest CONFIG REQUIRED)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE trimtab::testing GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
