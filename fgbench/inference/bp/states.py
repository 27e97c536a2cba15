"""BP's state before and after the sweeps: from log tables, to and from odds, and to answers."""

import numpy as np

from fgbench.compiled import Pack, helper, kernel, like, log, plain, raw, row, where, wide
from fgbench.inference.bp.updates import General, Odds, Rules, spread
from fgbench.inference.graph import Graph
from fgbench.inference.tables import exp_scaled, outer, total, weigh
from fgbench.model import Floats


@kernel
def log_ranges(
    graph: Graph, all_logs: Floats, log_cardinalities: Floats, scratch: Floats, out: Floats
) -> None:
    """For each model, a bound on |log| of any number that BP forms; inf if a table has a zero.

    A normalised message is no smaller than the smallest entry of its table over the largest,
    divided by its number of states.
    """
    g, log_states, cavities = raw((graph, log_cardinalities, scratch))
    for model in range(len(out)):
        logs = row(all_logs, model)
        for variable in range(len(cavities)):
            cavities[variable] = 0.0
        widest, arity = 0.0, 2
        for factor in range(len(g.scope_start) - 1):
            low, high = np.inf, -np.inf
            for entry in range(g.table_start[factor], g.table_start[factor + 1]):
                low, high = min(low, logs[entry]), max(high, logs[entry])
            width = high - low if low > -np.inf else np.inf
            widest = max(widest, width)
            arity = max(arity, g.scope_start[factor + 1] - g.scope_start[factor])
            for slot in range(g.scope_start[factor], g.scope_start[factor + 1]):
                variable = g.scope_variables[slot]
                cavities[variable] += width + log_states[variable]
        cavity = 0.0
        for variable in range(len(cavities)):
            cavity = max(cavity, cavities[variable])
        out[model] = widest + arity * cavity


@kernel
def begin(
    rule_arrays: Rules,
    all_logs: np.ndarray,
    starts: np.ndarray,
    scratch: np.ndarray,
    states: General,
    offsets: np.ndarray,
) -> None:
    """Scale the tables, and make every message into a variable its normalised start."""
    rules, log_priors = raw((rule_arrays, scratch))
    g = rules.graph
    for group in range(len(offsets)):
        logs, start, state, offset = row((all_logs, starts, states, offsets), group)
        offset[0] = weigh(g, logs, log_priors, state.tables, state.priors)[0]
        for variable in range(len(g.cardinalities)):
            count, first = g.cardinalities[variable], g.state_start[variable]
            exp_scaled(start + first, count, rules.fresh)
            scale = 1.0 / total(rules.fresh, count)
            for x in range(count):
                state.beliefs[first + x] = rules.fresh[x] * scale
                for link in range(g.link_start[variable], g.link_start[variable + 1]):
                    state.messages[g.message_start[link] + x] = state.beliefs[first + x]
            spread(state, rules, variable, True)


@kernel
def to_odds(graph: Graph, states: General, odds_states: Odds) -> None:
    g = raw(graph)
    for group in range(len(states.priors)):
        state, odds = row((states, odds_states), group)
        for link in range(len(g.link_slots)):
            table = state.tables + g.table_start[g.link_factors[link]]
            own, scale = g.strides[g.link_slots[link]], 1.0 / table[0]
            odds.tables[3 * link] = table[own] * scale
            odds.tables[3 * link + 1] = table[3] * scale
            odds.tables[3 * link + 2] = table[3 - own] * scale
        for field in range(1, len(state)):
            for k in range(len(odds[field])):
                odds[field][k] = state[field][2 * k + 1] / state[field][2 * k]


@kernel
def from_odds(rule_arrays: Rules, odds_messages: np.ndarray, states: General) -> None:
    rules = raw(rule_arrays)
    for group in range(len(odds_messages)):
        state, odds = row((states, odds_messages), group)
        for link in range(len(odds)):
            state.messages[2 * link] = 1.0 / (1.0 + odds[link])
            state.messages[2 * link + 1] = odds[link] * state.messages[2 * link]
        for variable in range(len(rules.graph.cardinalities)):
            spread(state, rules, variable, True)


@helper
def _expected(probability: Pack, value: Pack) -> Pack:
    return where(probability > 0.0, probability * value, 0.0)


@kernel
def conclude(
    rule_arrays: Rules,
    states: General,
    converged: np.ndarray,
    log_zs: np.ndarray,
    all_marginals: np.ndarray,
    joints: np.ndarray,
) -> None:
    """The beliefs, and the Bethe log Z added to the offset in `log_zs`. It has two forms:

        Σ_a Σ b_a log(ψ_a / b_a) + Σ_i Σ b_i (log prior_i + (d_i − 1) log b_i)
        Σ_a log Z_a − Σ_i (d_i − 1) log Z_i,  with Z_a and Z_i the sums that normalise the beliefs

    They agree at a fixed point. The second is stationary there, so its error is the square of the
    residual; but it can be anything elsewhere, so a run that did not converge gets the first.
    """
    rules = raw(rule_arrays)
    g, weights = rules.graph, rules.scratch
    for group in range(len(log_zs)):
        state, settled, log_z, marginals, joint = row(
            (states, converged, log_zs, all_marginals, joints), group
        )
        by_beliefs, by_sums = like(log_z, 0.0), wide(like(log_z, 1.0))
        for factor in range(len(g.scope_start) - 1):
            if g.scope_start[factor + 1] - g.scope_start[factor] > 1:
                start = g.table_start[factor]
                size, table = g.table_start[factor + 1] - start, state.tables + start
                outer(g, factor, -1, state.cavities, rules.sources, weights)
                z = like(table, 0.0)
                for k in range(size):
                    z += table[k] * weights[k]
                by_sums *= wide(z)
                scale = 1.0 / z
                for k in range(size):
                    belief = plain(table[k] * weights[k] * scale)
                    by_beliefs -= _expected(belief, log(weights[k] * scale))
                    if len(joint):
                        joint[start + k] = belief

        for variable in range(len(g.cardinalities)):
            start, first = g.state_start[variable], g.link_start[variable]
            degree = g.link_start[variable + 1] - first
            z = like(weights, 0.0)
            for x in range(g.cardinalities[variable]):
                at, belief = g.message_start[first] + x, state.beliefs[start + x]
                z += state.cavities[at] * state.messages[at] if degree else state.priors[start + x]
                marginals[start + x] = plain(belief)
                by_beliefs += _expected(
                    plain(belief), log(state.priors[start + x]) + (degree - 1) * log(belief)
                )
            power = wide(like(z, 1.0))
            for _ in range(degree):
                power *= wide(z)
            by_sums *= wide(z) / power
        log_z[0] += where(settled[0] > 0.0, log(by_sums), by_beliefs)
