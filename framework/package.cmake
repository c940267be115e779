# What find_package(trimtab) reads, from an installation or from the build directory, and the .deb.
include(CMakePackageConfigHelpers)
set(package_dir ${PROJECT_BINARY_DIR}/lib/cmake/trimtab)
file(WRITE ${package_dir}/trimtab-config.cmake [[
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/trimtab-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/functions.cmake)
]])
configure_file(${CMAKE_CURRENT_LIST_DIR}/functions.cmake ${package_dir} COPYONLY)
write_basic_package_version_file(${package_dir}/trimtab-config-version.cmake
  COMPATIBILITY SameMinorVersion)
export(EXPORT trimtab NAMESPACE trimtab:: FILE ${package_dir}/trimtab-targets.cmake)

install(EXPORT trimtab NAMESPACE trimtab:: FILE trimtab-targets.cmake DESTINATION lib/cmake/trimtab)
install(FILES ${package_dir}/trimtab-config.cmake ${package_dir}/trimtab-config-version.cmake
  ${package_dir}/functions.cmake DESTINATION lib/cmake/trimtab)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/manifests DESTINATION share/trimtab)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/trimtab)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "Trimtab maintainers")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "C++ framework for Kubernetes controllers, and its operator")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libabsl-dev)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "make, libgtest-dev, libgmock-dev, libjemalloc2, openssl")
  include(CPack)
endif()
