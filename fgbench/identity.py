"""Which fgbench this is. Two checkouts can share a version number, so the sources count too."""

import hashlib
from functools import cache
from pathlib import Path

import fgbench


@cache
def sources_digest(*folders: str) -> str:
    digest = hashlib.sha256()
    for folder in folders:
        for source in sorted((Path(__file__).parent / folder).rglob("*.py")):
            digest.update(source.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def identity() -> str:
    return f"fgbench {fgbench.__version__} (sources {sources_digest('.')})"
