"""Stands for a long-running program: it prints a receipt, and another once that changes."""

import time

from pricing import receipt

first = receipt(100)
print(first, flush=True)
deadline = time.monotonic() + 30
while receipt(100) == first and time.monotonic() < deadline:
    time.sleep(0.05)
print(receipt(100))
