trimtab_layer(codegen
  SOURCES builtins.cc crds.cc integer_ranges.cc names.cc printer.cc project.cc
  PUBLIC trimtab::codec)

# The files of `trimtab new`, as string literals.
file(GLOB templates CONFIGURE_DEPENDS templates/*.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(literals "")
foreach(template IN LISTS templates)
  cmake_path(GET template STEM LAST_ONLY name)
  file(READ ${template} text)
  string(APPEND literals "{\"${name}\", R\"template(${text})template\"},\n")
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "${literals}" @ONLY)
target_include_directories(trimtab_codegen PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(trimtab-codegen main.cc)
add_executable(trimtab::generator ALIAS trimtab-codegen)
set_target_properties(trimtab-codegen PROPERTIES EXPORT_NAME generator)
target_link_libraries(trimtab-codegen PRIVATE trimtab::codegen)
install(TARGETS trimtab-codegen EXPORT trimtab)
