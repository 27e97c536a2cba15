"""Parity factors exp(k Π s), hard and soft, and their pairwise forms. State 1 is the spin +1."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from fgbench.errors import TooLarge
from fgbench.model import Floats, Ints, ModelBatch
from fgbench.model.models import MAX_LOG
from fgbench.reductions.base import Reduced, shared
from fgbench.reductions.blocks import (
    Block,
    Variables,
    assemble,
    blocks_of,
    foresee,
    merged,
    row_sums,
    summed,
)

NOT_BOTH = np.array([[0, 0], [0, -np.inf]])
#: Table entries that one three-wise parity factor becomes, at most.
GADGET_ENTRIES = 32


def spin_products(arity: int) -> Floats:
    """Π s over a flat table of binary variables."""
    return np.where((arity - np.bitwise_count(np.arange(2**arity))) % 2, -1.0, 1.0)


def spin_block(scopes: Ints, strengths: Floats) -> Block:
    """exp(k Π s), with k by model and factor."""
    arity = scopes.shape[1]
    return Block(scopes, np.multiply.outer(strengths, spin_products(arity).reshape([2] * arity)))


def hard_xor(odd: bool, arity: int = 3) -> Floats:
    """The log table that allows only an odd, or only an even, number of ones."""
    ones = np.bitwise_count(np.arange(2**arity)).reshape([2] * arity)
    return np.where(ones % 2 == odd, 0.0, -np.inf)


def is_hard_xor(logs: Floats) -> np.ndarray:
    """By model and factor, for a block of three-wise factors on bits."""
    return np.any([(logs == hard_xor(odd)).all(axis=(2, 3, 4)) for odd in (False, True)], axis=0)


def _dual(k: Floats) -> Floats:
    """atanh(e^(−2k)), which is its own inverse: tanh k = e^(−2 dual(k))."""
    with np.errstate(divide="ignore"):
        return np.log1p(2 / np.expm1(2 * k)) / 2


def _log_2cosh(x: Floats) -> Floats:
    return np.logaddexp(x, -x)


def _acosh_exp(x: Floats) -> Floats:
    """acosh(eˣ), without forming eˣ."""
    return x + np.log1p(np.sqrt(-np.expm1(-2 * x)))


def ring_scopes(scopes: Ints, variables: Variables) -> Ints:
    """By ring and place: (t of the place before, s, t), over new variables t."""
    links = variables.add(scopes.shape)
    return np.stack((np.roll(links, 1, axis=1), scopes, links), axis=-1)


def _ring(scopes: Ints, strengths: Floats, variables: Variables) -> tuple[Block, Floats]:
    """Proposition 8: n three-wise factors with tanh k = (tanh k′)ⁿ, and the offset of log Z."""
    n, size = scopes.shape[1], np.abs(strengths)
    each = np.where(size > 20, size + math.log(n) / 2, _dual(_dual(np.minimum(size, 20)) / n))
    offset = _log_2cosh(size) - math.log(2) - n * _log_2cosh(each)
    signed = np.repeat(each[:, :, None], n, axis=2)
    signed[:, :, 0] *= np.where(strengths < 0, -1, 1)
    block = spin_block(ring_scopes(scopes, variables).reshape(-1, 3), signed.reshape(len(each), -1))
    return block, row_sums(offset)


def _walsh(logs: Floats) -> Floats:
    """The coefficient of Π s over each subset, whose members are where the index is 1."""
    for axis in range(2, logs.ndim):
        down, up = np.moveaxis(logs, axis, 0)
        logs = np.stack(((up + down) / 2, (up - down) / 2), axis=axis)
    return logs


def as_parities(batch: ModelBatch) -> Reduced:
    """Corollary 9: positive factors on many bits become parity factors on at most three."""
    blocks, offset = [], np.zeros(len(batch))
    terms: dict[int, list[Block]] = {}
    for block in blocks_of(batch):
        if block.arity <= 2:
            blocks.append(block)
            continue
        coefficients = _walsh(block.logs).reshape(len(batch), len(block.scopes), -1)
        offset += row_sums(coefficients[:, :, 0])
        # Terms at the level of rounding are left out, so a parity factor stays one term.
        noise = 2e-16 * np.abs(coefficients).sum(axis=2, keepdims=True)
        factors, subsets = np.nonzero(shared(np.abs(coefficients) > noise))
        members = subsets[:, None] >> np.arange(block.arity)[::-1] & 1 == 1
        for order in range(1, block.arity + 1):
            chosen = np.bitwise_count(subsets) == order
            scopes = np.sort(block.scopes[factors[chosen]][members[chosen]].reshape(-1, order))
            strengths = coefficients[:, factors[chosen], subsets[chosen]]
            terms.setdefault(order, []).append(Block(scopes, strengths))

    joined = {
        order: summed(
            Block(np.vstack([p.scopes for p in parts]), np.hstack([p.logs for p in parts]))
        )
        for order, parts in terms.items()
    }
    gadgets = sum(len(b.scopes) * (order if order > 3 else 1) for order, b in joined.items())
    foresee(sum(b.entries for b in blocks) + GADGET_ENTRIES * gadgets, "the binary pairwise form")
    variables = Variables(batch.structure.cardinalities)
    for order, (scopes, strengths) in joined.items():
        if order <= 3:
            blocks.append(spin_block(scopes, strengths))
        elif len(scopes):
            ring, ring_offset = _ring(scopes, strengths, variables)
            blocks.append(ring)
            offset += ring_offset
    return Reduced.extending(batch, assemble(len(batch), variables.cardinalities, blocks), offset)


def leisink(batch: ModelBatch, strength: Floats) -> Reduced:
    """Each three-wise parity factor becomes a triangle round a new spin, by Leisink's gadget:

        exp(k s₁s₂s₃) ∝ Σ_s₄ exp(b Σ sᵢ + c Σ sᵢsⱼ + a s₄ Σ sᵢ + d s₄)

    A hard one first becomes soft: weight 1 where it holds, and exp(−2 strength) where it does not.
    """
    variables, blocks = Variables(batch.structure.cardinalities), []
    offset, softened = np.zeros(len(batch)), False
    for block in blocks_of(batch):
        if block.arity <= 2:
            blocks.append(block)
            continue
        foresee(batch.structure.n_entries + GADGET_ENTRIES * len(block.scopes), "Leisink's gadgets")
        hard, top = is_hard_xor(block.logs), block.logs[:, :, 1, 1, 1]
        k = np.where(hard, np.where(top == 0, 1, -1) * strength[:, None], top)
        softened = bool(hard.any())
        if np.abs(k).max() > MAX_LOG / 100:
            raise TooLarge(f"the strength would be {np.abs(k).max():.3g}, too much for floats")
        b = np.sign(k) * _acosh_exp(4 * np.abs(k)) / 4
        a = -np.sign(k) * _acosh_exp(8 * np.abs(b)) / 4
        c, d = -np.abs(b), np.abs(a)
        offset += row_sums(k - hard * np.abs(k) - 3 * (b + c) - _log_2cosh(3 * a + d))

        centres = variables.add((len(block.scopes), 1))
        blocks.append(spin_block(centres, d))
        for corner in block.scopes.T[:, :, None]:
            blocks += [spin_block(corner, b), spin_block(np.hstack((corner, centres)), a)]
        blocks += [spin_block(block.scopes[:, pair], c) for pair in combinations(range(3), 2)]
    new = merged(assemble(len(batch), variables.cardinalities, blocks))
    return replace(Reduced.extending(batch, new, offset), strength=strength if softened else None)
