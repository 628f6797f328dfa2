"""Operations on many runs: sweep, compare, taxonomy and report."""
