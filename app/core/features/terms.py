"""From texts to terms: words, pairs of words, and runs of a few characters, each as a 32-bit hash.

Runs of characters match misspelt and inflected words, and stand in for words in scripts without spaces.
Stored models hold these hashes, so a change to them needs a new kind of text feature.
"""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..dtypes import Ints, starts_of
from ..inputs import Documents
from ..jit.compiler import kernel, step

MOST_CHARACTERS = 10_000  # Of a longer text, only the start and the end are read.
IS_WORD = 1  # This bit is set in the hash of a word or a pair, and not in that of a run of characters.

# A word, with the vowel signs and accents that `\w` leaves out, or else one symbol such as "!" or an emoji.
_TOKEN = re.compile(
    r"(?:[^\W_]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u109f\u1780-\u17d3])+|[^\s_.,]"
)
_ASCII_TOKEN = re.compile(r"[a-z0-9]+|[^\s_.,]")  # The same, at twice the speed.
_SHORT_TEXT = 100  # Characters. In a longer text, runs within words add much work and little else.
_BATCH = 2**18  # Characters that are hashed and sorted together.
_SPACE = 32


def documents_of(texts: Sequence[str], rows: Ints) -> Documents:
    """`texts` are distinct, with "" for a missing one, and `rows` index them."""
    pieces, batch, size = [], [], 0
    for number, text in enumerate(texts, 1):
        batch.append(_words(text))
        size += len(batch[-1])
        if size >= _BATCH or number == len(texts):
            pieces.append(_terms(batch))
            batch, size = [], 0
    terms, counts = pieces[0] if len(pieces) == 1 else map(np.concatenate, zip(*pieces, strict=True))
    starts = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return Documents(terms, starts, np.array(list(map(len, texts)), np.float64), rows)


def _words(text: str) -> str:
    """Its tokens in lower case, with a space before and after each."""
    if len(text) > MOST_CHARACTERS:
        text = f"{text[: MOST_CHARACTERS // 2]} {text[-MOST_CHARACTERS // 2 :]}"
    if text.isascii():
        return " ".join(["", *_ASCII_TOKEN.findall(text.lower()), ""])
    return " ".join(["", *_TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()), ""])


def _terms(texts: list[str]) -> tuple[NDArray[np.uint32], Ints]:
    """The distinct terms of each text, end to end, and how many each has."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    found = np.empty(4 * len(characters), np.int64)
    found = found[: _hash_terms(characters, starts_of(map(len, texts)), found)]
    found.sort()
    terms, counts = np.empty(len(found), np.uint32), np.zeros(len(texts), np.int64)
    return terms[: _drop_repeats(found, terms, counts)].copy(), counts


@step
def _mix(state: int, value: int) -> int:
    """A 32-bit hash with one more value in it."""
    state = ((state ^ value) * 0x2C1B3C6D + 0x297A2D39) & 0xFFFFFFFF
    return state ^ state >> 15


@step
def _is_unspaced(character: int) -> bool:
    """From Thai on, most scripts do not mark the ends of words, or pack a syllable into a character."""
    return character >= 0x0E00 and not 0x1E00 <= character < 0x2000


@kernel
def _hash_terms(characters: NDArray[np.uint32], starts: Ints, found: Ints) -> int:
    """Write each term to `found` as its text's number above its hash, and return how many there are."""
    n = 0
    for text in range(len(starts) - 1):
        start, stop, owner = starts[text], starts[text + 1], text << 32
        size = 0
        while (stop - start) >> size:
            size += 1
        found[n], n = owner | _mix(_mix(0, size), 0) & ~IS_WORD, n + 1  # So that its length alone can count.
        word, previous = 1, 2
        for at in range(start, stop):
            character = int(characters[at])
            if character != _SPACE:
                word = _mix(word, character)
            elif at > start:
                found[n] = owner | _mix(word, 0) | IS_WORD
                found[n + 1] = owner | _mix(_mix(previous, 0), word) | IS_WORD
                word, previous, n = 1, word, n + 2
            shortest, longest = (1, 3) if _is_unspaced(character) else (3, 4 * (stop - start <= _SHORT_TEXT))
            run = 3
            for length in range(1, min(longest, stop - at) + 1):
                run = _mix(run, int(characters[at + length - 1]))
                if length >= shortest:
                    found[n], n = owner | _mix(run, 0) & ~IS_WORD, n + 1
    return n


@kernel
def _drop_repeats(found: Ints, terms: NDArray[np.uint32], counts: Ints) -> int:
    """Write the distinct hashes of sorted `found` to `terms`, count them by text, and return their number."""
    n = 0
    for at in range(len(found)):
        if at == 0 or found[at] != found[at - 1]:
            terms[n] = found[at] & 0xFFFFFFFF
            counts[found[at] >> 32] += 1
            n += 1
    return n
