cmake_minimum_required(VERSION 4.4)
project(trimtab_examples LANGUAGES CXX)

if(NOT TARGET trimtab::runtime)
  find_package(trimtab REQUIRED)
endif()

trimtab_add_plugin(example_restarter restarter.cc)

add_library(example_folders_types INTERFACE)
trimtab_generate(example_folders_types folders.yaml)
trimtab_add_plugin(example_folders folders.cc)
target_link_libraries(example_folders PRIVATE example_folders_types)

# Each plugin defines trimtab_register_plugin, so the test loads the plugins at run time instead of
# linking them.
enable_testing()
trimtab_add_test(examples_test examples_test.cc)
target_link_libraries(examples_test PRIVATE example_folders_types)
target_compile_definitions(examples_test PRIVATE
  RESTARTER_PLUGIN="$<TARGET_FILE:example_restarter>"
  FOLDERS_PLUGIN="$<TARGET_FILE:example_folders>")
add_dependencies(examples_test example_restarter example_folders)

add_subdirectory(grpc)
