"""Triton, which takes its batch size from a model's config.pbtxt."""


def config_lines(batch_size: int, window_ms: float | None) -> str:
    """A window is how long a static batch waits to fill."""
    lines = f"max_batch_size: {batch_size}"
    if window_ms is not None:
        lines += f"\ndynamic_batching {{ max_queue_delay_microseconds: {round(1000 * window_ms)} }}"
    return lines
