cmake_minimum_required(VERSION 4.4)
project(trimtab VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Trimtab needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

option(TRIMTAB_TESTS "Build Trimtab's own tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and scanning reads each file twice.
# Most of a file's time goes to the libraries' headers, so files are compiled and linted in batches.
# Within a target, file-local names must therefore differ.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)  # So the image can hold bin/ and lib/ as they are built.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
endif()
add_compile_options(-Wall -Wextra -fno-semantic-interposition
  $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)
add_link_options(LINKER:--as-needed)

find_package(absl REQUIRED)
find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL 7.80 REQUIRED)
find_package(glog REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(simdjson REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

include(framework/functions.cmake)
include(framework/layer.cmake)

add_subdirectory(api)
add_subdirectory(framework)
add_subdirectory(controllers)
add_subdirectory(cmd)
include(framework/package.cmake)
if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(product
    DEPENDS trimtab trimtab-codegen trimtab-local-cluster trimtab_main bundled_plugins)
endif()
if(TRIMTAB_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
