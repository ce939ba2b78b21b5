"""Writes Llama-shaped GGUF models with random weights. As a script: gguf_models.py tiny|135m FILE."""

import sys
from typing import NamedTuple

import numpy as np


class Size(NamedTuple):
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    vocabulary: int


TINY = Size(layers=2, width=64, hidden=160, heads=2, kv_heads=1, vocabulary=320)
# The dimensions of SmolLM2-135M. Speed does not depend on the weights' values.
M135 = Size(layers=30, width=576, hidden=1536, heads=9, kv_heads=3, vocabulary=49152)

Q8_0_BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", 32)])


def write_model(path, size=TINY):
    """Matrices are Q8_0, and the output shares the embedding's."""
    import gguf

    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_block_count(size.layers)
    writer.add_embedding_length(size.width)
    writer.add_feed_forward_length(size.hidden)
    writer.add_head_count(size.heads)
    writer.add_head_count_kv(size.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    _add_vocabulary(writer, size.vocabulary, gguf.TokenType)

    def matrix(name, rows, columns, gain=3):
        blocks = np.empty((rows, columns // 32), Q8_0_BLOCK)
        blocks["scale"] = gain / 73 / columns**0.5
        blocks["values"] = random.integers(-127, 128, blocks["values"].shape, np.int8)
        writer.add_tensor(f"{name}.weight", blocks.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.Q8_0)

    def norm(name):
        writer.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, size.width).astype(np.float32))

    kv_width = size.width // size.heads * size.kv_heads
    matrix("token_embd", size.vocabulary, size.width, gain=1)
    norm("output_norm")
    for layer in range(size.layers):
        norm(f"blk.{layer}.attn_norm")
        matrix(f"blk.{layer}.attn_q", size.width, size.width)
        matrix(f"blk.{layer}.attn_k", kv_width, size.width)
        matrix(f"blk.{layer}.attn_v", kv_width, size.width)
        matrix(f"blk.{layer}.attn_output", size.width, size.width)
        norm(f"blk.{layer}.ffn_norm")
        matrix(f"blk.{layer}.ffn_gate", size.hidden, size.width)
        matrix(f"blk.{layer}.ffn_up", size.hidden, size.width)
        matrix(f"blk.{layer}.ffn_down", size.width, size.hidden)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_vocabulary(writer, count, kinds):
    tokens = [("<unk>", kinds.UNKNOWN), ("<s>", kinds.CONTROL), ("</s>", kinds.CONTROL)]
    tokens += [(f"<0x{byte:02X}>", kinds.BYTE) for byte in range(256)]
    tokens += [(f"▁w{number}", kinds.NORMAL) for number in range(count - len(tokens))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([0.0] * count)


if __name__ == "__main__":
    write_model(sys.argv[2], {"tiny": TINY, "135m": M135}[sys.argv[1]])
