# Run at build time by header_stamp.cmake. Writes version.map and version.h to OUTPUT_DIRECTORY,
# with a digest of the files in HEADER_LIST and the headers in KINDS_DIRECTORY. A file whose content
# would not change keeps its modification time.
file(READ ${HEADER_LIST} headers)
file(GLOB kind_headers ${KINDS_DIRECTORY}/*.h)
set(hash_lines "")
foreach(header IN LISTS headers kind_headers)
  file(SHA256 ${header} hash)
  list(APPEND hash_lines "${hash}\n")
endforeach()
list(SORT hash_lines)
list(JOIN hash_lines "" hashes)
string(SHA256 digest "${hashes}")
string(SUBSTRING ${digest} 0 16 digest)

set(HEADER_STAMP TRIMTAB_HEADERS_${digest})
file(CONFIGURE OUTPUT ${OUTPUT_DIRECTORY}/version.map
  CONTENT "${HEADER_STAMP} { global: trimtab_header_stamp; };\n")
configure_file(${CMAKE_CURRENT_LIST_DIR}/version.h.in ${OUTPUT_DIRECTORY}/version.h @ONLY)
