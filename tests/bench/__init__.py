"""Measures modcast beside its peers, all through one simulated link. Run it as `./dev bench`.

Machines are noisy, so only ratios count: contenders take turns, and each is judged by its median.
To add a row, add it to `rows.ROWS`; to add a contender, write a `measure.Contender` and start it
in `lineup`.
"""
