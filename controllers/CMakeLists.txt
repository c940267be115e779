add_library(trimtab_webapp_types INTERFACE)
trimtab_generate(trimtab_webapp_types ../manifests/crds/webapps.yaml)
target_link_libraries(trimtab_webapp_types INTERFACE trimtab::kinds)

# Shared by the operator and instance processors and the command.
add_library(trimtab_package SHARED
  package/archive.cc package/crd_safety.cc package/dependents.cc package/foreign_fields.cc
  package/grant.cc package/identity.cc package/impersonated_cluster.cc package/plan.cc
  package/policy.cc package/preflight.cc package/reader.cc package/release.cc
  package/replacement.cc package/storage.cc package/validation.cc)
target_include_directories(trimtab_package PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(trimtab_package PUBLIC trimtab::runtime trimtab::kinds
  PRIVATE OpenSSL::Crypto ZLIB::ZLIB)
install(TARGETS trimtab_package EXPORT trimtab)

# `trimtab run --processors NAME` finds lib/trimtab/NAME.so.
add_custom_target(bundled_plugins)
function(bundle name library)
  trimtab_add_plugin(trimtab_${name}_plugin ${ARGN})
  target_link_libraries(trimtab_${name}_plugin PRIVATE ${library})
  set_target_properties(trimtab_${name}_plugin PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/trimtab)
  add_dependencies(bundled_plugins trimtab_${name}_plugin)
  install(TARGETS trimtab_${name}_plugin LIBRARY DESTINATION lib/trimtab)
endfunction()

bundle(operator trimtab_package
  operator/binding_state.cc operator/hooks.cc operator/operation.cc operator/operator.cc
  operator/readiness.cc operator/removal.cc operator/rollout.cc)
bundle(instance trimtab_package instance/instance.cc instance/resource_configuration.cc)
bundle(webapp trimtab_webapp_types webapp/webapp.cc)
