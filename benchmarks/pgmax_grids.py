"""PGMax's BP on random Ising grids, under jit and vmap: pgmax_grids.py SIZE MODELS SWEEPS

It runs in PGMax's own environment, and prints the seconds, the first model and its marginals.
"""

import json
import sys
import time

import jax
import numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

size, models, sweeps = map(int, sys.argv[1:])
sites = np.arange(size * size).reshape(size, size)
bonds = np.vstack(
    [np.c_[s[:, :-1].ravel(), s[:, 1:].ravel()] for s in (sites, sites.T)],
)
rng = np.random.default_rng(0)
tables = 0.25 * rng.standard_normal((models, len(bonds), 1, 1)) * np.array([[1, -1], [-1, 1]])
fields = 0.1 * rng.standard_normal((models, sites.size, 1)) * np.array([-1, 1])

spins = vgroup.NDVarArray(num_states=2, shape=(sites.size,))
graph, listed = fgraph.FactorGraph(variable_groups=spins), spins[:]
pairs = fgroup.PairwiseFactorGroup([[listed[i], listed[j]] for i, j in bonds], tables[0])
graph.add_factors(pairs)
bp = infer.build_inferer(graph.bp_state, backend="bp")


def solve(table: jax.Array, field: jax.Array) -> jax.Array:
    start = bp.init(log_potentials_updates={pairs: table}, evidence_updates={spins: field})
    end = bp.run(start, num_iters=sweeps, damping=0.0, temperature=1.0)
    return infer.get_marginals(bp.get_beliefs(end))[spins]


compiled = jax.jit(jax.vmap(solve) if models > 1 else solve)
given = [jax.numpy.asarray(each if models > 1 else each[0]) for each in (tables, fields)]
times = []
for _ in range(3):
    started = time.perf_counter()
    marginals = compiled(*given).block_until_ready()
    times.append(time.perf_counter() - started)
first = {"bonds": bonds, "tables": tables[0], "fields": fields[0]}
first["marginals"] = np.reshape(marginals, (models, -1))[0]
print(json.dumps({"seconds": min(times)} | {key: value.tolist() for key, value in first.items()}))
