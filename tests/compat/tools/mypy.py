"""mypy reads typed packages and stubs in site-packages, and imports none of them."""

REQUIREMENTS = ["mypy", "attrs", "types-six"]
PROGRAM = """
    import attrs
    import six

    @attrs.define
    class Order:
        count: int

    Order("three")
    reveal_type(six.ensure_str(b""))
    """


def use(user):
    user.write({"shop.py": PROGRAM})
    user.run("mypy --cache-dir=/dev/null shop.py", 'has incompatible type "str"', code=1)
    user.run("python -m mypy shop.py", "Found 1 error in 1 file", code=1)
