"""Counter-based random numbers: each is a hash of a key and a counter, with no state.

Dropout draws with these, and on CUDA so do shuffling and augmentation. A torch generator serves one
network, so a stack would need a call for each. A hash serves all of them in a few kernels, which a
CUDA graph can hold, and gives each network the same numbers in any stack.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

# Odd 64-bit constants, as signed integers. Products are meant to wrap around.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64  # 2⁶⁴ over the golden ratio, as in SplitMix64
_MULTIPLIER = 0xD6E8FEB86659FD93 - 2**64


class Keys(NamedTuple):
    """Independent keys for each use of random numbers. The first axis of each is the network."""

    shuffle: Tensor
    moves: Tensor
    noise: Tensor
    dropout: Sequence[Tensor]  # by hidden layer

    @classmethod
    def split(cls, keys: Tensor) -> "Keys":
        """Name the parts of [networks, uses, ...], which comes from `seed_keys`."""
        shuffle, moves, noise, *dropout = keys.unbind(1)
        return cls(shuffle, moves, noise, dropout)


def key_device(device: torch.device) -> torch.device:
    """Return where to hash for a device. An Apple GPU has only some operations on 64 bits."""
    return device if device.type == "cuda" else torch.device("cpu")


def seed_keys(seeds: Sequence[int], hidden_layers: int, device: torch.device) -> Tensor:
    """Return a key for each seed and each use in `Keys`, [networks, uses]."""
    keys = hashed(torch.tensor(_MULTIPLIER), torch.tensor(seeds))
    return random_bits(keys, 3 + hidden_layers).to(key_device(device))


def hashed(keys: Tensor, counters: Tensor) -> Tensor:
    """Return 64 bits for each key and counter, [*keys.shape, counters], fit to be keys in turn.

    Under one key, different counters never give the same bits.
    """
    bits = keys[..., None] + counters * _INCREMENT
    # low ^= high is bits ^= bits >> 32 without the sign, in one kernel and in place.
    low, high = bits.view(-1, 1).view(torch.int32).unbind(1)
    for _ in range(2):
        low.bitwise_xor_(high)
        bits.mul_(_MULTIPLIER)
    low.bitwise_xor_(high)
    return bits


def random_bits(keys: Tensor, count: int) -> Tensor:
    """Return so many uniform int64 for each key, [*keys.shape, count]."""
    return hashed(keys, torch.arange(count, device=keys.device))


def random_int16(keys: Tensor, count: int) -> Tensor:
    """Return so many uniform int16 for each key, four from each hash."""
    return random_bits(keys, (count + 3) // 4).view(torch.int16)[..., :count]


def random_normal(keys: Tensor, count: int) -> Tensor:
    """Return so many standard normal numbers for each key. They lie within ±4.4."""
    uniform = random_int16(keys, count).float().add_(0.5).div_(2**15)  # between −1 and 1
    return uniform.erfinv_().mul_(math.sqrt(2))
