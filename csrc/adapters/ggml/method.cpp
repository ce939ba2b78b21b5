#include "adapters/ggml/method.h"

#include <atomic>
#include <cstdlib>

#include "adapters/ggml/notes.h"

namespace opprof::ggml {
namespace {

Method chosen_by_variable() {
  const char* const text = std::getenv("OPPROF_GGML_METHOD");  // NOLINT(concurrency-mt-unsafe)
  const std::string name = text == nullptr ? "" : text;
  if (name == "nodes") return Method::kNodes;
  if (name == "callback") return Method::kCallback;
  if (!name.empty() && name != "hooks") {
    warn("OPPROF_GGML_METHOD is \"" + name + "\"; give hooks, nodes or callback. It is ignored.");
  }
  return Method::kHooks;
}

std::atomic<Method>& method_in_force() {
  static std::atomic<Method> method{chosen_by_variable()};
  return method;
}

}  // namespace

Method current_method() {
  const Method method = method_in_force();
  if (method != Method::kHooks) {
    note(std::string("ggml's nodes were run one at a time") +
         (method == Method::kCallback ? ", through the scheduler's callback" : "") +
         ". Each time includes waking the threads, and their work cannot be told from their waiting.");
  }
  return method;
}

void fall_back_to(Method method) {
  if (method_in_force() >= method) return;
  method_in_force() = method;
  note(
      "opprof's hooks do not reach all of this ggml, so the first graph's time is in the row ggml_graph, "
      "and not by node.");
}

}  // namespace opprof::ggml
