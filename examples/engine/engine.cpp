// engine.c with the C++ wrapper: threads share each layer's matrix product, and the first then applies the
// activation.
#include <pthread.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <opprof.hpp>
#include <thread>
#include <vector>

namespace {

constexpr size_t kWidth = 256;
constexpr size_t kThreads = 2;
constexpr int kSteps = 20;
constexpr std::array kLayerNames{"layer 0", "layer 1", "layer 2"};

using Vector = std::array<float, kWidth>;

class Engine {
 public:
  Engine() : weights_(kLayerNames.size() * kWidth * kWidth) {
    const auto bytes = static_cast<int64_t>(weights_.size() * sizeof(float));
    opprof_allocated(weights_.data(), bytes, 0, opprof_define_op("weights", nullptr), 0);
    for (size_t at = 0; at < weights_.size(); ++at)
      weights_[at] = (static_cast<float>(at * 37 % 101) - 50) / 64;
    for (size_t at = 0; at < kWidth; ++at) state_[at] = static_cast<float>(at % 7);
    pthread_barrier_init(&barrier_, nullptr, kThreads);
    matvec_.dtype("float32")
        .moves((kWidth + 1) * sizeof(Vector), sizeof(Vector))
        .computes(2.0 * kWidth * kWidth);
    softsign_.dtype("float32").moves(sizeof(Vector), sizeof(Vector)).computes(3.0 * kWidth);
  }

  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  ~Engine() {
    pthread_barrier_destroy(&barrier_);
    opprof_freed(weights_.data(), 0);
  }

  void run_steps(size_t thread) {
    for (int step = 0; step < kSteps; ++step) {
      for (size_t layer = 0; layer < kLayerNames.size(); ++layer) {
        const opprof::Scope scope(kLayerNames[layer]);
        matvec(layer, thread);
        // Extra runs write to scratch memory, so the result is the same with any warmup and rerun.
        if (thread == 0) opprof::run(softsign_, [this] { softsign(state_); }, [this] { softsign(scratch_); });
        pthread_barrier_wait(&barrier_);
      }
    }
  }

  float result() const { return state_[0]; }

 private:
  void matvec(size_t layer, size_t thread) {
    // The first thread's call is the op's. The others add only their work and their wait.
    opprof::Call call(matvec_, thread == 0 ? 0 : OPPROF_ASSISTS);
    for (size_t row = thread * kWidth / kThreads; row < (thread + 1) * kWidth / kThreads; ++row) {
      const float* weight = &weights_[((layer * kWidth) + row) * kWidth];
      float sum = 0;
      for (size_t column = 0; column < kWidth; ++column) sum += weight[column] * state_[column];
      product_[row] = sum;
    }
    call.sync();
    pthread_barrier_wait(&barrier_);
  }

  void softsign(Vector& result) const {
    for (size_t at = 0; at < kWidth; ++at) result[at] = product_[at] / (1 + std::abs(product_[at]));
  }

  std::vector<float> weights_;
  Vector state_{};
  Vector product_{};
  Vector scratch_{};
  pthread_barrier_t barrier_{};
  opprof::Work matvec_{"matvec"};
  opprof::Work softsign_{"softsign"};
};

}  // namespace

int main() {
  Engine engine;
  std::vector<std::thread> helpers;
  for (size_t thread = 1; thread < kThreads; ++thread)
    helpers.emplace_back(&Engine::run_steps, &engine, thread);
  engine.run_steps(0);
  for (std::thread& helper : helpers) helper.join();
  std::printf("%a\n", engine.result());
}
