def backoff(failures: int, first: float, longest: float) -> float:
    """The pause after that many failures in a row. It doubles from `first` up to `longest`."""
    return min(first * (1 << min(failures - 1, 30)), longest)
