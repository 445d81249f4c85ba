"""What is known of each inference engine, in one module for each.

The command line imports these modules, so only `commands.py` may import the capacity model, which brings
Numba and SciPy.
"""

from breakeven.engines import llama_cpp, sglang, trtllm, vllm
from breakeven.engines.launch import Engine

ENGINES: dict[str, Engine] = {"vllm": vllm, "sglang": sglang, "trtllm": trtllm, "llama_cpp": llama_cpp}
"""By a profile's `engine_family`."""
