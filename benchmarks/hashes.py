"""Two well-known hashes as kernels for the VLIW compiler, written as their plain definitions."""

from collections.abc import Callable

from backend.tasks.vliw.compiler.ir import Kernel, Region
from backend.tasks.vliw.compiler.writer import KernelWriter, Word
from verification.tasks.vliw.isa import WORD_MASK


def crc32(messages: int, length: int) -> Kernel:
    """Bit by bit, with no table. Each word of memory holds one byte."""

    def absorb(crc: Word, byte: Word) -> Word:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (crc.writer.apply("-", 0, crc & 1) & 0xEDB88320)
        return crc

    return _hashing(messages, length, WORD_MASK, absorb, lambda crc: crc ^ WORD_MASK)


def murmur3(messages: int, words: int) -> Kernel:
    """MurmurHash3 for 32 bits, with the seed 0."""

    def absorb(state: Word, word: Word) -> Word:
        state ^= _rotated(word * 0xCC9E2D51, 15) * 0x1B873593
        return _rotated(state, 13) * 5 + 0xE6546B64

    def finish(state: Word) -> Word:
        state ^= 4 * words
        state = (state ^ (state >> 16)) * 0x85EBCA6B
        state = (state ^ (state >> 13)) * 0xC2B2AE35
        return state ^ (state >> 16)

    return _hashing(messages, words, 0, absorb, finish)


def _rotated(word: Word, count: int) -> Word:
    return (word << count) | (word >> (32 - count))


def _hashing(
    messages: int,
    words: int,
    start: int,
    absorb: Callable[[Word, Word], Word],
    finish: Callable[[Word], Word],
) -> Kernel:
    """Memory holds the first word of each message, then each one's second, and last the hashes."""
    text = Region("text", 0, messages * words)
    hashes = Region("hashes", text.length, messages, writable=True, is_result=True)
    code = KernelWriter(messages)
    code.store(hashes, start)
    for place in range(words):
        word = code.load(text, code.item + place * messages)
        code.store(hashes, absorb(code.load(hashes, code.item), word))
    code.store(hashes, finish(code.load(hashes, code.item)))
    return code.kernel()
