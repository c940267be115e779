#include "trimtab/queue/cause.h"

#include <array>
#include <utility>

#include "trimtab/api/text.h"

namespace trimtab {

std::string Cause::ToString() const {
  constexpr std::array<const char*, 8> kNames = {"external", "created", "updated", "deleted",
                                                 "start-up", "resync",  "timer",   "retry"};
  return StrCat(kNames[std::to_underlying(kind)], source.empty() ? "" : " ", source);
}

}  // namespace trimtab
