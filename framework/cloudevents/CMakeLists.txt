find_package(cpprestsdk REQUIRED)
trimtab_layer(cloudevents
  SOURCES dispatcher.cc event.cc http_binding.cc http_sender.cc unowned_socket.cc
  PUBLIC trimtab::base trimtab::codec
  PRIVATE Boost::headers cpprestsdk::cpprest OpenSSL::SSL)
set_source_files_properties(unowned_socket.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # <linux/tcp.h>
# In C++23 mode, Clang rejects cpprestsdk's json.h because it destroys an incomplete type.
set_source_files_properties(http_sender.cc PROPERTIES COMPILE_OPTIONS -std=c++20)
