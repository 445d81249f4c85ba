"""HTTP: the Litestar app, its controllers and guards, the contract, errors and metrics.

A request takes this path:

1. `gateway.py`, a thin wrapper outside Litestar, gives the request an id. Litestar routes it.
2. `guards.py` checks the key, in a guard, before any of the body is read. Its `before_request` hook then
   checks the parameters and the body against the committed contract, for the operation that Litestar
   matched. A breach is a 400, to which `mistakes.py` adds the request's other mistakes.
3. The handler, a method of a controller in `routes/`, gets Structs: the body as `data`, and `context`,
   `parameters` (the query) and `precondition` from `dependencies.py`. Rules that span fields live in
   `__post_init__`, and give a 422.
4. The use case waits for a turn in a bounded thread pool, resolves references, and computes. A comparison
   reads its records in one repeatable-read snapshot, which is closed before it computes. The Numba
   simulator releases the GIL. If the caller leaves, the budget is cancelled.
5. The gateway checks the reply, and logs and counts it. One that breaks the contract is logged, and becomes
   a 500.

The schemas come from msgspec and not from Litestar's generator, which drops closed objects, discriminators
and bounds inside lists. After changing a route or a shape, run `make contract`, because requests are
checked against the committed file. `make replies` records the contract's example replies again.
"""
