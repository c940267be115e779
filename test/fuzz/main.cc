// trimtab-fuzz TARGET CORPUS_DIRECTORY [LIBFUZZER_FLAG...]
//
// Runs libFuzzer on TARGET. Without arguments it lists the targets.

#include <filesystem>
#include <iostream>

#include "targets.h"
#include "trimtab/api/files.h"

extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t*, size_t));

int main(int argc, char** argv) {
  static bool (*run_target)(std::string_view) = nullptr;
  for (const auto& [name, function, seeds] : trimtab::fuzz::GetTargets()) {
    if (argc < 3) std::cout << name << '\n';
    if (argc < 3 || name != argv[1]) continue;
    run_target = function;
    std::error_code ignored_error;  // argv[2] may be a file: a single input to reproduce.
    std::filesystem::create_directories(argv[2], ignored_error);
    for (size_t i = 0; i < seeds.size(); ++i)
      trimtab::WriteFile(argv[2] + ("/seed-" + std::to_string(i)), seeds[i]).IgnoreError();
  }
  if (run_target == nullptr) return argc < 3 ? 0 : 2;
  argv[1] = argv[0];
  --argc;
  ++argv;
  return LLVMFuzzerRunDriver(&argc, &argv, [](const uint8_t* data, size_t size) {
    run_target({reinterpret_cast<const char*>(data), size});
    return 0;
  });
}
