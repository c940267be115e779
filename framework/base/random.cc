#include "trimtab/base/random.h"

#include <random>
#include <string_view>

namespace trimtab {

std::string RandomText(size_t size) {
  constexpr std::string_view kAlphabet = "bcdfghjklmnpqrstvwxz2456789";
  std::random_device random("/dev/urandom");
  std::uniform_int_distribution<size_t> distribution(0, kAlphabet.size() - 1);
  std::string text(size, ' ');
  for (char& c : text) c = kAlphabet[distribution(random)];
  return text;
}

}  // namespace trimtab
