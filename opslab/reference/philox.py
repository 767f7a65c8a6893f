"""Philox4x32-10, the generator whose n-th number needs no earlier one (Salmon et al., 2011)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._common import Array

LOW = 0xFFFFFFFF  # the low 32 bits


def philox(counter: Sequence[ArrayLike], key: Sequence[int]) -> Array:
    """Scramble four 32-bit counter words under two key words, into four random words.

    >>> [f"{word:08x}" for word in philox((0, 0, 0, 0), (0, 0))]
    ['6627e8d5', 'e169c58d', 'bc57ac4c', '9b00dbd8']
    """
    words: list[Array] = [np.asarray(word, np.uint64) for word in counter]
    (a, b, c, d), (k0, k1) = words, key
    for _ in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57  # 64-bit products, whose halves mix the bits
        a, b, c, d = (q >> 32) ^ b ^ k0, q & LOW, (p >> 32) ^ d ^ k1, p & LOW
        k0, k1 = (k0 + 0x9E3779B9) & LOW, (k1 + 0xBB67AE85) & LOW
    return np.stack([a, b, c, d])


def uniform(key: int, count: int, offset: int = 0, dtype: DTypeLike = np.float32) -> Array:
    """Numbers `offset` to `offset + count` of the stream named by `key`, uniform in [0, 1).

    >>> bool(uniform(7, 10)[9] == uniform(7, 1, offset=9)[0])
    True
    """
    per_counter = 2 if dtype == np.float64 else 4
    counter, lane = np.divmod(np.arange(count, dtype=np.uint64) + offset, per_counter)
    words = philox((counter & LOW, counter >> 32, 0, 0), (key & LOW, key >> 32))
    each = np.arange(count)
    if dtype == np.float64:  # 53 bits from two words
        high, low = words[2 * lane, each] >> 5, words[2 * lane + 1, each] >> 6
        return (high * 2**26 + low) / 2**53
    return ((words[lane, each] >> 8) / 2**24).astype(np.float32)  # 24 bits from one
