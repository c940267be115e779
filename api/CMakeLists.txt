# The bottom layer. It links no parser, so neither does a program that uses only the queue.
trimtab_layer(support
  SOURCES
    support/files.cc support/json_string.cc support/status.cc support/utf8.cc
  PUBLIC absl::status absl::statusor absl::strings absl::time
  PRIVATE Boost::headers)
# Debian's Abseil includes <ciso646>, which is empty but for a warning. This is its include guard.
target_compile_definitions(trimtab_support PUBLIC _GLIBCXX_CISO646)

# A separate target, because the code generator needs the codecs before the generated types exist.
trimtab_layer(codec
  SOURCES
    codec/json.cc codec/json_decoder.cc codec/json_encoder.cc codec/json_text.cc codec/model.cc
    codec/protobuf_decoder.cc codec/protobuf_encoder.cc codec/quantity.cc codec/time.cc
    codec/unknown_fields.cc codec/yaml_emitter.cc codec/yaml_parser.cc codec/yaml_scalar.cc
    codec/yaml_source.cc
  PUBLIC trimtab::support
  PRIVATE Boost::headers simdjson::simdjson yaml-cpp)

file(GLOB generated_sources CONFIGURE_DEPENDS generated/*.cc)
add_library(trimtab_generated OBJECT ${generated_sources})
target_include_directories(trimtab_generated PRIVATE generated/include)
target_link_libraries(trimtab_generated PRIVATE trimtab::codec)
# Tables, constructors and destructors: more optimization only makes them larger and slower to build.
target_compile_options(trimtab_generated PRIVATE -O1 -g0)

trimtab_layer(api
  SOURCES
    conditions.cc convert.cc field_selector.cc object.cc owners.cc readiness.cc registry.cc
    resource.cc selector.cc $<TARGET_OBJECTS:trimtab_generated>
  PUBLIC trimtab::codec)
target_include_directories(trimtab_api PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/generated/include>)
install(DIRECTORY generated/include/ TYPE INCLUDE)

# Trimtab's custom resource types, generated from their CRDs into trimtab::v1alpha1.
add_library(trimtab_kinds INTERFACE)
add_library(trimtab::kinds ALIAS trimtab_kinds)
target_link_libraries(trimtab_kinds INTERFACE trimtab::api)
trimtab_generate(trimtab_kinds NAMESPACE trimtab::v1alpha1
  ../manifests/crds/servicebindings.yaml ../manifests/crds/serviceinstances.yaml
  ../manifests/crds/servicepackages.yaml)
set_target_properties(trimtab_kinds PROPERTIES EXPORT_NAME kinds)
install(TARGETS trimtab_kinds EXPORT trimtab INCLUDES DESTINATION include/trimtab/kinds)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/trimtab_kinds_generated/
  DESTINATION include/trimtab/kinds FILES_MATCHING PATTERN *.h)
