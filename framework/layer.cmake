# Where things are installed. The command finds its bundled plugins by these.
set(CMAKE_INSTALL_LIBDIR lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/..")

# enable_static_analysis(TARGET...)
# Lets the clang-analyzer checks of `./dev lint` see each target's sources. They skip the files that
# a unity batch includes, unless the batch's file name contains "UnifiedSource".
function(enable_static_analysis)
  set_target_properties(${ARGN} PROPERTIES UNITY_BUILD_FILENAME_PREFIX UnifiedSource_)
endfunction()

# trimtab_layer(NAME SOURCES ... PUBLIC ... PRIVATE ...)
# The shared library trimtab::NAME, with its public headers in include/. It exports no function or
# variable of its private namespace, trimtab::NAME_internal or trimtab::NAME::internal.
function(trimtab_layer name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(trimtab_${name} SHARED ${arg_SOURCES})
  add_library(trimtab::${name} ALIAS trimtab_${name})
  target_compile_features(trimtab_${name} PUBLIC cxx_std_23)
  target_include_directories(trimtab_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_include_directories(trimtab_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(trimtab_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  set_target_properties(trimtab_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS trimtab_${name} EXPORT trimtab INCLUDES DESTINATION include)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
  target_link_options(trimtab_${name} PRIVATE LINKER:-Bsymbolic-functions)
  enable_static_analysis(trimtab_${name})

  # The version node has a name because the runtime has a second script, for its header stamp, and
  # the linker cannot combine an anonymous node with another node.
  set(version_script ${CMAKE_CURRENT_BINARY_DIR}/${name}_hidden_symbols.map)
  file(CONFIGURE OUTPUT ${version_script} CONTENT [[
TRIMTAB_PRIVATE {
  local: extern "C++" { trimtab::@name@_internal::*; trimtab::@name@::internal::*; };
};
]] @ONLY)
  target_link_options(trimtab_${name} PRIVATE LINKER:--version-script=${version_script})
  set_property(TARGET trimtab_${name} APPEND PROPERTY LINK_DEPENDS ${version_script})
endfunction()
