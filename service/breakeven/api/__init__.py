"""HTTP: routes, the contract, keys, errors and metrics."""
