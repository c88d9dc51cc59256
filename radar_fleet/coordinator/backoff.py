"""How long to wait before trying again."""


def backoff(failures: int, *, first: float, most: float) -> float:
    """Seconds after this many failures in a row: doubling, with jitter so that waits spread out."""
    from tenacity import RetryCallState, Retrying, wait_exponential_jitter

    state = RetryCallState(Retrying(), None, (), {})
    state.attempt_number = failures
    return wait_exponential_jitter(multiplier=first, max=most, jitter=first / 4)(state)
