"""The compiled scheduler: it plays requests through the engines of a fleet.

Each kind of batching has one function that plays a replica up to a given instant, and can take it up again
from there. `play_fleet` calls it. Under a least-loaded balancer, it brings the replicas up to each arrival,
to see which has the fewest requests. Under any other, it plays each replica to its end in one call.

A replica's clock restarts whenever it is idle, so that rare requests lose nothing to rounding.

Everything that the kernels call must stay in this file: Numba's cache does not notice a change in another.
"""

import math
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from breakeven.arrays import Floats, Ints

TIE_MS = 1e-7
"""Instants closer than this are one, whatever order their sums were rounded in."""

_ROUNDING = 1e-15
"""On a clock so late that `TIE_MS` is lost in rounding, this share of the time still is not."""

INDEX_BITS = 22
"""A finish is one integer: its step, then its request in these bits, which hold twice the longest trace."""
INDEX_MASK = 2**INDEX_BITS - 1
NEVER = 2**63 - 1

MAX_STEPS = 2 ** (63 - INDEX_BITS) - 2**31
"""A finish has room for this many steps above the request's index."""

CONTINUOUS, STATIC = range(2)
"""The schedulers."""

LEAST_LOADED = -1
"""In place of a request's replica, this leaves the choice to the kernel."""

ROWS = 7
QUEUE, TTFT, LATENCY, FIRST_ANSWER, _STEP_BEFORE, _STEP_AFTER, _JOINED_LATER = range(ROWS)
"""The rows of `Results.times`. The last three are what `longest_steps` needs: the longest step between the
first token of the replica's previous request and this one's, the longest step after the last first token
that this request saw, and the number of requests that got their first token while this one ran."""


class RequestArrays(NamedTuple):
    at_ms: Floats
    inputs: Ints
    outputs: Ints
    cached: Ints
    """The tokens of each prompt that skip prefill."""
    reasoning: Ints
    """The tokens before each answer's first word. It is empty when no request has any."""


class ReplicaSettings(NamedTuple):
    """A replica as the kernels take it: its `StepCosts`, its limits and its `KvBudget`."""

    scheduler: int
    base_ms: Floats
    per_decode_token_ms: float
    per_prompt_token_ms: float
    per_context_token_ms: float
    pool_prompt_token_ms: float
    """What a prompt's token takes in a separate prefill pool, or 0 if there is none."""
    delay_ms: float
    max_batched_tokens: int
    max_wait_ms: float
    kv_capacity: float
    kv_full: float
    kv_sliding: float
    kv_window: int
    kv_fixed: float


class Results(NamedTuple):
    """What a kernel fills in."""

    times: Floats
    """One column for each request, in ms since its arrival."""
    starts_by_batch: Ints
    """Entry n counts the requests that start as one of n running, so the last index is the batch size."""
    arrivals_by_load: Ints
    """Entry n counts the requests that arrive as one of n running or waiting. Only a least-loaded balancer
    knows that, and it gives no replica more than an even share of the requests."""


class _Queues(NamedTuple):
    """The replicas' queues, as linked lists of requests. One entry past the last request means "none"."""

    behind: Ints
    """The next request that goes to the same replica."""
    ready_ms: Floats
    """When the engine gets the request: at its arrival, or else when the prefill pool is done with it."""
    footprints: Floats
    pool_waits_ms: Floats
    """The wait for the prefill pool. It is empty if there is none."""
    slots: Ints
    """The place in its replica's batch that each request took."""
    finishes: Ints
    """A tree of each slot's finish. There is a row for each replica, or one for all if they play in turn."""
    free_slots: Ints
    """In each row, the entries from the number of decoding requests on are the slots that are free."""


_STATE = np.dtype(
    [
        ("origin", np.float64),  # The instant from which `now` is counted.
        ("now", np.float64),  # When the steps that have been started end.
        ("context", np.float64),  # The cached tokens that a decode step reads.
        ("kv_used", np.float64),
        ("kv_waiting", np.float64),  # What the queued requests will need. Only static batching reads it.
        ("longest_ms", np.float64),  # The longest step since the last first token.
        ("steps_run", np.float64),
        ("step", np.int64),  # The step count that finishes are stated in.
        ("soonest", np.int64),  # The key of the next finish.
        ("decoding", np.int64),
        ("prefilling", np.int64),  # At most one request has its prompt part done.
        ("prompt_left", np.int64),
        ("joined", np.int64),  # The requests that have had their first token.
        ("row", np.int64),  # Its row of `finishes` and of `free_slots`.
        ("head", np.int64),
        ("tail", np.int64),
        ("load", np.int64),  # The requests that run or wait.
    ]
)
_State = Any
"""One replica's record of `_STATE`."""

_Function = TypeVar("_Function")


def _allocates_nothing(function: _Function) -> _Function:
    """Compile it without counting references to arrays, which would take longer than its work."""
    compiler: Any = njit
    return cast(_Function, compiler(function, error_model="numpy", forceinline=True, _nrt=False))


@njit(inline="always")
def footprint(engine: ReplicaSettings, tokens: int) -> float:
    """A shared prefix makes the fixed part negative, and a short prompt may be all prefix."""
    return max(
        0.0, engine.kv_full * tokens + engine.kv_sliding * min(tokens, engine.kv_window) + engine.kv_fixed
    )


@njit(inline="always")
def unsigned(place: int) -> np.uint64:
    """Numba tests a signed index for being negative, which costs the continuous loop a tenth of its time."""
    return np.uint64(place)


@njit(inline="always")
def step_ms(
    engine: ReplicaSettings, running: int, decoding: int, prompt_tokens: int, context_tokens: float
) -> float:
    base_ms: float = engine.base_ms[unsigned(running)]
    return (
        base_ms
        + engine.per_decode_token_ms * decoding
        + engine.per_prompt_token_ms * prompt_tokens
        + engine.per_context_token_ms * context_tokens
    )


@njit(inline="always")
def steps_to_cover(gap_ms: float, first_ms: float, growth_ms: float) -> int:
    """The fewest steps that last this long. Their growth seldom matters, which spares a square root."""
    steps = int(gap_ms / first_ms) + 1
    if series_ms(steps - 1, first_ms, growth_ms) < gap_ms:
        return steps
    slope_ms = first_ms - growth_ms / 2
    return max(1, math.ceil(2 * gap_ms / (slope_ms + math.sqrt(slope_ms**2 + 2 * growth_ms * gap_ms))))


@njit(inline="always")
def series_ms(steps: int, first_ms: float, growth_ms: float) -> float:
    return steps * (first_ms + growth_ms * (steps - 1) / 2)


@njit(inline="always")
def prompt_context_tokens(engine: ReplicaSettings, input_tokens: int, cached_tokens: int) -> float:
    """The cached tokens that a static batch reads for one prompt: each chunk reads all that is before it."""
    chunks = math.ceil((input_tokens - cached_tokens) / engine.max_batched_tokens)
    return chunks * (cached_tokens + (chunks - 1) / 2 * engine.max_batched_tokens)


@njit(inline="always")
def leaves_for(count: int) -> int:
    """The leaves of a binary tree that has one for each of this many things."""
    leaves = 1
    while leaves < count:
        leaves *= 2
    return leaves


@njit(inline="always")
def set_leaf(tree: Ints, leaf: int, key: int) -> int:
    """In this binary tree, each node holds the lowest key below it. Returns that of node 1, the root.

    It takes the same steps whatever the keys, so it is quicker than a heap, whose branches are mispredicted.
    """
    node = unsigned((len(tree) >> 1) + leaf)
    tree[node] = key
    while node > 1:
        key, node = min(key, tree[node ^ unsigned(1)]), node >> unsigned(1)
        tree[node] = key
    return key


@_allocates_nothing
def _advance_continuous(  # noqa: C901
    engine: ReplicaSettings,
    requests: RequestArrays,
    queues: _Queues,
    results: Results,
    state: _State,
    until_ms: float,
) -> float:
    """Take every step that no request arriving at `until_ms` could change. Returns when to call again.

    Between two events the batch is constant, so the times of its steps form an arithmetic series, and they
    are taken in one jump.
    """
    _, inputs, outputs, cached, reasoning = requests
    behind, ready_ms, footprints, slots = queues.behind, queues.ready_ms, queues.footprints, queues.slots
    finishes, free_slots = queues.finishes[state.row], queues.free_slots[state.row]
    times, starts_by_batch, _ = results
    batch_size, reasons = len(starts_by_batch) - 1, len(reasoning) > 0
    most_decoding = min(batch_size, engine.max_batched_tokens)
    # The state is copied into variables, which can stay in registers.
    origin, now, context, kv_used = state.origin, state.now, state.context, state.kv_used
    step, soonest, decoding, head = state.step, state.soonest, state.decoding, state.head
    prefilling, prompt_left, joined = state.prefilling, state.prompt_left, state.joined
    longest_ms, steps_run = state.longest_ms, state.steps_run
    while True:
        # Retire the requests that the last step finished, unless it ends after `until_ms`.
        due_ms = now
        if now > until_ms - origin + TIE_MS and soonest >> INDEX_BITS == step:
            break
        while soonest >> INDEX_BITS == step:
            at = unsigned(soonest & INDEX_MASK)
            times[LATENCY, at] = now - (ready_ms[at] - origin) + engine.delay_ms
            if reasons and times[FIRST_ANSWER, at] < 0:  # Only its reasoning has ended.
                times[FIRST_ANSWER, at] = max(0.0, times[LATENCY, at])
                answer_steps = outputs[at] - 1 - reasoning[at]
                soonest = set_leaf(finishes, slots[at], soonest + (answer_steps << INDEX_BITS))
                continue
            times[_STEP_AFTER, at] = longest_ms
            times[_JOINED_LATER, at] += joined
            context -= inputs[at] + outputs[at] - 1
            kv_used -= footprints[at]
            decoding -= 1
            free_slots[unsigned(decoding)] = slots[at]
            soonest = set_leaf(finishes, slots[at], NEVER)
            state.load -= 1

        at = unsigned(head)
        if not decoding and not prompt_left:
            if head == len(inputs):
                due_ms = math.inf
                break
            if now < ready_ms[at] - origin or not now:
                origin, now = ready_ms[at], 0.0
            step, context, kv_used = 0, 0.0, 0.0
        elif not prompt_left:
            # Decode until the next finish, or until the head of the queue has arrived and has room.
            has_room = decoding < most_decoding and kv_used <= engine.kv_capacity - footprints[at]
            gap_ms = ready_ms[at] - origin - TIE_MS - now if has_room else math.inf
            if gap_ms > 0:
                steps = (soonest >> INDEX_BITS) - step
                first_ms = step_ms(engine, decoding, decoding, 0, context)
                growth_ms = engine.per_context_token_ms * decoding
                arrives_first = series_ms(steps - 1, first_ms, growth_ms) >= gap_ms
                if arrives_first:
                    steps = steps_to_cover(gap_ms, first_ms, growth_ms)
                due_ms = now + series_ms(steps, first_ms, growth_ms)
                # No later arrival can change the steps before the head of the queue joins.
                if not arrives_first and due_ms > until_ms - origin + TIE_MS:
                    break
                now, longest_ms = due_ms, max(longest_ms, first_ms + (steps - 1) * growth_ms)
                context += steps * decoding
                step += steps
                steps_run += steps
                if not arrives_first:
                    continue
        if now >= until_ms - origin - TIE_MS:  # A request that arrives at this instant joins the next step.
            due_ms = now
            break

        # Fill a step with the rest of the prompt that is part done, and then with requests that have arrived.
        budget = engine.max_batched_tokens - decoding
        running, joining, steps = decoding, head, 1
        prompt_tokens, prompt_context = 0, 0.0
        if prompt_left:
            running, joining = running + 1, prefilling
            prompt_context = inputs[prefilling] - prompt_left
            prompt_tokens = min(prompt_left, budget)
            steps = min((soonest >> INDEX_BITS) - step, max(1, (prompt_left - 1) // budget))
            prompt_left -= steps * prompt_tokens
        while running < batch_size and prompt_tokens < budget:
            at = unsigned(head)
            waited_ms, needed = now - (ready_ms[at] - origin), footprints[at]
            if waited_ms < -TIE_MS or (running and kv_used + needed > engine.kv_capacity):
                break
            times[QUEUE, at] = max(0.0, waited_ms)
            chunk = min(inputs[at] - cached[at], budget - prompt_tokens)
            prefilling, prompt_left = head, inputs[at] - cached[at] - chunk
            prompt_tokens += chunk
            prompt_context += cached[at]
            kv_used += needed
            running, head = running + 1, behind[at]
            starts_by_batch[unsigned(running)] += 1

        first_ms = step_ms(engine, running, decoding, prompt_tokens, context + prompt_context)
        growth_ms = engine.per_context_token_ms * (decoding + prompt_tokens)
        now += series_ms(steps, first_ms, growth_ms)
        longest_ms = max(longest_ms, first_ms + (steps - 1) * growth_ms)
        context += steps * decoding
        step += steps if decoding else 0  # This keeps it under the sum of the outputs.
        steps_run += steps

        # Each request whose prompt is done has its first token, and now decodes.
        while decoding < running - (prompt_left > 0):
            at, joined = unsigned(joining), joined + 1
            times[TTFT, at] = now - (ready_ms[at] - origin) + engine.delay_ms
            times[_STEP_BEFORE, at], times[_JOINED_LATER, at], longest_ms = longest_ms, -joined, 0.0
            key = (step + outputs[at] - 1) << INDEX_BITS | joining
            if reasons:  # The end of its reasoning is an event before its finish.
                key, times[FIRST_ANSWER, at] = (step + reasoning[at]) << INDEX_BITS | joining, -1.0
            slots[at] = free_slots[unsigned(decoding)]
            set_leaf(finishes, slots[at], key)
            soonest = min(soonest, key)
            context += inputs[at]
            decoding, joining = decoding + 1, behind[at]

    state.origin, state.now, state.context, state.kv_used = origin, now, context, kv_used
    state.step, state.soonest, state.decoding, state.head = step, soonest, decoding, head
    state.prefilling, state.prompt_left, state.joined = prefilling, prompt_left, joined
    state.longest_ms, state.steps_run = longest_ms, steps_run
    return math.inf if math.isinf(due_ms) else float(origin + due_ms)


@_allocates_nothing
def _advance_static(
    engine: ReplicaSettings,
    requests: RequestArrays,
    queues: _Queues,
    results: Results,
    state: _State,
    until_ms: float,
) -> float:
    """Run every batch that no request arriving at `until_ms` could join. Returns when to call again.

    Every member is padded to the longest answer, and the delay holds the worker. Without a window, the run's
    last batch starts with its last request, since no other will fill it.
    """
    _, inputs, outputs, cached, reasoning = requests
    behind, ready_ms, footprints = queues.behind, queues.ready_ms, queues.footprints
    times, starts_by_batch, _ = results
    batch_size, none = len(starts_by_batch) - 1, len(inputs)
    while state.now <= until_ms - state.origin + TIE_MS:
        state.load, state.decoding = state.load - state.decoding, 0
        if state.head == none:
            return math.inf
        origin = ready_ms[state.head]  # Every time below runs from the arrival of the batch's first request.
        free_ms, closes_ms = max(0.0, state.now - (origin - state.origin)), engine.max_wait_ms
        could_be_full = state.load >= batch_size or state.kv_waiting > engine.kv_capacity
        if not could_be_full and closes_ms > until_ms - origin:
            return float(origin + closes_ms)

        at, size, longest, latest_ms = state.head, 0, 0, max(free_ms, closes_ms)
        kv_used = input_tokens = prompt_tokens = prompt_context = 0.0
        while at != none and size < batch_size and ready_ms[at] - origin <= latest_ms + TIE_MS:
            arrived_ms = ready_ms[at] - origin
            if size and kv_used + footprints[at] > engine.kv_capacity:
                closes_ms = min(closes_ms, arrived_ms)
                break
            kv_used += footprints[at]
            prompt_context += prompt_context_tokens(engine, inputs[at], cached[at])
            prompt_tokens += inputs[at] - cached[at]
            input_tokens += inputs[at]
            at, size, longest = behind[at], size + 1, max(longest, outputs[at])
            if size == batch_size or (at == none and math.isinf(closes_ms) and math.isinf(until_ms)):
                closes_ms = min(closes_ms, arrived_ms)
        start_ms = max(free_ms, closes_ms)
        if start_ms >= until_ms - origin - TIE_MS:
            return float(origin + start_ms)

        prefill_steps = np.ceil(prompt_tokens / engine.max_batched_tokens)
        prefill_ms = (
            prefill_steps * engine.base_ms[size]
            + engine.per_prompt_token_ms * prompt_tokens
            + engine.per_context_token_ms * prompt_context
        )
        first_ms, growth_ms = step_ms(engine, size, size, 0, input_tokens), engine.per_context_token_ms * size
        decode_ms = series_ms(longest - 1, first_ms, growth_ms)
        at = state.head
        for _ in range(size):
            times[QUEUE, at] = max(0.0, start_ms - (ready_ms[at] - origin))
            times[TTFT, at] = times[QUEUE, at] + prefill_ms + engine.delay_ms
            times[LATENCY, at] = times[TTFT, at] + decode_ms
            times[_STEP_AFTER, at], times[_JOINED_LATER, at] = first_ms + (outputs[at] - 2) * growth_ms, 0
            if len(reasoning):
                times[FIRST_ANSWER, at] = times[TTFT, at] + series_ms(reasoning[at], first_ms, growth_ms)
            at = behind[at]
        starts_by_batch[size] += size
        state.origin, state.now = origin, start_ms + prefill_ms + decode_ms + engine.delay_ms
        state.head, state.decoding = at, size
        state.kv_waiting = 0.0 if at == none else state.kv_waiting - kv_used
        state.steps_run += prefill_steps + longest - 1
    return float(state.origin + state.now)


class _Tournament(NamedTuple):
    """A tree as `set_leaf` keeps one, over the replicas. Its keys are times, which cannot name a replica."""

    keys: Floats
    winners: Ints
    """The replica that has each node's key, if that is finite."""


@njit(error_model="numpy")
def _new_tournament(replicas: int) -> _Tournament:
    """Every key starts infinite."""
    leaves = leaves_for(replicas)
    return _Tournament(np.full(2 * leaves, math.inf), np.arange(-leaves, leaves))


@_allocates_nothing
def _set_key(tournament: _Tournament, replica: int, key: float) -> None:
    """The winner is carried up in variables, so that no level waits for what the one below it stored."""
    keys, winners = tournament
    node = (len(keys) >> 1) + replica
    keys[unsigned(node)] = key
    while node > 1:
        rival_key, rival = keys[unsigned(node ^ 1)], winners[unsigned(node ^ 1)]
        # Written this way, the choice compiles to no branch, which would be mispredicted half of the time.
        replica += ((rival_key < key) | ((rival_key == key) & (rival < replica))) * (rival - replica)
        key, node = min(key, rival_key), node >> 1
        keys[unsigned(node)], winners[unsigned(node)] = key, replica


@_allocates_nothing
def _set_load(loads: Ints, replica: int, load: int) -> None:
    """Each key is a load above a replica's index, so the lowest names its own replica."""
    set_leaf(loads, replica, load << INDEX_BITS | replica)


@_allocates_nothing
def _advance(
    engine: ReplicaSettings,
    requests: RequestArrays,
    queues: _Queues,
    results: Results,
    state: _State,
    until_ms: float,
) -> float:
    if engine.scheduler == STATIC:
        return _advance_static(engine, requests, queues, results, state, until_ms)
    return _advance_continuous(engine, requests, queues, results, state, until_ms)


@_allocates_nothing
def _pool_ms(engine: ReplicaSettings, requests: RequestArrays, queues: _Queues, at: int) -> float:
    """The time from a request's arrival until the prefill pool has computed its prompt."""
    prompt_tokens = requests.inputs[at] - requests.cached[at]
    return float(queues.pool_waits_ms[at] + engine.pool_prompt_token_ms * prompt_tokens)


@_allocates_nothing
def _enqueue(
    engine: ReplicaSettings, requests: RequestArrays, queues: _Queues, state: _State, at: int
) -> None:
    """A prefill pool computes one prompt at a time, so its waits follow Lindley's recursion."""
    at_ms, last, none = requests.at_ms, state.tail, len(requests.at_ms)
    if engine.pool_prompt_token_ms:
        if last != none:
            busy_ms = _pool_ms(engine, requests, queues, last) - (at_ms[at] - at_ms[last])
            queues.pool_waits_ms[at] = max(0.0, busy_ms)
        queues.ready_ms[at] += _pool_ms(engine, requests, queues, at)
    if state.head == none:
        state.head = at
    queues.behind[unsigned(last)], state.tail = at, at


@_allocates_nothing
def _route_to_least_loaded(
    engine: ReplicaSettings,
    requests: RequestArrays,
    queues: _Queues,
    results: Results,
    states: Any,
    next_due: _Tournament,
    loads: Ints,
    chosen: Ints,
) -> None:
    """Bring the replicas up to each arrival, and give it to the one with the fewest requests."""
    replica = 0
    for at in range(len(chosen)):
        arrival_ms = requests.at_ms[at]
        after_ms = arrival_ms + TIE_MS + abs(arrival_ms) * _ROUNDING
        while True:  # The replica that took the last request goes first, since its load has changed.
            state = states[unsigned(replica)]
            due_ms = _advance(engine, requests, queues, results, state, arrival_ms)
            _set_key(next_due, replica, max(due_ms, after_ms))
            _set_load(loads, replica, state.load)
            if next_due.keys[1] >= after_ms:
                break
            replica = next_due.winners[1]
        replica = chosen[at] = loads[1] & INDEX_MASK
        _enqueue(engine, requests, queues, states[replica], at)
        states[replica].kv_waiting += queues.footprints[at]
        states[replica].load += 1
        results.arrivals_by_load[unsigned(states[replica].load)] += 1


@njit(cache=True, nogil=True, error_model="numpy")
def play_fleet(
    engine: ReplicaSettings, requests: RequestArrays, chosen: Ints, replicas: int, results: Results
) -> float:
    """Play each request on its `chosen` replica, or fill that in. Returns the steps that were run."""
    at_ms, inputs, outputs, _, _ = requests
    count, batch_size = len(at_ms), len(results.starts_by_batch) - 1
    ready_ms, footprints = np.empty(count + 1), np.empty(count + 1)
    for at in range(count):
        ready_ms[at], footprints[at] = at_ms[at], footprint(engine, inputs[at] + outputs[at])
    ready_ms[count], footprints[count] = math.inf, 0.0
    is_balanced = chosen[0] == LEAST_LOADED
    rows = replicas if is_balanced else 1
    # The least loaded replica never holds more than an even share of the requests.
    slots = leaves_for(min(batch_size, count // rows + 1))
    pool_waits_ms = np.zeros(count if engine.pool_prompt_token_ms else 0)
    queues = _Queues(
        behind=np.full(count + 1, count),
        ready_ms=ready_ms,
        footprints=footprints,
        pool_waits_ms=pool_waits_ms,
        slots=np.empty(count, np.int64),
        finishes=np.full((rows, 2 * slots), NEVER),
        free_slots=np.empty((rows, slots), np.int64),
    )
    for row in range(rows):
        for slot in range(slots):
            queues.free_slots[row, slot] = slot
    states: Any = np.zeros(replicas, _STATE)
    for replica, state in enumerate(states):
        state.origin, state.soonest, state.row = -math.inf, NEVER, replica % rows
        state.head = state.tail = count

    if is_balanced:
        next_due = _new_tournament(replicas)
        loads = np.full(len(next_due.keys), NEVER)
        for replica in range(replicas):
            _set_load(loads, replica, 0)
        _route_to_least_loaded(engine, requests, queues, results, states, next_due, loads, chosen)
    elif replicas == 1 and not engine.pool_prompt_token_ms:
        states[0].head = 0
        for at in range(count):
            queues.behind[at] = at + 1
    else:
        for at in range(count):
            _enqueue(engine, requests, queues, states[unsigned(chosen[at])], at)
    steps_run = 0.0
    for state in states:
        _advance(engine, requests, queues, results, state, math.inf)
        steps_run += state.steps_run
    for at in range(len(pool_waits_ms)):
        results.times[QUEUE, at] += pool_waits_ms[at]
        for row in range(TTFT, FIRST_ANSWER + 1):
            results.times[row, at] += _pool_ms(engine, requests, queues, at)
    return steps_run


@njit(cache=True, nogil=True, fastmath=True)
def longest_steps(times: Floats) -> Floats:
    """Each request's longest step between its first token and its last, from the rows that a run left.

    The columns must be in the order of replica, and then of arrival.
    """
    before_ms, longest_ms = times[_STEP_BEFORE], times[_STEP_AFTER].copy()
    for request in range(len(longest_ms)):
        longest = longest_ms[request]
        for later in range(request + 1, request + 1 + int(times[_JOINED_LATER, request])):
            longest = max(longest, before_ms[unsigned(later)])
        longest_ms[request] = longest
    return np.asarray(longest_ms)


@njit(cache=True, nogil=True, error_model="numpy")
def times_per_output_token(ttft_ms: Floats, latency_ms: Floats, output_tokens: Ints, tpot_ms: Floats) -> bool:
    """Fill in (latency − TTFT) / (output tokens − 1). Returns whether every request has more than one token.

    Returning a new array would take Numba longer than the work does.
    """
    all_decode = True
    for at in range(len(output_tokens)):
        tpot_ms[at] = (latency_ms[at] - ttft_ms[at]) / (output_tokens[at] - 1)
        all_decode &= output_tokens[at] > 1
    return all_decode
