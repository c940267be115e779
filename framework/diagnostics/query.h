#ifndef TRIMTAB_DIAGNOSTICS_QUERY_H_
#define TRIMTAB_DIAGNOSTICS_QUERY_H_

#include <map>
#include <string>

namespace trimtab::diagnostics_internal {

using QueryParameters = std::map<std::string, std::string>;

std::string PercentDecode(const std::string& text);

// Parses a URL query without its "?". Values are converted to valid UTF-8.
QueryParameters ParseQuery(const std::string& query);
std::string FormatQuery(const QueryParameters& parameters);

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_QUERY_H_
