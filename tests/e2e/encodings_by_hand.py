"""Writes the encodings of docs/reference/formats.md, so tests can send what no publisher would."""

import hashlib
from dataclasses import dataclass


def digest(data):
    return hashlib.sha256(data).digest()


def blob(data):
    """Return an upload of `data`, in a zstd frame of blocks that are not compressed."""
    frame = b"\x28\xb5\x2f\xfd\xa0" + len(data).to_bytes(4, "little")
    starts = range(0, len(data) or 1, 1 << 17)
    for start in starts:
        block = data[start : start + (1 << 17)]
        frame += (len(block) << 3 | (start == starts[-1])).to_bytes(3, "little") + block
    return {"digest": digest(data), "compressed": frame}


def _number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _string(text):
    return _number(len(text.encode())) + text.encode()


def _strings(texts):
    return _number(len(texts)) + b"".join(map(_string, texts))


@dataclass
class Link:
    target: str


class Release:
    """A release of source distributions. Each is a dict of bytes, links and dicts, by name."""

    def __init__(self, **distributions):
        #: Files, directories and the manifest, which is last.
        self.blobs = []
        #: The root of each distribution's tree.
        self.trees = {}
        manifest = _string("modcast release 1") + _number(len(distributions))
        for name, site in distributions.items():
            self.trees[name], size, count = self._directory({"site": site})
            manifest += _string(name) + _string("") + _number(1) + _strings([]) + _strings([])
            manifest += _number(count) + _number(size) + self.trees[name]
            manifest += _strings(sorted(site)) + _strings([])
            manifest += _number(0) + _string("") + 2 * _number(0)  # No metadata and no bytecode.
        self.id = self._add(manifest).hex()

    def _add(self, data):
        self.blobs.append(data)
        return digest(data)

    def _directory(self, entries):
        encoding = _string("modcast dir 1") + _number(len(entries))
        total_size, total_count = 0, len(entries)
        for name, entry in sorted(entries.items()):
            encoding += _string(name)
            if isinstance(entry, Link):
                encoding += _number(2) + _string(entry.target)
            elif isinstance(entry, bytes):
                encoding += _number(0) + self._add(entry) + _number(len(entry))
                total_size += len(entry)
            else:
                root, size, count = self._directory(entry)
                encoding += _number(3) + root + _number(size) + _number(count)
                total_size += size
                total_count += count
        return self._add(encoding), total_size, total_count
