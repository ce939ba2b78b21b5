#include "adapters/ggml/model_files.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "adapters/ggml/symbol.h"

namespace opprof::ggml {
namespace {

// By `general.file_type`, which is llama.cpp's `llama_ftype`.
constexpr std::array kFileTypes{"F32",    "F16",    "Q4_0",    "Q4_1",      "",       "",        "",
                                "Q8_0",   "Q5_0",   "Q5_1",    "Q2_K",      "Q3_K_S", "Q3_K_M",  "Q3_K_L",
                                "Q4_K_S", "Q4_K_M", "Q5_K_S",  "Q5_K_M",    "Q6_K",   "IQ2_XXS", "IQ2_XS",
                                "Q2_K_S", "IQ3_XS", "IQ3_XXS", "IQ1_S",     "IQ4_NL", "IQ3_S",   "IQ3_M",
                                "IQ2_S",  "IQ2_M",  "IQ4_XS",  "IQ1_M",     "BF16",   "",        "",
                                "",       "TQ1_0",  "TQ2_0",   "MXFP4_MOE", "NVFP4",  "Q1_0"};

class HeaderReader {
 public:
  HeaderReader(void* library, const GgufHeader* header) : library_(library), header_(header) {}

  // `absent` if the key is missing or has another type, for which ggml would abort.
  template <class Value>
  Value value(const char* key, int type, const char* getter, Value absent) const {
    int32_t (*const find_key)(const GgufHeader*, const char*) = Symbol(library_, "gguf_find_key");
    const int32_t index = find_key(header_, key);
    return index < 0 || ask<int>("gguf_get_kv_type", index) != type ? absent : ask<Value>(getter, index);
  }

  // Gives the name of the type with most bytes.
  std::string add_tensors(ModelFile& model) const {
    int32_t (*const count)(const GgufHeader*) = Symbol(library_, "gguf_get_n_tensors");
    int (*const type_of)(const GgufHeader*, int64_t) = Symbol(library_, "gguf_get_tensor_type");
    size_t (*const bytes_of)(const GgufHeader*, int64_t) = Symbol(library_, "gguf_get_tensor_size");
    size_t (*const type_size)(int) = Symbol(library_, "ggml_type_size");
    int64_t (*const block_size)(int) = Symbol(library_, "ggml_blck_size");
    const char* (*const type_name)(int) = Symbol(library_, "ggml_type_name");
    std::map<int, size_t> bytes_by_type;
    for (int32_t at = 0; at < count(header_); ++at)
      bytes_by_type[type_of(header_, at)] += bytes_of(header_, at);
    std::pair<size_t, std::string> commonest;
    for (const auto& [type, bytes] : bytes_by_type) {
      model.bytes += static_cast<int64_t>(bytes);
      model.parameters +=
          static_cast<int64_t>(bytes / std::max<size_t>(type_size(type), 1)) * block_size(type);
      commonest = std::max(commonest, {bytes, type_name(type)});
    }
    return commonest.second;
  }

 private:
  template <class Value>
  Value ask(const char* name, int64_t index) const {
    Value (*const getter)(const GgufHeader*, int64_t) = Symbol(library_, name);
    return getter(header_, index);
  }

  void* library_;
  const GgufHeader* header_;
};

struct WeightBuffers {
  std::mutex mutex;
  std::map<Buffer*, std::shared_ptr<const ModelFile>> models;
};

// Never destroyed: threads may compute while the process exits.
WeightBuffers& weight_buffers() {
  static auto& all = *new WeightBuffers;
  return all;
}

thread_local std::shared_ptr<const ModelFile> last_read;

// Three digits and a prefix, without the program's locale.
std::string scaled(int64_t amount, const std::array<const char*, 5>& units) {
  size_t unit = 0;
  auto value = static_cast<double>(amount);
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  const size_t decimals = unit == 0 || value >= 99.95 ? 0 : 1 + static_cast<size_t>(value < 9.995);
  for (size_t decimal = 0; decimal < decimals; ++decimal) value *= 10;
  std::string digits = std::to_string(std::llround(value));
  if (decimals > 0) digits.insert(digits.size() - decimals, ".");
  return digits + units[unit];
}

}  // namespace

std::string ModelFile::description() const {
  if (bytes == 0) return path;
  return path + ": " + architecture + (architecture.empty() ? "" : " ") + quantisation + ", " +
         scaled(parameters, {"", "K", "M", "B", "T"}) + " parameters, " +
         scaled(bytes, {" B", " kB", " MB", " GB", " TB"});
}

void note_gguf_header(void* reader, const char* path, const GgufHeader* header) {
  ModelFile model;
  model.path = path;
  try {
    const HeaderReader file(library_with(reader), header);
    const bool is_later_part = file.value<uint16_t>("split.no", kGgufUint16, "gguf_get_val_u16", 0) > 0;
    if (is_later_part && last_read) {
      model = *last_read;
      file.add_tensors(model);
    } else {
      const auto type =
          file.value<uint32_t>("general.file_type", kGgufUint32, "gguf_get_val_u32", UINT32_MAX);
      const std::string commonest = file.add_tensors(model);
      const bool is_named = type < kFileTypes.size() && *kFileTypes[type] != '\0';
      model.quantisation = is_named ? kFileTypes[type] : "mostly " + commonest;
      model.architecture = file.value("general.architecture", kGgufString, "gguf_get_val_str", "");
    }
  } catch (const Unrecognised&) {
    model.bytes = 0;
  }
  last_read = std::make_shared<const ModelFile>(std::move(model));
}

void note_buffer_usage(Buffer* buffer, int usage) {
  WeightBuffers& known = weight_buffers();
  const std::scoped_lock lock(known.mutex);
  if (usage == kUsageWeights && last_read) {
    known.models[buffer] = last_read;
  } else {
    known.models.erase(buffer);
  }
}

std::shared_ptr<const ModelFile> model_in(Buffer* buffer) {
  WeightBuffers& known = weight_buffers();
  const std::scoped_lock lock(known.mutex);
  const auto found = known.models.find(buffer);
  return found == known.models.end() ? nullptr : found->second;
}

std::shared_ptr<const ModelFile> model_of(const Library& ggml, Nodes nodes) {
  for (size_t at = 0; at < std::min(nodes.count, kNodesOfFirstLayer); ++at) {
    for (const Tensor* input : nodes[at].src) {
      // A freed buffer's address may have come back for another use.
      if (input != nullptr && input->buffer != nullptr &&
          ggml.buffer_get_usage(input->buffer) == kUsageWeights)
        return model_in(input->buffer);
    }
  }
  return nullptr;
}

}  // namespace opprof::ggml
