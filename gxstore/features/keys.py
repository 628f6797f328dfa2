"""Cell keys: the non-negative 63-bit integers that a representation maps states to."""

from collections.abc import Callable

from xxhash import xxh3_64_intdigest

# Returns the key of the state that its simulator is in.
type KeyFunction = Callable[[], int]


def hash_key(data: bytes) -> int:
    return xxh3_64_intdigest(data) >> 1
