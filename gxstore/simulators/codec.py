"""Compression of states, for the state cache and for transfer to workers."""

from compression import zstd

import numpy as np


class StateCodec:
    """Compresses a state's difference from a reference state: an Atari state's 7.7 KB become about 200 B."""

    def __init__(self, reference: bytes) -> None:
        self.reference = reference
        self._mask = np.frombuffer(reference, np.uint8)
        self._compressor = zstd.ZstdCompressor(level=1)
        self.decompress = zstd.decompress

    def pack(self, state: bytes) -> bytes:
        return self.compress(self.xor_with_reference(state))

    def unpack(self, packed: bytes) -> bytes:
        return self.xor_with_reference(self.decompress(packed))

    def compress(self, difference: bytes) -> bytes:
        return self._compressor.compress(difference, zstd.ZstdCompressor.FLUSH_FRAME)

    def xor_with_reference(self, data: bytes) -> bytes:
        """Convert a state to its difference, or back. Data of another length is returned unchanged."""
        if len(data) != len(self.reference):
            return data
        return (np.frombuffer(data, np.uint8) ^ self._mask).tobytes()
