#ifndef TRIMTAB_BASE_RANDOM_H_
#define TRIMTAB_BASE_RANDOM_H_

#include <cstddef>
#include <string>

namespace trimtab {

// Returns `size` lower-case consonants and digits from /dev/urandom. The result is valid in an
// object name, and is suitable for a password at 4.7 bits of entropy per character.
std::string RandomText(size_t size);

}  // namespace trimtab

#endif  // TRIMTAB_BASE_RANDOM_H_
