"""From a benchmark's measured points to a model of latency.

The fit is of mean latency against the number of requests in flight. Fitting TPOT alone would mislead: a
benchmark that sends its prompts in waves counts their prefill as TTFT, where steady traffic would feel it
between tokens.

1. `runs.py` places every run on that axis. A run at a request rate has rate × latency requests in flight.
2. `plateau.py` sets apart the runs in which requests queued. They are reproduced, but do not shape the
   curve below.
3. `fit.py` fits the terms of `physics.py`. One sweep cannot tell them apart, so it starts from a prior: the
   roofline's if the profile has a model and an accelerator, and otherwise one that is typical of recent
   GPUs.
4. A Gaussian process on the logarithms of the load and the lengths makes the curve pass through every run,
   and fades far from them. The error band is the process's own, scaled by how well the runs predict each
   other.
5. `fitted_timing.py` gives the simulator the same curve. Of the time to the first token, prefill stalls the
   other running requests, and the rest, such as the network and the tokenizer, delays only the request
   itself.
"""
