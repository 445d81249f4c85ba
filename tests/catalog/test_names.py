import pytest

from breakeven.catalog.names import accelerator_id, model_id
from breakeven.catalog.starter import starter_aliases, starter_ids, starter_records


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("NVIDIA H100 80GB HBM3", "h100-sxm"),
        ("H100_SXM", "h100-sxm"),
        ("H100SXM5", "h100-sxm"),
        ("8xH100 HGX", "h100-sxm"),
        ("H100 p5.48xlarge", "h100-sxm"),
        ("H100 a3-highgpu-8g", "h100-sxm"),
        ("H100 gpu-h100-sxm_1gpu-16vcpu-200gb", "h100-sxm"),
        ("H100 gpu_1x_h100_pcie", "h100-pcie"),
        ("H100 Standard_NC40ads_H100_v5", "h100-nvl"),
        ("NVIDIA H100 NVL", "h100-nvl"),
        ("NVIDIA A100-SXM4-80GB", "a100-80gb-sxm"),
        ("A100-80GB Standard_NC24ads_A100_v4", "a100-80gb-pcie"),
        ("A100 p4d.24xlarge", "a100-40gb"),
        ("NVIDIA H200", "h200-sxm"),
        ("AMD Instinct MI300X OAM", "mi300x"),
        ("NVIDIA B300 288GB HGX", "b300"),
        ("nvidia-l4", "l4"),
    ],
)
def test_a_name_that_tells_the_accelerator_is_linked(text, wanted):
    assert accelerator_id(text) == wanted


@pytest.mark.parametrize(
    "text",
    [
        *(
            "H100",
            "H100 80GB",
            "A100",
            "A100-80GB",
            "A100 SXM4",
            "H200 NVL",
            "H100 SXM 94GB",
            "H100 SXM or PCIe",
        ),
        *("GH200", "GB200", "GB300 NVL72", "L40", "A3000", "MI300A", "H200 or B200", "L4 12GB", ""),
        "A100-SXM4-40GB MIG 1g.5gb",
    ],
)
def test_a_name_that_leaves_doubt_is_no_accelerator(text):
    assert accelerator_id(text) is None


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("meta-llama/Llama-3.3-70B-Instruct", "llama-3.3-70b"),
        ("nvidia/Llama-3.3-70B-Instruct-FP8", "llama-3.3-70b"),
        ("us.meta.llama3-3-70b-instruct-v1:0", "llama-3.3-70b"),
        ("accounts/fireworks/models/llama-v3p3-70b-instruct", "llama-3.3-70b"),
        ("databricks-meta-llama-3-1-8b-instruct", "llama-3.1-8b"),
        ("llama3.3:70b", "llama-3.3-70b"),
        ("/models/gpt-oss-120b/", "gpt-oss-120b"),
        ("nvidia.nemotron-nano-3-30b", "nemotron-3-nano-30b-a3b"),
        ("qwen.qwen3-32b-v1:0", "qwen3-32b"),
        ("mistral.mixtral-8x7b-instruct-v0:1", "mixtral-8x7b"),
        ("deepseek/deepseek-r1-turbo", "deepseek-r1"),
        ("accounts/fireworks/models/deepseek-v3p2", "deepseek-v3.2"),
        ("zai.glm-5", "glm-5"),
        ("meta.llama4-scout-17b-instruct-v1:0", "llama-4-scout"),
        ("meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8", "llama-4-maverick"),
        ("qwen/qwen3-coder", "qwen3-coder-480b-a35b"),
    ],
)
def test_a_hosts_name_for_an_open_model_is_linked(text, wanted):
    assert model_id(text) == wanted


@pytest.mark.parametrize(
    "text",
    [
        "deepseek-ai/DeepSeek-R1-Distill-Llama-70B",
        "tokyotech-llm/Llama-3.3-Swallow-70B-Instruct-v0.4",
        "nousresearch/hermes-3-llama-3.1-70b",
        "meta-llama/Meta-Llama-3-70B",
        "meta-llama/Llama-2-70b-hf",
        "openai/gpt-oss-safeguard-20b",
        "openai/gpt-oss-120b:free",
        "deepseek-ai/DeepSeek-V3.1",
        "us.deepseek.v3-v1:0",  # This is Bedrock's name for V3.1.
        "deepseek-ai/DeepSeek-R1-0528",
        "deepseek/deepseek-v3.2-exp",
        "z-ai/glm-5-turbo",
        "qwen/qwen3-coder-plus",
        "Qwen/Qwen3-30B-A3B-Thinking-2507",
        "Qwen/Qwen2.5-72B-Instruct",
        "",
    ],
)
def test_fine_tunes_revisions_and_other_sizes_are_not_linked(text):
    assert model_id(text) is None


@pytest.mark.parametrize(("collection", "link"), [("accelerators", accelerator_id), ("models", model_id)])
def test_each_starter_record_is_found_by_its_id_and_its_name(collection, link):
    for record in starter_records()[collection]:
        assert (link(record.id), link(record.name)) == (record.id, record.id)


@pytest.mark.parametrize("collection", ["accelerators", "models"])
def test_an_alias_stands_for_a_starter_record(collection):
    assert set(starter_aliases(collection, object)) <= set(starter_ids(collection))
