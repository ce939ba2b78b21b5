/* What an engine says of a run, for the head of its report. docs/reference/c-api.md is the guide. */
#ifndef OPPROF_ABOUT_H
#define OPPROF_ABOUT_H

#include "opprof.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A line for this session, such as "Model" and "tiny.gguf, Q8_0". A title may have several, and a repeated
 * line is kept once. Those after the first 256 are dropped. Since version 2. */
OPPROF_EXPORT void opprof_about(const char* title, const char* text);

#ifdef __cplusplus
}
#endif

#endif
