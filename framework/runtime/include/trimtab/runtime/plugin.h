// A plugin is a source file with one TRIMTAB_PLUGIN block, which declares its processors.
//
//   TRIMTAB_PLUGIN(processors) { processors.For<WebApp>("webapp").Sync(Sync); }
//
// `trimtab run --plugin` loads a plugin that is built as a shared library. A program that links the
// source file directly calls the function trimtab_register_plugin. Plugins are never unloaded.

#ifndef TRIMTAB_RUNTIME_PLUGIN_H_
#define TRIMTAB_RUNTIME_PLUGIN_H_

#include <string>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "trimtab/runtime/version.h"

namespace trimtab {

class ProcessorMap;

// Loads the library at `path`, and calls its TRIMTAB_PLUGIN block with `processors`. Returns
// FailedPrecondition, before any of the library's code runs, if the library was built against other
// Trimtab headers, another Abseil or another C++ standard library.
absl::Status LoadPlugin(const std::string& path, ProcessorMap& processors);

}  // namespace trimtab

// The function that a TRIMTAB_PLUGIN block defines.
extern "C" [[gnu::visibility("default")]] void trimtab_register_plugin(
    trimtab::ProcessorMap& processors);

// Returns `stamp`. This function exists for its ELF symbol version, which is the digest of
// Trimtab's headers. Every plugin calls the function, so the linker records that digest in the
// plugin, where LoadPlugin checks it.
extern "C" [[gnu::visibility("default")]] const char* trimtab_header_stamp(const char* stamp);

#define TRIMTAB_INTERNAL_QUOTE(text) #text
#define TRIMTAB_INTERNAL_TEXT(macro) TRIMTAB_INTERNAL_QUOTE(macro)

#if defined(_LIBCPP_VERSION)
#define TRIMTAB_INTERNAL_LIBRARY "libc++"
#elif defined(_GLIBCXX_DEBUG)
#define TRIMTAB_INTERNAL_LIBRARY "libstdc++ in debug mode"
#else
#define TRIMTAB_INTERNAL_LIBRARY "libstdc++ ABI " TRIMTAB_INTERNAL_TEXT(_GLIBCXX_USE_CXX11_ABI)
#endif

// The ABI stamp is a string in each plugin that names the versions of Trimtab, Abseil and the C++
// standard library. LoadPlugin finds the stamp by this prefix, and requires the rest to equal the
// loading program's TRIMTAB_INTERNAL_ABI.
#define TRIMTAB_INTERNAL_STAMP_MARK "TRIMTAB-PLUGIN-FOR:"
#define TRIMTAB_INTERNAL_ABI                                    \
  "Trimtab " TRIMTAB_VERSION ", Abseil " TRIMTAB_INTERNAL_TEXT( \
      ABSL_OPTION_INLINE_NAMESPACE_NAME) ", " TRIMTAB_INTERNAL_LIBRARY

// NOLINTBEGIN(bugprone-macro-parentheses): `processors` is a parameter's name.
#define TRIMTAB_PLUGIN(processors)                                               \
  extern "C" [[gnu::visibility("default")]] const char* trimtab_plugin_stamp() { \
    return trimtab_header_stamp(TRIMTAB_INTERNAL_STAMP_MARK TRIMTAB_INTERNAL_ABI \
                                "\0" TRIMTAB_INTERNAL_HEADER_STAMP);             \
  }                                                                              \
  extern "C" void trimtab_register_plugin(::trimtab::ProcessorMap& processors)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // TRIMTAB_RUNTIME_PLUGIN_H_
