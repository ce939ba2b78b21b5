// A session with a fake device, and the calls that an adapter would make on it.
#pragma once

#include "rig.h"

namespace opprof::testing {

// A base of its own, so that the device outlives the session's threads.
struct WithDevice {
  Log log;
  FakeDevice device{log};
};

struct DeviceRig : WithDevice, Rig {  // NOLINT(misc-multiple-inheritance): see WithDevice
  Queue queue(Stream stream = nullptr) { return {&device, session.device_id(device), stream}; }

  // A launch takes the host 5 ns.
  void launch(const Description& description, int64_t device_ns, Repeater* repeater = nullptr,
              Stream stream = nullptr) {
    Call call(thread);
    call.time_on(queue(stream), Call::Timing::kAlways);
    if (repeater != nullptr) call.repeat_before(*repeater);
    call.start();
    log.add("own");
    clock.advance(5);
    device.work(device_ns, stream);
    call.stop();
    if (repeater != nullptr) call.repeat_after(*repeater);
    call.record(description);
  }

  FakeRepeater repeater_with(const std::function<bool()>& run) {
    FakeRepeater repeater(clock, {5});
    repeater.on_step = [this, run](const std::string& step) {
      if (step != "prepare" && step != "discard") log.add(step);
      return step != "run" || run();
    };
    return repeater;
  }

  size_t count_of(const std::string& word) const {
    size_t count = 0;
    for (size_t at = log.text.find(word); at != std::string::npos; at = log.text.find(word, at + 1)) ++count;
    return count;
  }
};

}  // namespace opprof::testing
