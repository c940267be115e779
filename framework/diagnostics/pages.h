#ifndef TRIMTAB_DIAGNOSTICS_PAGES_H_
#define TRIMTAB_DIAGNOSTICS_PAGES_H_

#include "query.h"
#include "trimtab/diagnostics/endpoints.h"

namespace trimtab::diagnostics_internal {

// Handles /why?kind=&namespace=&name=. Responds with an array of Processor::Explain results, or
// with 404 if no processor syncs that kind.
ServerResponse HandleWhyRequest(const DiagnosticsTarget& target, QueryParameters parameters);

// Handles /status. With ?processor=&key=, the page shows the timeline of that key.
ServerResponse HandleStatusRequest(const DiagnosticsTarget& target, QueryParameters parameters);

}  // namespace trimtab::diagnostics_internal

#endif  // TRIMTAB_DIAGNOSTICS_PAGES_H_
