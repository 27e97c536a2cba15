"""BP's state before and after the sweeps: from log tables, to and from odds, and to answers."""

import numpy as np

from fgbench.compiled import (
    Pack,
    Pointer,
    all_lanes,
    kernel,
    like,
    log,
    plain,
    raw,
    row,
    where,
    wide,
)
from fgbench.inference.bp.updates import General, Odds, spread
from fgbench.inference.graph import Graph, states_of
from fgbench.inference.iteration import conclude, prepare, refresh
from fgbench.inference.lanes import Lanes
from fgbench.inference.tables import expected, normalised_exp, outer, weigh
from fgbench.model import Floats, Ints

#: How a model's numbers must be held: in plain floats, in wide ones, or in wide ones with zeros.
PLAIN, WIDE, ZEROS = range(3)
#: Plain floats reach e^±708.
_PLAIN_RANGE = 690


@kernel
def classify(graph: Graph, all_logs: Floats, scratch: Floats, kinds: Ints) -> None:
    """Bound |log| of any number that BP forms on each model, from the ranges of its tables.

    A normalised message is no smaller than the smallest entry of its table over the largest,
    divided by its number of states k; and log k ≤ min(k − 1, 3 + k / 32, 20).
    """
    g, cavities = raw((graph, scratch))
    for model in range(len(kinds)):
        logs = row(all_logs, model)
        for variable in range(len(cavities)):
            cavities[variable] = 0.0
        widest, cavity, arity = 0.0, 0.0, 2
        for factor in range(len(g.scope_start) - 1):
            low, high = np.inf, -np.inf
            for entry in range(g.table_start[factor], g.table_start[factor + 1]):
                low, high = min(low, logs[entry]), max(high, logs[entry])
            widest = max(widest, high - low)
            arity = max(arity, g.scope_start[factor + 1] - g.scope_start[factor])
            for slot in range(g.scope_start[factor], g.scope_start[factor + 1]):
                variable = g.scope_variables[slot]
                k = float(g.cardinalities[variable])
                cavities[variable] += high - low + min(min(k - 1, 3 + k / 32), 20.0)
                cavity = max(cavity, cavities[variable])
        bound = widest + arity * cavity
        kinds[model] = ZEROS if bound == np.inf else WIDE if bound > _PLAIN_RANGE else PLAIN


@prepare.of(General)
def _prepare(state: General, logs: Pointer, start: Pointer) -> None:
    """Scale the tables, and make every message into a variable its normalised start."""
    g = state.graph
    state.offset[0] = weigh(g, logs, state.log_priors, state.tables, state.priors)[0]
    for variable in range(len(g.cardinalities)):
        normalised_exp(start + g.state_start[variable], states_of(g, variable), state.fresh)
        for link in range(g.link_start[variable], g.link_start[variable + 1]):
            for x in range(states_of(g, variable)):
                state.messages[g.message_start[link] + x] = state.fresh[x]


@prepare.of(Odds)
def _prepare_odds(state: Odds, logs: Pointer, start: Pointer) -> None:
    g, general = state.graph, state.general
    prepare(general, logs, start)
    for link in range(len(g.link_slots)):
        table = general.tables + g.table_start[g.link_factors[link]]
        own, scale = g.strides[g.link_slots[link]], 1.0 / table[0]
        state.tables[3 * link] = table[own] * scale
        state.tables[3 * link + 1] = table[3] * scale
        state.tables[3 * link + 2] = table[3 - own] * scale
        state.messages[link] = general.messages[2 * link + 1] / general.messages[2 * link]
    for variable in range(len(state.priors)):
        state.priors[variable] = general.priors[2 * variable + 1] / general.priors[2 * variable]


@refresh.of(General)
@refresh.of(Odds)
def _refresh(state: General | Odds) -> None:
    for variable in range(len(state.graph.cardinalities)):
        spread(state, variable, True)


@conclude.of(Odds)
def _conclude_odds(state: Odds, converged: Pack, lanes: Lanes) -> None:
    messages = state.general.messages
    for link in range(len(state.messages)):
        messages[2 * link] = 1.0 / (1.0 + state.messages[link])
        messages[2 * link + 1] = state.messages[link] * messages[2 * link]
    refresh(state.general)
    conclude(state.general, converged, lanes)


@conclude.of(General)
def _conclude(state: General, converged: Pack, lanes: Lanes) -> None:
    """The beliefs, and the Bethe log Z. That has two forms:

        Σ_a Σ b_a log(ψ_a / b_a) + Σ_i Σ b_i (log prior_i + (d_i − 1) log b_i)
        Σ_a log Z_a − Σ_i (d_i − 1) log Z_i,  with Z_a and Z_i the sums that normalise the beliefs

    They agree at a fixed point. The second is stationary there, so its error is the square of the
    residual; but it can be anything elsewhere, so a run that did not converge gets the first.
    """
    g, weights = state.graph, state.scratch
    unsettled = not all_lanes(converged > 0.0)
    by_beliefs, above = like(converged, 0.0), wide(like(converged, 1.0))
    below = above
    for factor in range(len(g.scope_start) - 1):
        if g.scope_start[factor + 1] - g.scope_start[factor] > 1:
            start = g.table_start[factor]
            size, table = g.table_start[factor + 1] - start, state.tables + start
            outer(g, factor, -1, state.cavities, state.sources, weights)
            z = like(table, 0.0)
            for k in range(size):
                z += table[k] * weights[k]
            above *= wide(z)
            for k in range(size if unsettled or len(lanes.joint) else 0):
                belief = plain(table[k] * (weights[k] / z))
                by_beliefs -= expected(belief, log(weights[k] / z))
                if len(lanes.joint):
                    lanes.joint[start + k] = belief

    for variable in range(len(g.cardinalities)):
        start, first = g.state_start[variable], g.link_start[variable]
        degree, z = g.link_start[variable + 1] - first, like(weights, 0.0)
        for x in range(states_of(g, variable)):
            at, belief = g.message_start[first] + x, state.beliefs[start + x]
            z += state.cavities[at] * state.messages[at] if degree else state.priors[start + x]
            lanes.marginals[start + x] = plain(belief)
            if unsettled:
                own = log(state.priors[start + x]) + (degree - 1) * log(belief)
                by_beliefs += expected(plain(belief), own)
        above *= wide(z)
        for _ in range(degree):
            below *= wide(z)
    lanes.log_z[0] = state.offset[0] + where(converged > 0.0, log(above / below), by_beliefs)
