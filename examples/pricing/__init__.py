"""The package that `./dev demo` publishes."""

from pathlib import Path

TAX_RATE = 0.20


def receipt(net: float) -> str:
    template = Path(__file__).with_name("receipt.txt").read_text().strip()
    return template.format(net=net, gross=net * (1 + TAX_RATE))
