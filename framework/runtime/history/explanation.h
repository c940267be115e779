// Encodes a processor's state and sync history as JSON, in the format that docs/why.md describes.

#ifndef TRIMTAB_RUNTIME_HISTORY_EXPLANATION_H_
#define TRIMTAB_RUNTIME_HISTORY_EXPLANATION_H_

#include "processor/processor_runtime.h"

namespace trimtab::runtime_internal {

// Implements Processor::Explain. `runtime` is null for a stopped processor.
Json Explain(const ProcessorSpec& spec, const ProcessorRuntime* runtime, ObjectKey key);

// Implements Processor::GetSlowAndFailingKeys.
Json GetSlowAndFailingKeys(const ProcessorState& processor);

}  // namespace trimtab::runtime_internal

#endif  // TRIMTAB_RUNTIME_HISTORY_EXPLANATION_H_
