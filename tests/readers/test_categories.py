"""Built-in categories, users' rules, and the short names of kernels. The expectations are model-labelled."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vendor_texts import DISPATCHES, GEMM, as_csv, totals

from opprof import Profile, UsageError, profiler
from opprof.analysis.categories.assignment import category_of_name
from opprof.cli import main
from opprof.model.contents import Contents
from opprof.model.kernel_names import short_name, short_names
from opprof.model.record import Record

PIECES = ["(", ")", "<", ">", "int", "*", " ", ",", "1", "2", " [int]", " [#1]", ".kd", "_" * 90]

# Names, with " | " or a line end between them.
NAMES = {
    "collective": """
        ncclDevKernel_Generic_4(ncclDevComm*) | rccl_main_kernel.kd | mscclKernel_Sum_half
        c10d::allreduce_ | c10d::wait | gloo:all_reduce | MPI_Send | Comm.Allreduce
        void vllm::cross_device_reduce_1stage<half, 2>(int)
        void deep_ep::intranode::dispatch<8, 768, 8192>(int4*) | void deep_ep::internode_ll::combine<3>(void*)
        void dispatch<true, 3, 10, 7168>(void*) | void dpsk::ep::internode::notify_dispatch<false, 4>(int*)
        combine | void mori::moe::EpDispatchIntraNodeKernel<bf16>(Args) | all-reduce-start
    """,
    "barrier": "<barrier packet> | c10d::barrier | Comm.Barrier",
    "gemm": """
        Cijk_Ailk_Bljk_HHS_BH.kd | ampere_sgemm_128x64_nn | nvjet_hsh_128x256_64x4_2x1_v_bz_coopA_TNT
        aten::addmm | sm90_xmma_gemm_bf16bf16_bf16f32
        void cutlass::Kernel2<cutlass_80_s16816gemm_relu_bf16>(Params) | MUL_MAT | MUL_MAT_ID
    """,
    "attention": """
        void flash_fwd_kernel<Flash_traits<cutlass::gemm::Shape>>(P) | fmha_cutlassF_f16 | FLASH_ATTN_EXT
        kernel_unified_attention_2d | void ck::kernel_batched_gemm_softmax_gemm_xdl<A>(B)
        void ck_tile::kentry<256, 2, ck_tile::FmhaFwdKernel<X>>(Y)
        aten::_scaled_dot_product_flash_attention_for_cpu
    """,
    "convolution": """
        sm80_xmma_fprop_implicit_gemm_f16 | miopenSp3AsmConv_v21 | aten::convolution_backward | IM2COL
    """,
    "elementwise": """
        void at::native::elementwise_kernel<128, 2, softmax_backward_impl<gemm>>(int) | aten::add_ | SILU
        ROPE | void rope_norm<true>(float*) | triton_poi_fused_convolution_relu_0 | aten::_foreach_mul_
        aten::gelu_backward
    """,
    "reduction": """
        void at::native::reduce_kernel<512, 1, ReduceOp<NormTwoOps<float>>>(R) | aten::norm | SUM_ROWS
    """,
    "softmax": """
        void cunn_SoftMaxForward<4, float>(float*) | aten::_log_softmax | SOFT_MAX
        triton_per_fused__softmax_1
    """,
    "norm": """
        LayerNormForwardCUDAKernel | void vllm::rms_norm_kernel<c10::Half>(X) | NORM | RMS_NORM+MUL
        void flashinfer::norm::RMSNormKernel<8u, half>(half*) | aten::native_batch_norm
    """,
    "concat": "void at::native::(anonymous namespace)::CatArrayBatchedCopy<int>(int*) | aten::cat | CONCAT",
    "copy": """
        __amd_rocclr_copyBuffer.kd | Memcpy HtoD (Pageable -> Device) | [CUDA memset] | aten::_to_copy | CPY
        void convert_unary<float, __half>(void const*)
    """,
    "index": """
        void at::native::index_elementwise_kernel<128, 4>(long) | GET_ROWS | aten::index_put_
        void deep_ep::layout::get_dispatch_layout<256>(long*) | void store_kvcache<2048l>(Params)
        void fbgemm_gpu::permute_2D_data_kernel<false>(int)
    """,
    "view": "aten::t | RESHAPE | aten::_unsafe_view",
    "autograd": "AddmmBackward0 | autograd::engine::evaluate_function: ConvolutionBackward0",
    "other": "void advect<ncclDataType_t, gemm_tile>(softmax_params*) | my_kernel | combine_fields",
}


def library_of(name):
    return "ggml" if name.isupper() else "torch" if re.search(r"aten::|Backward\d", name) else None


@pytest.mark.parametrize("category", NAMES)
def test_built_in_rules(category):
    names = re.split(r"\s*[|\n]\s*", NAMES[category].strip())
    found = {name: category_of_name(name, library=library_of(name)) for name in names}
    assert found == dict.fromkeys(names, category)


def test_a_name_means_what_its_library_means_by_it():
    assert category_of_name("norm", library="ggml") == "norm"
    assert category_of_name("NORM", library="engine") == "reduction"
    assert category_of_name("MyBackward0", library="torch") == "autograd"
    assert category_of_name("MyBackward0", library="engine") == "other"


def test_pytorchs_ops_get_the_categories_that_numpys_record():
    a = np.ones((4, 4))
    with profiler.profile():
        np.matmul(a, a), np.exp(a), np.mean(a), np.stack([a, a]), np.take(a, [0]), np.sort(a), np.roll(a, 1)
        np.transpose(a), np.ones_like(a), np.outer(a, a)
    recorded = {op.name: op.category for op in profiler.result().ops}
    assert len(recorded) >= 10
    assert {name: category_of_name(f"aten::{name}") for name in recorded} == recorded


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (GEMM, "gemm<float,4>"),
        ("void mul_mat_q<(ggml_type)2, 128, false>(char const*)", "mul_mat_q<2,128,false>"),
        ("_ZN2at6native13reduce_kernelILi512ENS0_7MeanOpsIfEEEEvT0_.kd", "reduce_kernel<MeanOps>"),
        ("_ZN5flash16flash_fwd_kernelI23Flash_fwd_ker", "flash_fwd_kernel"),
        ("_Z1fI" + "1AIS_S0_E" * 100 + "Evv", "f"),
        ("_ZN7cutlass6KernelINS_4gemm6kernel13GemmUniversalI", "GemmUniversal"),
        ("std::enable_if<!T7, void>::type internal::gemvx::kernel<int>(T13)", "gemvx::kernel<int>"),
        ("Cijk_Alik_Bljk_HHS_BH_MT256x256x32_MI16x16x16x1_SN.kd", "Cijk_Alik_Bljk_HHS_BH_MT256x256x32"),
        ("Memcpy HtoD (Host -> Device)", "Memcpy HtoD (Host -> Device)"),
        ("<barrier packet>", "<barrier packet>"),
    ],
)
def test_short_names(name, short):
    assert short_name(name) == short


def test_kernels_that_would_share_a_short_name_gain_what_tells_them_apart():
    add = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<{}>>(int)".format
    assert list(short_names([add("float"), add("long"), GEMM]).values()) == [
        "vectorized_elementwise_kernel<CUDAFunctor_add> [float]",
        "vectorized_elementwise_kernel<CUDAFunctor_add> [long]",
        "gemm<float,4>",
    ]


@given(st.sets(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), max_size=12))
def test_short_names_are_always_distinct(tails):
    names = {f"k{tail}" for tail in tails}
    assert len(set(short_names(names).values())) == len(names)


def test_a_table_and_a_diff_name_each_kernel_once(tmp_path, capsys):
    (tmp_path / "run").write_text("Name,Calls,TotalDurationNs\nk(float*),1,5\nk(double*),2,7\n")
    for command in (["report", tmp_path / "run"], ["diff", tmp_path / "run", tmp_path / "run"]):
        assert main(list(map(str, command))) == 0
        shown = capsys.readouterr().out
        assert (shown.count("k [float]"), shown.count("k [double]")) == (1, 1)


def test_a_compiled_call_gets_its_librarys_category_and_stays_without_a_rate():
    def record(name, library):
        return Record(name, 1, 1000, "compiled", library=library, bytes_in=8000, bytes_out=8000)

    records = record("superlu.gssv", "scipy"), record("sparse.csr_tocsc", "scipy"), record("a.scan", "mine")
    ops = Profile(Contents(records)).ops
    assert [op.category for op in ops] == ["linalg", "sparse", "compiled"]
    assert [op.bytes_per_second for op in ops] == [None] * 3


@pytest.fixture
def rules(tmp_path):
    def write(text):
        (tmp_path / "mine.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        return tmp_path / "mine.toml"

    return write


def test_users_rules_come_first_survive_a_save_and_decide_what_is_communication(load, rules):
    path = rules(
        '[[rule]]\ncategory = "Collective"\nnames = "relu"\n[[rule]]\ncategory = "mine"\npattern = "<FLOAT"'
    )
    profile = load(as_csv(DISPATCHES), categories=path)
    saved = Profile.from_json(profile.to_json())
    assert totals(saved.group_by("category")) == {"mine": (2, 12_001), "collective": (2, 6000)}
    assert saved.gpu_time[0].exposed_communication_ns == 5000
    assert load(as_csv(DISPATCHES)).with_categories(path).records == profile.records


@pytest.mark.parametrize("patterns", [r"['(x)y', '(foo)_\1']", "['x', '(?i)foo']"])
def test_each_pattern_stands_on_its_own(load, rules, patterns):
    path = rules(f'[[rule]]\ncategory = "mine"\npattern = {patterns}')
    profile = load("Name,Calls,TotalDurationNs\nfoo_foo,1,5\nbar,1,7\n", categories=path)
    assert totals(profile.group_by("category")) == {"mine": (1, 5), "other": (1, 7)}


def test_the_command_shows_short_names_and_which_rule_matched(tmp_path, rules, capsys):
    (tmp_path / "run").write_text(as_csv(DISPATCHES))
    path = rules('[[rule]]\ncategory = "mine"\nfunction = "^rel"')
    assert main(["report", str(tmp_path / "run"), "--categories", str(path), "--show-rules"]) == 0
    shown = capsys.readouterr().out
    assert 'mine.toml, rule 1: the function has "rel"' in shown
    assert 'the function has "nccl"' in shown
    assert main(["report", str(tmp_path / "run")]) == 0
    shown = capsys.readouterr().out
    assert "gemm<float,4>" in shown
    assert "[clone" not in shown
    assert "gpu:1 busy 10.0 µs (83.3%), idle 2.00 µs (16.7%)" in shown


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule]\n", "not valid TOML.*line 1"),
        ('gemm = ["a"]', "'gemm' is not a rule. Write each rule as"),
        ("", "no list of rules"),
        ('[[rule]]\npattern = "a"', "rule 1: it needs a category"),
        ('[[rule]]\ncategory = "a"', "rule 1: it needs something to match"),
        ('[[rule]]\ncategory = "a"\npatterns = "a"', "'patterns' is not a key of a rule; use pattern"),
        ('[[rule]]\ncategory = "a"\npattern = "("', "pattern is not a regular expression"),
        ('[[rule]]\ncategory = "a"\nnames = []', "names must be a text"),
    ],
)
def test_a_bad_rule_is_named(load, rules, text, message):
    with pytest.raises(UsageError, match=f"mine.toml.*{message}"):
        load(as_csv(DISPATCHES), categories=rules(text))
