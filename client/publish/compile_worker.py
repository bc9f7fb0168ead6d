"""Compiles sources for `modcast publish`, which embeds this script.

A request is the sizes of a path and a source, then those two. A reply is a
line number (0 for success) and a size, then marshalled code or a message.
"""

import gc
import marshal
import struct
import sys
import warnings

HEADER = struct.Struct("=QQ")


def answer(path: str, source: bytes) -> tuple[int, bytes]:
    try:
        code = compile(source, path, "exec", dont_inherit=True, optimize=int(sys.argv[1]))
        return 0, marshal.dumps(code)
    except SyntaxError as error:
        return max(error.lineno or 1, 1), str(error.msg).encode(errors="replace")
    except (ValueError, RecursionError, MemoryError, OverflowError) as error:
        return 1, repr(error).encode(errors="replace")


def main() -> None:
    gc.disable()  # Compiling makes no cycles.
    warnings.simplefilter("ignore")
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while header := requests.read(HEADER.size):
        path_size, source_size = HEADER.unpack(header)
        line, data = answer(requests.read(path_size).decode(), requests.read(source_size))
        replies.write(HEADER.pack(line, len(data)) + data)
        replies.flush()


main()
