trimtab_layer(base
  SOURCES
    backoff.cc cancellation.cc clock.cc crash_handler.cc crash_journal.cc log.cc log_writer.cc
    metrics.cc random.cc signals.cc stack_trace.cc subprocess.cc trace.cc
  PUBLIC trimtab::support absl::synchronization Threads::Threads
  PRIVATE glog::glog prometheus-cpp::core)

# libbacktrace, unlike std::stacktrace, reports inlined functions and works in a signal handler.
# Debian ships it in the directory of its own GCC, whose other headers must not take precedence.
file(GLOB system_gcc_directories /usr/lib/gcc/*/*)
find_path(BACKTRACE_INCLUDE_DIR backtrace.h PATHS ${system_gcc_directories} PATH_SUFFIXES include
  REQUIRED)
find_library(BACKTRACE_LIBRARY backtrace PATHS ${system_gcc_directories} REQUIRED)
target_compile_options(trimtab_base PRIVATE -idirafter${BACKTRACE_INCLUDE_DIR})
target_link_libraries(trimtab_base PRIVATE ${BACKTRACE_LIBRARY})
target_link_options(trimtab_base PRIVATE LINKER:--exclude-libs,libbacktrace.a)
