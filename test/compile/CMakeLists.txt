# The build compiles the example with its own compiler, and a test compiles it with Clang.
trimtab_add_plugin(example example.cc)
target_link_libraries(example PRIVATE trimtab_webapp_types)
add_dependencies(test_support example)

add_library(every_layer INTERFACE)
target_link_libraries(every_layer INTERFACE
  trimtab::host trimtab::proxy trimtab::testing trimtab_webapp_types)
set(flags "-I$<JOIN:$<TARGET_PROPERTY:every_layer,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
  "-D$<JOIN:$<TARGET_PROPERTY:every_layer,INTERFACE_COMPILE_DEFINITIONS>,;-D>")
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
cmake_path(GET libgcc PARENT_PATH gcc_dir)
add_test(NAME example-under-clang COMMAND_EXPAND_LISTS
  COMMAND clang++-19 -std=c++23 -Wall -Wextra -Wpedantic -Wthread-safety -Werror -fsyntax-only
    --gcc-install-dir=${gcc_dir} "${flags}" ${CMAKE_CURRENT_SOURCE_DIR}/example.cc)
add_test(NAME docs-compile COMMAND_EXPAND_LISTS
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.sh ${PROJECT_SOURCE_DIR} $<TARGET_FILE:trimtab>
    ${CMAKE_CXX_COMPILER} "${flags}")
add_test(NAME released-programs COMMAND_EXPAND_LISTS
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/released_programs_test.sh ${PROJECT_SOURCE_DIR}
    ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER} "${flags}")
set_tests_properties(released-programs PROPERTIES SKIP_RETURN_CODE 77 COST 100)
add_test(NAME mistakes-are-explained COMMAND_EXPAND_LISTS
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mistakes_test.sh ${CMAKE_CXX_COMPILER} "${flags}")

add_executable(real_crds_test real_crds_test.cc)
target_link_libraries(real_crds_test PRIVATE test_support)
add_test(NAME real-crds COMMAND real_crds_test)
if(EXISTS ${TRIMTAB_REAL_INPUT}/crds)
  trimtab_generate(real_crds_test ${TRIMTAB_REAL_INPUT}/crds/gateways.yaml
    ${TRIMTAB_REAL_INPUT}/crds/httproutes.yaml ${TRIMTAB_REAL_INPUT}/operators/cnpg-1.30.0.yaml)
  set(includes gateway httproute backup cluster clusterimagecatalog database databaserole
    failoverquorum imagecatalog pooler publication scheduledbackup subscription)
  list(TRANSFORM includes REPLACE "(.+)" "#include \"\\1.h\"\n")
  string(CONCAT includes ${includes})
  # The build writes real_crds.h, so that the linter, which runs before the build, finds either all
  # of the generated headers or none.
  file(CONFIGURE OUTPUT real_crds.h.txt CONTENT "${includes}")
  add_custom_command(OUTPUT real_crds_test_generated/real_crds.h DEPENDS real_crds.h.txt
    COMMAND ${CMAKE_COMMAND} -E copy real_crds.h.txt real_crds_test_generated/real_crds.h)
  target_sources(real_crds_test PRIVATE real_crds_test_generated/real_crds.h)
endif()
