"""Size limits of action files. Readers check them before they build Python objects."""

from gxstore.errors import GxError

MAX_FILE_BYTES = 200_000_000
MAX_ACTION_COUNT = 2_000_000
MAX_JSON_VALUE_COUNT = 10_000_000


def check_count(count: int, unit: str, limit: int = MAX_ACTION_COUNT) -> None:
    if count > limit:
        raise GxError(f"It has over {limit:,} {unit}, the limit for an action file. Give one episode.")
