"""Each format reads an `Upload` into `Runs`.

The tools do not all mean the same by a figure:

- Percentiles of single gaps, which are vLLM's and SGLang's ITL, are never taken for those of TPOT.
- GuideLLM's TPOT is its inter-token latency. Some versions misalign the CSV rows of runs with failed or
  unfinished requests, and those are refused.
- For inference-perf, TPOT is the larger of the reported one, which some versions halve, and the one from
  latency, TTFT and the client's recount of tokens. Its percentiles are kept only if the reported mean is
  within 10% of that.
- For LLMPerf, TPOT comes from latency, TTFT and length, since its inter-token latency includes the first
  token.
- For InferenceX, mean lengths are 0.9 of `isl` and `osl`, unless the times show that they were fixed.
"""
