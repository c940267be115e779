// A standalone code generator, which the build runs before the `trimtab` command exists.

#include <iostream>
#include <string>
#include <vector>

#include "trimtab/codegen/generate.h"

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  absl::Status status;
  if (args.size() == 3 && args[0] == "builtins") {
    status = trimtab::codegen::GenerateBuiltins(args[1], args[2]);
  } else if ((args.size() == 3 || args.size() == 4) && args[0] == "crds") {
    status = trimtab::codegen::GenerateFromCrds(args[1], args[2], args.size() == 4 ? args[3] : "")
                 .status();
  } else {
    std::cerr << "usage: trimtab-codegen crds FILE OUT_DIR [NAMESPACE]\n"
                 "       trimtab-codegen builtins DUMP OUT_DIR\n";
    return 2;
  }
  if (!status.ok()) std::cerr << "trimtab-codegen: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
