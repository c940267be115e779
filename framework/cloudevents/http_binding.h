// Encodes events as HTTP messages, following the CloudEvents HTTP binding and JSON format.

#ifndef TRIMTAB_CLOUDEVENTS_HTTP_BINDING_H_
#define TRIMTAB_CLOUDEVENTS_HTTP_BINDING_H_

#include <string>
#include <utility>
#include <vector>

#include "trimtab/cloudevents/dispatcher.h"

namespace trimtab {

// The HTTP headers and body that carry one event.
struct EventMessage {
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
};

// Encodes `event` in the content mode of `options`. `event` must be valid and have its id and time
// set.
EventMessage EncodeEventMessage(CloudEvent event, const DispatcherOptions& options);

// Calls visit(name, value) for each attribute that is set, except the time and the content type. An
// extension with an empty value counts as set.
template <class Visit>
void ForEachTextAttribute(const CloudEvent& event, Visit visit) {
  visit("type", event.type);
  visit("source", event.source);
  visit("id", event.id);
  if (!event.subject.empty()) visit("subject", event.subject);
  if (!event.data_schema.empty()) visit("dataschema", event.data_schema);
  for (const auto& [name, value] : event.extensions) visit(name, value);
}

}  // namespace trimtab

#endif  // TRIMTAB_CLOUDEVENTS_HTTP_BINDING_H_
