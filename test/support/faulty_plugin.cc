// A processor that injects the fault named by a Widget's spec.text, and otherwise copies spec.size
// to the status.

#include <trimtab/trimtab.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "widget.h"

namespace trimtab {
namespace {

// The three variables below are volatile so that the compiler cannot optimize the faults away.
int* volatile null_pointer = nullptr;
void (*volatile null_function)() = nullptr;
volatile int64_t counter = 0;

[[gnu::always_inline]] inline void WriteThroughNullPointer() { *null_pointer = 1; }

[[gnu::noinline]] void RecurseWithoutLimit() {
  if (counter >= 0) RecurseWithoutLimit();
  counter = counter + 1;
}

[[gnu::noinline]] void FreeTwice() {
  void* volatile block = std::malloc(4096);
  void* volatile next_block = std::malloc(4096);
  std::free(block);
  std::free(block);
  std::free(next_block);
}

[[gnu::noinline]] void ThrowRuntimeError() { throw std::runtime_error("test exception"); }

[[gnu::noinline]] void RethrowAfterAnotherException() {
  try {
    ThrowRuntimeError();
  } catch (const std::runtime_error&) {
    try {
      throw std::logic_error("inner exception");
    } catch (const std::logic_error&) {
      counter = 0;
    }
    throw;
  }
}

[[gnu::noinline]] void BlockForever() {
  while (counter >= 0) pause();
}

[[gnu::noinline]] void SpinUntilCancelled(const Context& ctx) {
  while (!ctx.cancellation().cancelled()) {
    for (int index = 0; index < 1'000'000; ++index) counter = counter + 1;
  }
}

[[gnu::noinline]] void LeakMemory() {
  static char* volatile block = nullptr;
  if (block != nullptr) return;
  block = new char[64 << 20];
  block[0] = 1;
}

Result SyncWidget(Context& ctx, const Widget& widget) {
  const std::string fault = widget.spec.text.value_or("");
  LogInfo("syncing", {{"fault", fault}});
  if (fault == "segfault") WriteThroughNullPointer();
  if (fault == "overflow") RecurseWithoutLimit();
  if (fault == "double-free") FreeTwice();
  if (fault == "throw") RethrowAfterAnotherException();
  if (fault == "throw-in-thread") std::jthread(ThrowRuntimeError).join();
  if (fault == "null-call") null_function();
  if (fault == "hang") BlockForever();
  if (fault == "spin") SpinUntilCancelled(ctx);
  if (fault == "leak") LeakMemory();
  if (fault == "flood") {
    for (int line = 0; line < 5000; ++line) LogInfo(std::string(1000, 'x'));
  }
  return ctx.SetStatus(widget, {.size = widget.spec.size});
}

}  // namespace
}  // namespace trimtab

TRIMTAB_PLUGIN(processors) { processors.For<Widget>("faulty").Sync(trimtab::SyncWidget); }
