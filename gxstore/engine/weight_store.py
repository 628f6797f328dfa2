"""The weight files that an algorithm needs. The log names each by the hash of its contents."""

from collections.abc import Iterable, Sequence

import xxhash

from gxstore.store import reader
from gxstore.store.writer import Writer


def hash_weights(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


class WeightStore(dict[str, bytes]):
    def __init__(self, writer: Writer) -> None:
        manifest = writer.committed
        super().__init__(
            {name: reader.read_weights(writer.directory, manifest, name) for name in manifest.weights}
        )
        self._writer = writer

    def add(self, files: Iterable[bytes]) -> list[str]:
        """Return the names of `files`. The next commit drops those that the algorithm does not then need."""
        files_by_name = {hash_weights(data): data for data in files}
        self.update(files_by_name)
        return list(files_by_name)

    def write(self, needed_names: Sequence[str]) -> None:
        """Make the writer's draft hold exactly the weights in `needed_names`."""
        for name in self.keys() - needed_names:
            del self[name]
        stored = self._writer.draft.weights
        self._writer.update(weights={name: stored[name] for name in self if name in stored})
        for name in self.keys() - stored.keys():
            self._writer.write_weights(name, self[name])
