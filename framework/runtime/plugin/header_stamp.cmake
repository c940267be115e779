# Stamps trimtab_runtime with a digest of the installed headers, for LoadPlugin to check.
#
# The digest is the symbol version of trimtab_header_stamp, so the linker copies it into each
# plugin. In this build, a new digest therefore causes a relink but no recompilation.
#
# The installed version.h also contains the digest. Installation preserves modification times, so a
# dependent project might not notice that a header has changed. version.h is rewritten whenever the
# digest changes, which forces that project to recompile.
file(GLOB_RECURSE stamped_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/api/*.h ${PROJECT_SOURCE_DIR}/framework/*.h)
list(FILTER stamped_headers INCLUDE REGEX "/include/trimtab/")
list(TRANSFORM stamped_headers PREPEND ${PROJECT_SOURCE_DIR}/)
get_target_property(kinds_stamps trimtab_kinds SOURCES)

set(stamp_directory ${CMAKE_CURRENT_BINARY_DIR}/header_stamp)
file(CONFIGURE OUTPUT ${stamp_directory}/headers.txt CONTENT "${stamped_headers}" @ONLY)
add_custom_command(OUTPUT ${stamp_directory}/version.map ${stamp_directory}/version.h
  COMMAND ${CMAKE_COMMAND}
    -DHEADER_LIST=${stamp_directory}/headers.txt
    -DKINDS_DIRECTORY=${PROJECT_BINARY_DIR}/api/trimtab_kinds_generated
    -DPROJECT_VERSION=${PROJECT_VERSION}
    -DOUTPUT_DIRECTORY=${stamp_directory}
    -P ${CMAKE_CURRENT_LIST_DIR}/write_header_stamp.cmake
  DEPENDS ${stamped_headers} ${stamp_directory}/headers.txt trimtab_kinds ${kinds_stamps}
    ${CMAKE_CURRENT_LIST_DIR}/version.h.in ${CMAKE_CURRENT_LIST_DIR}/write_header_stamp.cmake
  COMMENT "Computing the digest of the installed headers" VERBATIM)

target_sources(trimtab_runtime PRIVATE ${stamp_directory}/version.map)
target_link_options(trimtab_runtime PRIVATE LINKER:--version-script=${stamp_directory}/version.map)
set_property(TARGET trimtab_runtime APPEND PROPERTY LINK_DEPENDS ${stamp_directory}/version.map)
install(FILES ${stamp_directory}/version.h DESTINATION include/trimtab/runtime)
