// Fuzz targets for Trimtab's own parsers. Each checks properties that must hold for any input.

#ifndef TRIMTAB_TEST_FUZZ_TARGETS_H_
#define TRIMTAB_TEST_FUZZ_TARGETS_H_

#include <string>
#include <string_view>
#include <vector>

namespace trimtab::fuzz {

struct Target {
  std::string name;
  // Returns whether the parser accepted `input`. Throws std::logic_error if a property is violated.
  bool (*run)(std::string_view input);
  std::vector<std::string> seeds;  // Inputs for which `run` returns true.
};

std::vector<Target> GetTargets();

}  // namespace trimtab::fuzz

#endif  // TRIMTAB_TEST_FUZZ_TARGETS_H_
