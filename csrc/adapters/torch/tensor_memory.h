// `record_memory` for tensors. Nothing of it is hooked until the flag is set.
#pragma once

#include <c10/core/Device.h>

#include <optional>

#include "model_link.h"
#include "opprof_models.h"

namespace opprof::pytorch {

// Either may be called again.
void watch_tensor_memory(const ModelHost& host);
void unwatch_tensor_memory();

// tensor_memory_uses.cpp: tells what each block is for, from the ops that use it.
void watch_tensor_uses();
void unwatch_tensor_uses();

// Empty for a device whose memory is not followed.
std::optional<opprof_device> memory_device(c10::Device device);

}  // namespace opprof::pytorch
