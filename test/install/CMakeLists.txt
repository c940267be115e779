add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR})
add_test(NAME fetch-content
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetch_content_test.sh ${PROJECT_SOURCE_DIR})
set_tests_properties(fetch-content PROPERTIES SKIP_RETURN_CODE 77)

# install_test.sh builds embedding.cc against the installation. This target exists for the linter.
add_executable(embedding EXCLUDE_FROM_ALL embedding.cc)
target_link_libraries(embedding PRIVATE trimtab::election CURL::libcurl glog::glog)
