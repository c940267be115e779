#ifndef TRIMTAB_CLIENT_INFLATER_H_
#define TRIMTAB_CLIENT_INFLATER_H_

#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace trimtab {

// Inflates a gzip stream of any number of members. libcurl's own decoder stops after the first, and
// a server writes one for each flush of a streaming list.
class Inflater {
 public:
  Inflater();
  ~Inflater();

  // Decompresses the next chunk `data`, and passes the output to `consume`.
  absl::Status Feed(std::string_view data,
                    absl::FunctionRef<absl::Status(std::string_view)> consume);

  // Whether the input so far ends at a gzip member boundary.
  bool finished() const { return is_finished_; }

 private:
  struct Stream;
  std::unique_ptr<Stream> stream_;
  bool is_finished_ = false;
};

}  // namespace trimtab

#endif  // TRIMTAB_CLIENT_INFLATER_H_
