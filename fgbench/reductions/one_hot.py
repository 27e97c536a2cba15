"""Theorem 5 and Corollary 6: a bit for each state, with hard three-wise XORs.

No two bits of a variable may be on, and a chain of XORs makes their parity odd. Variables that
are binary already stay one bit.
"""

from itertools import product
from typing import Any

import numpy as np

from fgbench.model import Ints, ModelBatch, Structure
from fgbench.model.structure import starts
from fgbench.options import Options
from fgbench.reductions.base import Reduced, Reduction, StateMap, shared
from fgbench.reductions.binary import is_binary
from fgbench.reductions.blocks import (
    Block,
    Variables,
    assemble,
    blocks_of,
    constant,
    foresee,
    row_sums,
)
from fgbench.reductions.pairwise import split_up
from fgbench.reductions.parity import NOT_BOTH, hard_xor, is_hard_xor


def is_binary_3wise(structure: Structure) -> bool:
    return is_binary(structure) and bool((structure.arities <= 3).all())


def _views(states: int) -> Ints:
    """For each bit of a variable and each value of it: the state that it means, or −1."""
    return np.array([[0, 1]]) if states == 2 else np.stack(([-1] * states, range(states)), axis=1)


def one_hot(batch: ModelBatch, only_xors: bool = False) -> Reduced:
    """Three-wise factors on bits are kept; with `only_xors`, only those that are hard XORs."""
    variables, small, large = Variables(batch.structure.cardinalities), [], []
    for block in blocks_of(batch):
        keep = np.full(len(block.scopes), block.arity <= 2 or block.shape == (2, 2, 2))
        if only_xors and block.shape == (2, 2, 2):
            keep = shared(is_hard_xor(block.logs))
        small.append(block.take(keep))
        large.append(block.take(~keep))
    small += split_up([block for block in large if len(block.scopes)], variables)
    small = [block for block in small if len(block.scopes)]

    states = variables.cardinalities
    many = states[states > 2].astype(float)
    size = sum(len(b.scopes) * np.prod([2.0 * len(_views(k)) for k in b.shape]) for b in small)
    foresee(size + np.sum(2 * many * (many - 1) + 8 * (many - 2)), "the one-hot form")
    first_bits = starts(np.where(states == 2, 1, states))
    bits, blocks, offset = Variables(np.full(first_bits[-1], 2)), [], np.zeros(len(batch))

    for block in small:
        if max(block.shape) == 2:
            blocks.append(Block(first_bits[block.scopes], block.logs))
            continue
        # With no entry below 1 but zero, a variable gains nothing by turning all its bits off.
        axes = tuple(range(2, block.logs.ndim))
        low = np.where(block.logs > -np.inf, block.logs, np.inf).min(axes, keepdims=True)
        low[low == np.inf] = 0
        offset += row_sums(np.broadcast_to(low.squeeze(axes), (len(batch), len(block.scopes))))
        padded = np.pad(block.logs - low, [(0, 0)] * 2 + [(0, 1)] * block.arity)
        views = [_views(k) for k in block.shape]
        choices = np.array(list(product(*(range(len(view)) for view in views))))
        picks = [
            np.expand_dims(
                view[choices[:, slot]], tuple(1 + k for k in range(block.arity) if k != slot)
            )
            for slot, view in enumerate(views)
        ]
        scopes = (first_bits[block.scopes][:, None] + choices).reshape(-1, block.arity)
        logs = np.broadcast_to(padded, (len(padded), len(block.scopes), *padded.shape[2:]))
        chosen: Any = (..., *picks)
        logs = logs[chosen].reshape(len(padded), len(scopes), *[2] * block.arity)
        blocks.append(Block(scopes, logs))

    for count in np.unique(states[states > 2]).tolist():
        groups = first_bits[:-1][states == count, None] + np.arange(count)
        pairs = groups[:, np.stack(np.triu_indices(count, 1), axis=1)]
        sums = np.hstack((groups[:, :1], bits.add((len(groups), count - 3)), groups[:, -1:]))
        chain = np.stack((sums[:, :-1], groups[:, 1:-1], sums[:, 1:]), axis=-1)
        blocks.append(constant(pairs.reshape(-1, 2), NOT_BOTH))
        blocks.append(constant(chain[:, :-1].reshape(-1, 3), hard_xor(odd=False)))
        blocks.append(constant(chain[:, -1], hard_xor(odd=True)))

    structure = batch.structure
    owners = np.repeat(np.arange(structure.n_variables), structure.cardinalities)
    state = np.arange(structure.n_states) - structure.state_start[owners]
    literals = 2 * first_bits[owners] + np.where(states[owners] == 2, state, 2 * state + 1)
    new = assemble(len(batch), bits.cardinalities, blocks)
    return Reduced(structure, new, offset, StateMap.of(np.ones(len(literals), int), literals))


REDUCTION = Reduction(
    "Binary variables and factors on at most three, by one-hot codes",
    Options,
    is_binary_3wise,
    lambda batch, _: one_hot(batch),
)
