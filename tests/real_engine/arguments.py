"""Check the commands that answers print against the engines themselves: `make check-engines`.

vLLM, SGLang and TensorRT-LLM need GPUs, so their wheels are downloaded and only parsed: every flag must be
among their argument definitions, and every value among its choices. llama.cpp's line is started and used.
"""

import ast
import inspect
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import zipfile
from fnmatch import fnmatch
from itertools import pairwise, product
from pathlib import Path

from msgspec.structs import replace

from breakeven.capacity.profile import Model, Profile, StepModelCurve
from breakeven.capacity.workload import Workload
from breakeven.engines import ENGINES
from breakeven.engines.commands import serve_command
from tests.real_engine.check import open_url, started
from tests.real_engine.model import write_model

WHEELS = Path(".venv/engine-wheels")
LINUX = "--python-version=3.11", "--platform=manylinux_2_28_x86_64", "--platform=manylinux_2_34_x86_64"

MODEL = Model(parameters=6_000_000, kv_bytes_per_token=6144, max_context_tokens=4096, checkpoint="acme/tiny")
PROFILE = Profile(curve=StepModelCurve(base_ms=10), model=MODEL, kv_capacity_tokens=8192)
CHAT = Workload(requests_per_s=1, input_tokens=100, output_tokens=20)
EMBEDDING = replace(CHAT, output_tokens=0)
SETTINGS = (
    {},
    {"model": None},
    {"prefix_caching": True, "max_batched_tokens": 8192, "weight_precision": "fp8"},
    {"gpus": 8, "data_parallel_ranks": 2},
    {"gpus": 8, "data_parallel_ranks": 8, "data_parallel_attention": True, "expert_parallel": True},
)


def lines_of(family):
    """Commands that between them hold every flag in the engine's module."""
    engine = ENGINES[family]
    settings = (*SETTINGS, *({"kv_precision": precision} for precision in engine.KV_CACHE_TYPES))
    commands = (
        serve_command(replace(PROFILE, engine=family, **changes), [workload], 8)
        for changes, workload in product(settings, (CHAT, EMBEDDING))
    )
    lines = [shlex.split(command) for command in commands if command]
    never_printed = flags_in(ast.parse(inspect.getsource(engine))) - {word for line in lines for word in line}
    assert not never_printed, f"add a case to SETTINGS that prints {never_printed}"
    return lines


def texts_in(tree):
    return {node.value for node in ast.walk(tree) if isinstance(getattr(node, "value", None), str)}


def flags_in(tree):
    return {text for text in texts_in(tree) if text.startswith("--")}


class Wheel:
    def __init__(self, path):
        self.name, self._archive = path.name, zipfile.ZipFile(path)

    def nodes(self, pattern, kind):
        for name in self._archive.namelist():
            if fnmatch(name, pattern):
                tree = ast.parse(self._archive.read(name))
                yield from (node for node in ast.walk(tree) if isinstance(node, kind))

    def added_flags(self, pattern):
        """The flags that calls of `add_argument` name."""
        calls = (
            call for call in self.nodes(pattern, ast.Call) if ast.unparse(call.func).endswith("add_argument")
        )
        return {flag for call in calls for argument in call.args for flag in flags_in(argument)}

    def fields(self, pattern):
        """Each field of the classes in these files, with its annotation as text."""
        members = (member for owner in self.nodes(pattern, ast.ClassDef) for member in owner.body)
        return {
            each.target.id: ast.unparse(each.annotation)
            for each in members
            if isinstance(each, ast.AnnAssign)
        }

    def choices(self, pattern, name):
        assigned = (node for node in self.nodes(pattern, ast.Assign) if ast.unparse(node.targets[0]) == name)
        return {text for node in assigned for text in texts_in(node)}


def downloaded(requirement):
    """The wheel alone, with none of its dependencies, or None if the index has none."""
    folder = WHEELS / requirement
    if not any(folder.glob("*.whl")):
        download = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--pre"]
        subprocess.run([*download, *LINUX, "--dest", folder, requirement], capture_output=True, check=False)
    return next(map(Wheel, folder.glob("*.whl")), None)


def as_flag(field):
    return "--" + field.replace("_", "-")


def faults_in(line, flags, choices):
    yield from (f"{word} is unknown" for word in line if word.startswith("--") and word not in flags)
    for flag, value in pairwise(line):
        if flag in choices and value not in choices[flag]:
            yield f"{flag} does not take {value}"


def vllm_faults(wheel):
    """A field of its configs that holds a boolean also gets a flag that starts with `--no-`."""
    flags = wheel.added_flags("vllm/engine/arg_utils.py")
    flags |= set(map(as_flag, wheel.fields("vllm/entrypoints/common/cli_args.py")))
    switches = (
        name for name, kind in wheel.fields("vllm/config/cache.py").items() if kind.startswith("bool")
    )
    flags |= {as_flag(f"no_{name}") for name in switches if as_flag(name) in flags}
    choices = {
        "--quantization": wheel.choices("vllm/*/layers/quantization/__init__.py", "QuantizationMethods"),
        "--kv-cache-dtype": wheel.choices("vllm/config/cache.py", "CacheDType"),
        "--runner": wheel.choices("vllm/config/scheduler.py", "RunnerType"),
    }
    return {fault for line in lines_of("vllm") for fault in faults_in(line, flags, choices)}


def sglang_faults(wheel):
    """Each field that is annotated with `A` is a flag, unless its annotation says `no_cli`."""
    fields = wheel.fields("sglang/srt/arg_groups/fields/*.py")
    flags = {as_flag(name) for name, kind in fields.items() if kind.startswith("A[") and "no_cli" not in kind}
    choices = {
        flag: wheel.choices("sglang/srt/arg_groups/choices.py", name)
        for flag, name in (
            ("--quantization", "QUANTIZATION_CHOICES"),
            ("--kv-cache-dtype", "BUILT_IN_KV_CACHE_DTYPES"),
        )
    }
    return {fault for line in lines_of("sglang") for fault in faults_in(line, flags, choices)}


def trtllm_faults(wheel):
    """Each subcommand's flags are in its decorators, and `--set` names fields of the engine's settings."""
    flags = {
        function.name: {flag for decorator in function.decorator_list for flag in flags_in(decorator)}
        for function in wheel.nodes("tensorrt_llm/commands/serve.py", ast.FunctionDef)
    }
    fields, faults = wheel.fields("tensorrt_llm/llmapi/llm_args.py"), set()
    for line in lines_of("trtllm"):
        command = "serve_embedding" if line[1] == "embeddings" else "serve"
        faults |= set(faults_in(line, flags.get(command, ()), {}))
        paths = (value.partition("=")[0] for flag, value in pairwise(line) if flag == "--set")
        faults |= {f"{path} is no setting" for path in paths if not fields.keys() >= set(path.split("."))}
    return faults


def llama_cpp_faults(folder):
    """Each line must start with its slots, export metrics, and serve more than one slot's share."""
    write_model(model := folder / "tiny.gguf")
    plain = replace(PROFILE, engine="llama.cpp", checkpoint=str(model))
    cases = [(plain, CHAT, 256), (plain, EMBEDDING, 16)]
    cases += [(replace(plain, prefix_caching=True, max_batched_tokens=1024, gpus=2), CHAT, 16)]
    cases += [(replace(plain, kv_precision=each), CHAT, 16) for each in ENGINES["llama_cpp"].KV_CACHE_TYPES]
    long_prompt = [300 + index % 600 for index in range(700)]
    for profile, workload, slots in cases:
        line = serve_command(profile, [workload], slots)
        # A real embedding model states its pooling, and this one does not.
        pooling = ["--pooling", "mean"] if workload is EMBEDDING else []
        with started([*shlex.split(line)[:-2], "--threads", 1, *pooling], folder) as url:

            def reply(path, body=None, url=url):
                with open_url(url + path, body and json.dumps(body).encode(), timeout=120) as answer:
                    return answer.read()

            if json.loads(reply("/props"))["total_slots"] != slots or b"llamacpp" not in reply("/metrics"):
                yield f"wrong slots or no metrics: {line}"
            if workload is EMBEDDING:
                reply("/v1/embeddings", {"input": long_prompt})
                continue
            for _ in range(2):
                usage = json.loads(reply("/v1/completions", {"prompt": long_prompt, "max_tokens": 2}))[
                    "usage"
                ]
            if bool(usage["prompt_tokens_details"]["cached_tokens"]) != profile.prefix_caching:
                yield f"prefix caching is not as priced: {line}"


def report(name, faults):
    print(f"{name}: {'; '.join(sorted(faults)) or 'passed'}")
    return not faults


def main():
    passed = []
    for requirement, faults_of in (
        (f"vllm=={ENGINES['vllm'].RELEASE}", vllm_faults),
        (f"sglang=={ENGINES['sglang'].RELEASE}", sglang_faults),
    ):
        wheel = downloaded(requirement)
        passed.append(report(requirement, faults_of(wheel) if wheel else ["no wheel could be downloaded"]))
    if wheel := downloaded("tensorrt-llm"):
        passed.append(report(wheel.name, trtllm_faults(wheel)))
    else:
        print(
            "tensorrt-llm: NOT CHECKED. Only NVIDIA's index has its wheel: name that in PIP_EXTRA_INDEX_URL."
        )
    if shutil.which("llama-server"):
        with tempfile.TemporaryDirectory() as folder:
            passed.append(report("llama.cpp", list(llama_cpp_faults(Path(folder)))))
    else:
        passed.append(report("llama.cpp", ["put llama-server on PATH, from conda-forge's llama.cpp"]))
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
