// Records the stack of each `throw`. This library precedes the C++ runtime in the symbol lookup
// order, so its definition is used by the whole process, including plugins.

#include <dlfcn.h>

#include <typeinfo>

#include "trimtab/base/stack_trace.h"

// The compiler predeclares __cxa_throw with its own parameter types, hence the assembler name.
extern "C" [[noreturn]] void ThrowWithStackTrace(void* exception, std::type_info* type,
                                                 void (*destructor)(void*)) __asm__("__cxa_throw");

void ThrowWithStackTrace(void* exception, std::type_info* type, void (*destructor)(void*)) {
  static const auto kRuntimeThrow =
      reinterpret_cast<decltype(&ThrowWithStackTrace)>(dlsym(RTLD_NEXT, "__cxa_throw"));
  trimtab::StackTrace::RecordThrow(exception, type);
  kRuntimeThrow(exception, type, destructor);
  __builtin_unreachable();
}
