"""What a deployment does under a load, found by playing requests through a model of its engine.

Under continuous batching, the batch size caps the running requests. Requests join between steps, first come
first served, and one that arrives exactly at a step's start joins it. A decoding request computes one token
a step. Prompts get what is left of the step's `max_batched_tokens`, and the step that finishes a prompt
yields its first token. A request starts only when the KV cache has room for its prompt and its whole
answer.

Under static batching, a batch starts when the worker is free and the batch is full, or `max_wait_ms` after
its first request. All prompts are prefilled together, which yields the first tokens. Every step then costs
as much as for the whole batch until its longest answer ends, and all answers are returned together. A short
answer's TPOT includes that wait.

A disaggregated replica has a pool that computes one prompt at a time, and its capacity is that of the
slower pool.

Capacity at a batch size B is B divided by the latency with B requests running. Varying lengths lower it,
because a request's KV reads grow with the square of its output length, and a static batch lasts as long as
the longest of B answers. Percentiles use the nearest-rank method.
"""
