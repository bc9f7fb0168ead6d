"""numba loads LLVM with ctypes, and keeps what it compiles for as long as the source's time."""

REQUIREMENTS = ["numba"]
PROGRAM = """
    import numba, numpy
    from numba.tests import cache_usecases as served

    @numba.njit(parallel=True)
    def total(values):
        return values.sum()

    print(total(numpy.arange(10)), served.add_usecase(2, 3))
    print("cache hits:", sum(served.add_usecase.stats.cache_hits.values()))
    print(served.add_usecase.stats.cache_path)
    """


def use(user):
    user.write({"compute.py": PROGRAM})
    user.run("python compute.py", "45 6\ncache hits: 0")
    user.run("python compute.py", "45 6\ncache hits: 1", warm=True)
