# The toolchain file of the sanitizer presets: Clang on the C++ library of the GCC on PATH.
# TRIMTAB_SANITIZERS is the argument of -fsanitize.
set(CMAKE_CXX_COMPILER clang++-19)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TRIMTAB_SANITIZERS)

function(get_library_directory variable)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
  file(REAL_PATH ${path} path)
  cmake_path(GET path PARENT_PATH ${variable})
  return(PROPAGATE ${variable})
endfunction()

get_library_directory(clang_runtime_directory
  ${CMAKE_CXX_COMPILER} -print-libgcc-file-name --rtlib=compiler-rt)
get_library_directory(gcc_directory c++ -print-libgcc-file-name)
get_library_directory(libstdcxx_directory c++ -print-file-name=libstdc++.so.6)

string(JOIN " " CMAKE_CXX_FLAGS_INIT
  -fsanitize=${TRIMTAB_SANITIZERS} -fno-sanitize-recover=all -shared-libsan
  -O1 -gline-tables-only -fno-omit-frame-pointer -DNDEBUG -DTRIMTAB_SANITIZED
  --gcc-install-dir=${gcc_directory} -Wno-unused-command-line-argument
  -Wl,-rpath,${clang_runtime_directory} -Wl,-rpath,${libstdcxx_directory})
file(GLOB TRIMTAB_LIBFUZZER ${clang_runtime_directory}/libclang_rt.fuzzer_no_main-${CMAKE_HOST_SYSTEM_PROCESSOR}.a)
