// Saves the profile of a program that ends without its exit handlers: by a signal, or by _exit.
#pragma once

namespace opprof::ggml {

// Only under `opprof run -- PROGRAM`. It takes over no signal that the program handles or ignores.
void prepare_for_sudden_death();

// Safe in a signal handler.
void save_before_death();

}  // namespace opprof::ggml
