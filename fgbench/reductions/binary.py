"""Theorem 7: each variable becomes the bits of a prefix-free code. No zero is added.

With k bits for K states, the first 2^k − K states have codes of k − 1 bits. Their last bit is
free, so a factor on the bits halves their weight.
"""

import math
from typing import Any

import numpy as np

from fgbench.model import Ints, ModelBatch, Structure
from fgbench.model.structure import ragged_range, starts
from fgbench.options import Options
from fgbench.reductions.base import Reduced, Reduction, StateMap
from fgbench.reductions.blocks import Block, assemble, blocks_of, constant, foresee


def is_binary(structure: Structure) -> bool:
    return bool((structure.cardinalities == 2).all())


def bit_counts(states: Ints | tuple[int, ...]) -> Ints:
    return np.ceil(np.log2(states)).astype(np.int64)


def _decoded(states: int) -> Ints:
    """The state for each setting of the bits, the first bit being the highest."""
    settings = np.arange(2 ** bit_counts((states,))[0])
    short = len(settings) - states
    return np.where(settings < 2 * short, settings // 2, settings - short)


def binary(batch: ModelBatch, options: object = None) -> Reduced:
    structure, old = batch.structure, list(blocks_of(batch))
    bits = bit_counts(structure.cardinalities)
    first_bits = starts(bits)
    size = sum(len(block.scopes) * 2.0 ** bit_counts(block.shape).sum() for block in old)
    foresee(size + np.exp2(bits[bits > 1]).sum(), "the binary form")

    blocks = []
    for block in old:
        widths = bit_counts(block.shape)
        scopes = np.repeat(first_bits[block.scopes], widths, axis=1) + ragged_range(
            0 * widths, widths
        )
        picks: Any = (..., *np.ix_(*map(_decoded, block.shape)))
        logs = block.logs[picks]
        blocks.append(Block(scopes, logs.reshape(*logs.shape[:2], *[2] * widths.sum())))
    for states in np.unique(structure.cardinalities[bits > 1]).tolist():
        owners, decoded = np.flatnonzero(structure.cardinalities == states), _decoded(states)
        width = bits[owners[0]]
        shares = np.where(decoded < len(decoded) - states, -math.log(2), 0).reshape([2] * width)
        blocks.append(constant(first_bits[owners, None] + np.arange(width), shares))

    owners = np.repeat(np.arange(structure.n_variables), structure.cardinalities)
    state = np.arange(structure.n_states) - structure.state_start[owners]
    short = (2**bits - structure.cardinalities)[owners]
    lengths, codes = bits[owners] - (state < short), np.where(state < short, state, state + short)
    places = ragged_range(0 * lengths, lengths)
    values = np.repeat(codes, lengths) >> (np.repeat(lengths, lengths) - 1 - places) & 1
    literals = 2 * (np.repeat(first_bits[owners], lengths) + places) + values
    new = assemble(len(batch), np.full(first_bits[-1], 2), blocks)
    return Reduced(structure, new, np.zeros(len(batch)), StateMap.of(lengths, literals))


REDUCTION = Reduction("Binary variables, by prefix-free codes", Options, is_binary, binary)
