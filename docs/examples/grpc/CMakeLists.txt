# The test is built only if gRPC is installed. On Debian, install libgrpc++-dev and pkgconf.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(grpc QUIET IMPORTED_TARGET grpc++)
endif()
if(grpc_FOUND)
  trimtab_add_test(live_channel_test live_channel_test.cc)
  target_link_libraries(live_channel_test PRIVATE trimtab::resolver PkgConfig::grpc)
endif()
