"""The CPU time that a command spends of its own, against that of `breakeven --version`."""

import resource
import statistics
import sys

from tests.support.service import run_command, running_service

MOST_OVER_VERSION = 1.5
ROUNDS = 9

SEARCH = "--search", "llama-3.3-70b", "--workload", "chat"
COMMANDS = {
    "--version": ["--version"],
    "list profiles": ["list", "profiles"],
    "list hosted-prices": ["list", "hosted-prices"],
    "compare": ["compare", *SEARCH],
    "recommend": ["recommend", "--profile", "llama-3.3-70b-h100x2-vllm-fp8", "--workload", "chat"],
}


def cpu_seconds(arguments, url):
    """The service is still running, so its time is not among that of the children that have ended."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_command(*arguments, BREAKEVEN_URL=url).check_returncode()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    with running_service() as service:
        rounds = [[cpu_seconds(each, service.url) for each in COMMANDS.values()] for _ in range(ROUNDS)]
    version, *others = map(statistics.median, zip(*rounds, strict=True))
    for name, seconds in zip(COMMANDS, (version, *others), strict=True):
        print(f"{name}: {1000 * seconds:.0f} ms, {seconds / version:.2f} times --version")
    print(f"the slowest: {max(others) / version:.2f} times (target: under {MOST_OVER_VERSION})")
    return int(max(others) / version >= MOST_OVER_VERSION)


if __name__ == "__main__":
    sys.exit(main())
