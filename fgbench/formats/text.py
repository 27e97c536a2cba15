"""What the formats have in common: numbers separated by white space, perhaps gzipped."""

import decimal
import gzip
import re
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NoReturn

import numpy as np

from fgbench.errors import InputError, NotApplicable, TooLarge
from fgbench.model import Floats, Ints, Model, Structure

MAX_BYTES = 2**31
_DECIMAL = decimal.Context(prec=20, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])
_TOKEN = re.compile(r"\S+", re.ASCII)


def ending(path: Path) -> str:
    """The suffix that names the format, in lower case."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_text(path: Path) -> str:
    pieces: list[str] = []
    try:
        opener = gzip.open if _is_zipped(path) else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            size = 0 if _is_zipped(path) else path.stat().st_size
            while size <= MAX_BYTES and (piece := file.read(2**24)):
                pieces.append(piece)
                size = max(size, len(pieces) * 2**24)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from None
    if size > MAX_BYTES:
        raise TooLarge(f"the file holds more than the limit of {MAX_BYTES >> 30} GB of text")
    text = "".join(pieces)
    if "\0" in text:
        raise InputError("this is not UTF-8 text (is it UTF-16, or compressed but not named .gz?)")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write a file, which takes the place of `path` only once it is whole."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".fgbench-") as folder:
            draft = Path(folder) / path.name
            yield draft
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_lines(path: Path, lines: Iterable[str]) -> None:
    opener = gzip.open if _is_zipped(path) else open
    with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)


def joined(values: Iterable[object]) -> str:
    return " ".join(map(str, values))


def weights_as_text(model: Model) -> list[str]:
    """Every table entry, with enough digits to read back the same."""
    try:
        return list(map(repr, model.values.tolist()))
    except NotApplicable:
        return [str(_DECIMAL.exp(decimal.Decimal(x))) for x in model.log_values.tolist()]


class Numbers:
    """The numbers of a file, taken in order. An error names the line."""

    def __init__(self, path: Path, headers: tuple[str, ...] = ()):
        text = read_text(path)
        if "#" in text:
            text = re.sub(r"#.*", "", text)
        if not text.isascii():
            text = re.sub(r"[^\S\n]", " ", text)  # no-break spaces, from pasting
        first = _TOKEN.search(text)
        if headers:
            if not first or first[0].upper() not in headers:
                found = repr(first[0][:20]) if first else "nothing"
                raise InputError(f"the file must start with {' or '.join(headers)}, not {found}")
            text = text[: first.start()] + text[first.end() :]
        self._text = text
        self.position = 0
        try:
            self.values = np.fromstring(text, sep=" ") if _TOKEN.search(text) else np.empty(0)
        except ValueError:
            number = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)", re.I | re.ASCII)
            for index, token in enumerate(_TOKEN.finditer(text)):
                if not number.fullmatch(token[0]):
                    self.fail(index, f"{token[0][:20]!r} is not a number")
            raise

    @property
    def left(self) -> int:
        return len(self.values) - self.position

    def fail(self, index: int, cause: str) -> NoReturn:
        token = next(islice(_TOKEN.finditer(self._text), index, None), None)
        end = token.start() if token else len(self._text.rstrip())
        line = self._text.count("\n", 0, end) + 1
        raise InputError(f"line {line}: {cause}")

    def take(self, count: int, what: str) -> Floats:
        if count > self.left:
            self.fail(len(self.values), f"the file ends before the end of {what}")
        self.position += count
        return self.values[self.position - count : self.position]

    def count(self, what: str) -> int:
        value = float(self.take(1, what)[0])
        if not (0 <= value < 2**53 and value.is_integer()):
            self.fail(self.position - 1, f"{what} must be a whole number from 0 up, not {value:g}")
        return int(value)

    def counts(self, count: int, what: str, least: int = 0) -> Ints:
        self.take(count, what)
        return self.counts_at(np.arange(self.position - count, self.position), what, least)

    def counts_at(self, places: Ints, what: str, least: int = 0) -> Ints:
        values = self.values[places]
        good = (values >= least) & (values < 2**53) & (values == np.floor(values))
        for bad in np.flatnonzero(~good)[:1]:
            self.fail(
                places[bad], f"{what} must be whole numbers from {least} up, not {values[bad]:g}"
            )
        return values.astype(np.int64)

    def lists(
        self, count: int, width: int, name: Callable[[int], str], what: str
    ) -> tuple[Ints, Ints]:
        """Lists that each are a length, and then `width` numbers an item: where their items start,
        and their lengths. `name(k)` is what list k belongs to."""
        heads, place, values, end = [], self.position, self.values.data, len(self.values)
        for _ in range(count):
            if place >= end:
                break
            heads.append(place)
            length = values[place]
            place += 1 + (width * int(length) if 0 <= length < end else 0)
        lengths = self.counts_at(np.array(heads, int), what)
        self.take(count + width * int(lengths.sum(dtype=float)), name(len(heads) - (place > end)))
        return np.array(heads, int) + 1, lengths

    def finish(self, what: str) -> None:
        if self.left:
            self.fail(self.position, f"{self.left} more numbers follow {what}")

    def model(self, structure: Structure, places: Ints, entries: Ints | slice) -> Model:
        """The model whose table `entries` stand at `places` in the file; the others are zero."""
        values = self.values[places]
        flat = np.zeros(structure.n_entries)
        flat[entries] = values
        wrong = np.isnan(values) | (values < 0)

        # Numbers such as 1e-400 would silently turn into 0.
        doubtful = np.flatnonzero((values < sys.float_info.min) | np.isinf(values))
        exact = doubtful.size and (
            np.isinf(values).any() or "0" * 200 in self._text or re.search(r"-\d{3}", self._text)
        )
        if exact:
            tokens = self._text.split()
            with np.errstate(divide="ignore", invalid="ignore"):
                logs = np.log(values)
            logs[doubtful] = [
                _DECIMAL.ln(_DECIMAL.create_decimal(tokens[place])) for place in places[doubtful]
            ]
            wrong |= np.isnan(logs) | (logs == np.inf)
            flat[:] = -np.inf
            flat[entries] = logs

        for bad in np.flatnonzero(wrong)[:1]:
            factor = structure.factor_of(np.arange(structure.n_entries)[entries][bad])
            self.fail(
                places[bad],
                f"factor {factor} holds {values[bad]:g}, but a weight is finite and not negative",
            )
        return Model.from_flat(structure, flat, log=bool(exact))
