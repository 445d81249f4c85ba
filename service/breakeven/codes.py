"""The code of every warning, reason and mistake, with its severity and its meaning.

Clients match on the codes, so a released one is never renamed. It is deleted when nothing gives it any more.
"""

from enum import StrEnum, auto
from typing import Literal, Self

Severity = Literal["decisive", "note"]


def _decisive(meaning: str) -> tuple[auto, Severity, str]:
    """It could change the verdict, or move a bill by a tenth. Clients always show it."""
    return auto(), "decisive", meaning


def _note(meaning: str) -> tuple[auto, Severity, str]:
    """It is worth knowing, but the decision stands. Clients fold it."""
    return auto(), "note", meaning


class Code(StrEnum):
    """Each member's value is its name in lower case."""

    severity: Severity
    meaning: str

    def __new__(cls, value: str, severity: Severity, meaning: str) -> Self:
        member = str.__new__(cls, value)
        member._value_, member.severity, member.meaning = value, severity, meaning
        return member

    # Profiles, simulation and sizing
    BATCH_SIZE_CAPPED = _note("The engine does not reach the batch size that was asked for.")
    BEYOND_MEASURED_RANGE = _decisive("The capacity at this batch size is extrapolated from lighter loads.")
    COLD_FIRST_RUN = _note("The server was not yet warm in the first run of a benchmark.")
    CONTEXT_TOO_LONG = _decisive("A mean request is longer than the model's context.")
    DEADLINE_MISSED = _decisive("Some offline requests take longer than their deadline.")
    FASTER_THAN_POSSIBLE = _decisive("A run was faster than its GPUs can be, usually by cache hits.")
    INCONSISTENT_POINT = _note("A run's figures disagree with one another, and its latency is believed.")
    KV_CAPACITY_ESTIMATED = _note("The size of the KV cache is an estimate that may be too high.")
    KV_CAPACITY_IMPLAUSIBLE = _decisive("The stated size of the KV cache is far from what the GPUs hold.")
    LATENCY_NOT_RISING = _note("The measured latency drops as the load grows.")
    LENGTHS_NOT_MEASURED = _decisive("The workload's lengths are outside those that were measured.")
    LONG_REQUESTS_DO_NOT_FIT = _decisive("At least one request in 1,000 is larger than the KV cache.")
    MEMORY_NOT_CHECKED = _decisive("Nothing in the profile shows that the batch fits in memory.")
    MEMORY_TIGHT = _decisive("So little memory is left for the KV cache that the engine may not start.")
    OVERLOADED = _decisive("The replicas lack the capacity for the load, at every allowed batch size.")
    OVERLOADED_RUN = _note("A run did not sustain its rate, so it tells only the capacity.")
    PARALLELISM_INVALID = _decisive("The model's attention heads cannot be divided among the GPUs.")
    PLATEAU_FOUND = _note("The engine queued requests, so no larger batch is counted on.")
    POINT_UNUSABLE = _note("A run has no latency, and is left out.")
    POOR_FIT = _decisive("The curve predicts a run that was hidden from it over 10% off.")
    PREFILL_ASSUMED = _decisive("No run tells the time to first token, so that is assumed.")
    PREFILL_NOT_CHUNKED = _note("Long prompts stall every running request, which mean TPOT hides.")
    PREFILL_NOT_MODELLED = _decisive("The curve is a power law, in which the prompt takes no time.")
    PREFIX_CACHING_OFF = _decisive("The workload has cached tokens, but the profile computes them again.")
    RATE_UNCONFIRMED = _note("Nothing shows that the server kept up in a run, so that is left out.")
    REASONING_DELAYS_ANSWER = _decisive("The SLO is met by the first reasoning token, while the user waits.")
    REPEATS_DISAGREE = _note("Runs at one load differ by over 10%, and their median is used.")
    REQUEST_DOES_NOT_FIT = _decisive("Over 1% of a workload's requests are too long for this option.")
    ROOFLINE_ESTIMATE = _decisive(
        "The latencies are estimated from the GPU's specifications, and not measured."
    )
    ROOM_FOR_MORE_REPLICAS = _note("GPUs that are paid for stand idle, and would hold another replica.")
    SETUP_CONTRADICTS_MEASUREMENTS = _decisive("A run held more requests than the stated setup can.")
    SHORT_BENCHMARK = _note("A run was too short to hold its stated load.")
    SHORT_RUN = _note("The simulation was shorter than the question needs, so the tails are rough.")
    SHORT_TRACE = _note("The trace has too few requests to tell the SLO's percentile well.")
    SLO_AT_RISK = _decisive(
        "The fleet meets the SLO only inside the safety margin, or missed it in its own run."
    )
    SLO_NEAR_FLOOR = _decisive("A limit of the SLO is within 5% of what an idle replica takes.")
    SLO_UNREACHABLE = _decisive("The capacity is there, but the SLO is missed.")
    STALLS_NEED_CHUNKING = _decisive("The limit on stalls costs replicas that a smaller step would save.")
    STEPS_IGNORED = _decisive("The limit on latency is held for one call, since the work is not an agent's.")
    STICKY_ROUTING_NEEDED = _decisive("The balancer must keep each conversation on one replica.")
    THROUGHPUT_FALLS = _note("The measured throughput drops as the load grows.")
    TOO_FEW_POINTS = _decisive("There are under three runs, or all are at one load, so the slope is assumed.")
    TTFT_MISSING = _note("A run has only TPOT, from which its latency is worked out.")
    WEIGHTS_DO_NOT_FIT = _decisive("The model's weights leave no room for a KV cache.")
    WEIGHT_PRECISION_ASSUMED = _decisive("No precision is stated for the weights, so 16 bits are taken.")

    # Bills and comparisons
    ACCELERATOR_UNKNOWN = _note("Nothing shows that the server has the profile's accelerator.")
    BATCH_SIZE_VARIES = _note("Some hours need another batch size than the busiest one.")
    CACHE_WRITES_LEFT_OUT = _decisive("An agent reads the cache, but no charged writes are counted.")
    CANNOT_BE_RECOMPUTED = _decisive("A saved scenario cannot be computed again as the report asks.")
    COMMITMENT_OUTLASTS_HORIZON = _decisive("Rent is still owed after the horizon's last month.")
    CUT_SHORT = _decisive("A part of the analysis took too long for one request, and is rougher or missing.")
    DIFFERENT_MODELS = _decisive("The options run different models, whose quality may differ.")
    INTERRUPTIONS_LEFT_OUT = _decisive("A spot price has no allowance for interruptions.")
    NO_BATCH_PRICE = _decisive("The workload could use a batch rate, which the price lacks.")
    NO_CACHE_PRICE = _decisive("The workload could use a rate for cached tokens, which the price lacks.")
    NO_DEADLINE = _decisive("Offline work has no deadline, so it is served as it comes.")
    NO_EXCHANGE_RATE = _decisive("Some candidates are priced in a currency that has no exchange rate.")
    NO_SETUP_FOUND = _decisive("The search found no fleet that can serve the workloads.")
    OFFER_WITHDRAWN = _decisive("The provider no longer sells the model, so this price cannot be had.")
    OPTION_GONE = _decisive("An option's profile or price has been retired, or has ended.")
    OVERFLOW_UNAVAILABLE = _decisive("The API that a fleet overflows to cannot serve the workloads.")
    OWNERSHIP_COSTS_LEFT_OUT = _decisive("A running cost of an owned server counts as nothing.")
    POWER_LEFT_OUT = _decisive("An owned server's energy counts as nothing.")
    PREFIX_TOO_SHORT = _decisive("The prefix is too short for the provider to cache, and pays in full.")
    PRICE_ENDS_WITHIN_HORIZON = _decisive("A price ends before the horizon does, and its last entry is kept.")
    RATE_LIMIT_EXCEEDED = _decisive("The cost holds only if the provider raises its rate limit.")
    REPLICA_SPANS_SERVERS = _decisive("A replica takes more GPUs than one of the priced servers has.")
    SAFE_RATE_DEPENDS_ON_VOLUME = _note("The figures for other volumes than today's are approximate.")
    SEARCH_CUT_SHORT = _decisive("The search ran out of time, and a cheaper candidate may be missing.")
    SEARCH_LEFT_OUT = _note("Some of the search's candidates cannot serve the workloads.")
    SMALL_WORKLOADS_NOT_BILLED = _note("Today's bill leaves out workloads with under 1% of the tokens.")
    SPOT_WITHOUT_SPARE = _decisive("Spot servers run under an SLO, with no spare server.")
    STALE_PRICE = _decisive("A price that its seller may have changed is over 180 days old.")
    TODAYS_BILL_INCOMPLETE = _decisive("Some workloads have no current price, so today's bill is not known.")
    TOO_CLOSE_TO_CALL = _decisive("The winner's range of cost overlaps that of its rival.")
    WINNER_CHANGES_OVER_HORIZON = _note("The cheapest option of the first month is not that of the horizon.")

    # Imported files
    ACCELERATOR_NOT_LINKED = _decisive(
        "A GPU's name matches no single accelerator, so searches skip its price."
    )
    ARRIVAL_CV_CAPPED = _note("The log is burstier than a workload can state.")
    CACHED_TOKENS_ASSUMED = _decisive("The file does not say whether its input counts the cached tokens.")
    COARSE_TIMES = _note("The log's times are too coarse to tell its bursts well.")
    COLUMNS_NOT_READ = _note("Some columns have no known meaning, and were not read.")
    CONCURRENCY_NOT_REACHED = _note("A run never held its stated concurrency, and is placed at its real one.")
    CURRENCY_ASSUMED = _decisive("The file names no currency, so US dollars are taken.")
    DEPRECATED_MODEL = _note("The provider is withdrawing the model, or has. Searches then skip it.")
    ENCODER_NOT_COUNTED = _note("An audio or image encoder is missing from the model's size.")
    FAILED_REQUESTS = _decisive("Some requests of a run failed, and its figures cover only the rest.")
    FEW_REQUESTS = _decisive("The log has too few requests to tell the rate well.")
    FLAT_PRICE_ASSUMED = _decisive("One price is taken for both input and output tokens.")
    FROZEN_PRICE_LIST = _decisive("The price list seems to be a copy that is no longer updated.")
    LOAD_INFERRED = _note("A run states no load, and is placed at its mean number of requests in flight.")
    LONG_GAP = _decisive("The log has a long gap, which lowers its mean rate.")
    MANY_SKIPPED = _decisive("So many rows were skipped that the rate may be too low.")
    MODELS_BLENDED = _decisive("One workload holds several models, so no one price fits it.")
    MODEL_NOT_PRICED = _decisive("No current price was found for a model of the export.")
    NO_TIME_OF_DAY = _note("The log's times do not tell the hour of the day.")
    OPTION_NOT_USED = _note("A parameter of the import had no effect.")
    OPTION_OVERRIDES_FILE = _note("A parameter of the import replaced what the file states.")
    PAGES_MISSING = _note("The export has further pages, and the figures cover only what was sent.")
    PERCENTILES_NOT_READ = _note("A run's percentiles are impossible, so it is kept without them.")
    PRICE_BASIS_INFERRED = _decisive(
        "A price was taken to be per GPU or per server, or to hold for another seller or tier."
    )
    PRICE_SCALED_TO_SPEND = _decisive("Today's price is set to give the export's spend, and not the list's.")
    REASONING_RATE_NOT_USED = _decisive(
        "Reasoning tokens have a rate of their own, but are priced as output."
    )
    REASONING_TOKENS_ASSUMED = _decisive(
        "The file does not say whether its output counts the reasoning tokens."
    )
    REPEATED_REQUEST_IDS = _decisive("Rows that repeat a request's id are left out.")
    ROWS_READ_AS_REQUESTS = _decisive("Rows at regular steps have no count, and are read as single requests.")
    RUNNING_TOTALS_ASSUMED = _decisive("Columns titled like counters keep rising, and are read as such.")
    RUNS_DISAGREE = _decisive("Runs at one load and length differ widely. Whole sweeps are kept apart.")
    SERVER_SIZE_ASSUMED = _decisive("A price for one GPU is taken to be that of a server with one.")
    SEVERAL_SETUPS = _decisive("Runs under different headings were taken to be of one server.")
    SPEND_NOT_READ = _decisive("The export's spend is not in US dollars, so list prices are taken.")
    TIME_OF_DAY_PRICE = _decisive("The price varies by the hour, and the highest rates were kept.")
    TIME_UNIT_ASSUMED = _decisive("The file does not state the unit of its times.")
    TOKENS_READ_AS_TOTALS = _decisive("A column of tokens is read as each row's total, and not as its mean.")
    TOKEN_FIELDS_NOT_READ = _decisive("A field counts tokens of no known class.")
    TRACE_SHORTENED = _note("The trace holds only a part of the log. The workload's means cover all of it.")
    TRAFFIC_TREND = _decisive("The traffic rises or falls over the log.")
    UNDER_A_DAY = _decisive("The log covers under a day, so it does not tell the daily cycle.")
    UNKNOWN_ARCHITECTURE = _decisive("The model's architecture is unknown, and it is sized as Llama is.")
    UNUSUAL_PRICE = _decisive("A price is far from any list price, and may be in another unit.")
    UNVERIFIED_PRICE = _note("The list took a price from a reseller, so searches skip it.")
    WEIGHT_PRECISION_UNKNOWN = _decisive("The config names no single precision for the weights.")

    # Running fleets
    FLEET_HAS_SLOWED = _decisive(
        "The last observed day was slower than the earlier ones, so only it is fitted."
    )
    LOAD_HARDLY_VARIED = _decisive("The observed load hardly varied, so the headroom is only a lower bound.")
    SLO_WAS_MISSED = _decisive("The engine's histograms show that too many requests missed the SLO.")

    # The catalog
    LINK_DROPPED = _note("The file names a model or an accelerator that the catalog no longer has.")
    NO_HARDWARE_FOUND = _decisive("The catalog has no priced server for this model.")
    NO_HOST_FOUND = _decisive("The catalog has no API for this model.")
    NO_PROFILE_FOUND = _decisive("The catalog has no profile for this model, and none is estimated.")
    PRICE_SUPERSEDED = _decisive("A stored price with a later date stays in force.")
    PRICE_WITHDRAWN = _decisive("A price entry that the answer uses has been withdrawn.")
    RECORD_RETIRED = _note("A workload has been retired, and is priced as it last was.")
    RETIRED_RECORD_SKIPPED = _note("The files hold an id that is retired, and it stays so.")
    UNUSABLE_PROFILE = _decisive("A profile's runs give no curve, so it would not be stored.")

    # Mistakes in a request
    INVALID = _decisive("The value breaks a rule that no other code names.")
    MALFORMED_ID = _decisive("The text is not an id.")
    NOT_A_CHOICE = _decisive("The value is not one of the field's choices.")
    OUT_OF_RANGE = _decisive("The number is outside the field's bounds.")
    REQUIRED = _decisive("A required field is missing.")
    UNKNOWN_FIELD = _decisive("There is no such field.")
    UNKNOWN_ID = _decisive("The catalog has no record with this id.")
    WRONG_FORMAT = _decisive("The text is not in the field's format.")
    WRONG_LENGTH = _decisive("The text or the list is too long or too short.")
    WRONG_TYPE = _decisive("The value is of another type than the field's.")


def severity_of(code: str) -> Severity:
    """A code that is not listed here is decisive, so that it is never folded away unread."""
    member = Code.__members__.get(code.upper())
    return member.severity if member else "decisive"
