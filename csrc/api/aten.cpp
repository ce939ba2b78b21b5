#include "costs/aten/models.h"
#include "opprof_aten.h"

const opprof_aten_model* opprof_aten_find_model(const char* name) { return opprof::aten::find_model(name); }

opprof_aten_work opprof_aten_work_of(const opprof_aten_model* model) {
  return model != nullptr ? model->work : OPPROF_ATEN_OTHER_WORK;
}

void opprof_aten_estimate(const opprof_aten_model* model, const opprof_aten_call* call,
                          opprof_aten_cost* cost) {
  opprof_aten_call given = *call;
  if (given.results == nullptr) given.result_count = 0;
  opprof::aten::estimate(model, given, *cost);
}
