"""The load generator behind `breakeven measure` and `breakeven verify`. It runs on the user's machine.

Its times must be the server's, so it guards against these hazards:

- Tokenizers differ, so it learns how many tokens the server makes of a word from the `usage` of three
  prompts.
- Prompts that start alike hit the prefix cache, so each is new random words after the workload's cached
  prefix.
- A chunk may hold no text or several tokens. TTFT ends at the first text or reasoning, and `usage` counts
  the tokens.
- Answers stop early, so it asks for `ignore_eos`, goes without if that is refused, and records the real
  lengths.
- A stream can fail after its 200. An error event, an abort, a cut and a long silence all count as failures.

A run is left out, with a note, if over 15% of its requests fail, if over 2% are cut off by the time limit,
or if the client cannot keep up. A run at a rate is instead kept up to its first cut-off request, if half of
it came before that.
"""
