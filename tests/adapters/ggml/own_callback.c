/* Decodes six tokens with llama.cpp, and prints a checksum of the logits. Given a second argument, it sets a
 * callback of its own that prints each node. llama-eval-callback loses the end of its log at exit. */
#include <llama.h>

static unsigned checksum(const void* data, size_t bytes) {
  unsigned sum = 0;
  for (size_t at = 0; at < bytes; ++at) sum = (sum * 31) + ((const unsigned char*)data)[at];
  return sum;
}

static bool print_node(struct ggml_tensor* node, bool is_asking, void* data) {
  (void)data;
  if (is_asking) return true;
  printf("%s %x\n", ggml_op_desc(node), node->view_src ? 0 : checksum(node->data, ggml_nbytes(node)));
  return true;
}

int main(int argc, char** argv) {
  struct llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
  struct llama_context_params params = llama_context_default_params();
  params.n_ctx = 256;
  params.n_threads = params.n_threads_batch = 1;
  params.cb_eval = argc > 2 ? print_node : NULL;
  struct llama_context* context = llama_init_from_model(model, params);
  llama_token tokens[] = {1, 300, 301, 302, 303, 304};
  if (llama_decode(context, llama_batch_get_one(tokens, 6)) != 0) return 1;
  const size_t logits = llama_vocab_n_tokens(llama_model_get_vocab(model));
  printf("logits %x\n", checksum(llama_get_logits_ith(context, -1), logits * sizeof(float)));
  return 0;
}
