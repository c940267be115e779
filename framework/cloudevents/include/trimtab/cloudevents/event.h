// An event of CloudEvents 1.0.
//
//   CloudEvent event{.type = "com.example.backup.done", .source = "/backups", .subject = "orders",
//                    .content_type = "application/json", .data = R"({"bytes":1024})"};

#ifndef TRIMTAB_CLOUDEVENTS_EVENT_H_
#define TRIMTAB_CLOUDEVENTS_EVENT_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace trimtab {

// Attributes are UTF-8 text, and `data` is arbitrary bytes. Only `type` and `source` are required.
struct CloudEvent {
  std::string type{};
  std::string source{};  // A URI reference.
  std::string id{};      // Defaults to a random UUID.
  std::string subject{};
  std::optional<absl::Time> time{};  // Defaults to the time of Publish.
  std::string data_schema{};
  // Names consist of lower-case letters and digits.
  std::map<std::string, std::string> extensions{};
  std::string content_type{};  // The media type of `data`, in printable ASCII.
  std::string data{};
};

// Returns InvalidArgument, naming the attribute, if `event` violates a constraint above.
absl::Status Validate(const CloudEvent& event);

// Returns a random UUID.
std::string NewEventId();

// Percent-decodes the value of a ce- header. Invalid UTF-8 bytes become "?".
std::string DecodeAttributeHeader(std::string_view value);

}  // namespace trimtab

#endif  // TRIMTAB_CLOUDEVENTS_EVENT_H_
