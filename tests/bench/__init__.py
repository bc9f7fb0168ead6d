"""Measures modcast beside its peers, all through one simulated link. Run it as `./dev bench`.

Machines are noisy, so only ratios count: contenders take turns, and each is judged by its median.
To add a row that times the programs, add it to `rows.ROWS`; any other is a function of a `Stage`,
listed in `__main__`. To add a contender, write a `measure.Contender` and start it in `lineup`.
"""
