"""Floating-point numbers, printed with the fewest digits that read back as the same value."""

import math
import re
import struct
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Flags, Numbers
from server.pgtypes.codec import Codec, Loader, json_strings

_NUMBER = re.compile(r"\s*[+-]?(?:(\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan)\s*", re.ASCII | re.IGNORECASE)

# Arrow prints powers of ten from -6 to 9 without an exponent. PostgreSQL starts at -4, and ends where the type's
# guaranteed digits do.
_ARROW_PLAIN_END = 10
_PLAIN_START = -4
# This is the largest power of five that fits 64 bits, and is already beyond any mantissa.
_MAX_POWER_OF_FIVE = 27


class FloatCodec(Codec):
    def __init__(self, wire_bytes: int) -> None:
        self._single = wire_bytes == 4
        self._layout = struct.Struct("!f" if self._single else "!d")
        self._dtype = np.dtype(f"f{wire_bytes}")
        self._plain_end = 6 if self._single else 15
        self._mantissa_bits = 24 if self._single else 53

    def text(self, value: float) -> bytes:
        if not self._single and 1e-4 <= abs(value) < 1e15:
            return repr(value).removesuffix(".0").encode()
        if not math.isfinite(value):
            return b"NaN" if math.isnan(value) else b"Infinity" if value > 0 else b"-Infinity"
        shortest = np.format_float_scientific(self._dtype.type(value), trim="-")
        if abs(value) >= 2**self._mantissa_bits:
            shortest = self._without_tie(value, shortest)
        if _PLAIN_START <= int(shortest.partition("e")[2]) < self._plain_end:
            shortest = format(Decimal(shortest), "f")
        return shortest.encode()

    def _without_tie(self, value: float, shortest: str) -> str:
        """PostgreSQL never prints the exact midpoint of two floats: `1e23` comes out as `9.999999999999999e+22`."""
        fraction, exponent = math.frexp(abs(value))
        gap_above = 2 ** (exponent - self._mantissa_bits)
        gap_below = gap_above / 2 if fraction == 0.5 else gap_above
        places = len(shortest.partition("e")[0].partition(".")[2])
        while not -gap_below < 2 * (abs(int(Decimal(shortest))) - abs(int(value))) < gap_above:
            places += 1
            shortest = f"{value:.{places}e}"
        return shortest

    def binary(self, value: float) -> bytes:
        return self._layout.pack(value)

    def json(self, value: float) -> bytes:
        return self.text(value) if math.isfinite(value) else b'"%b"' % self.text(value)

    def json_column(self, array: pa.Array) -> pa.Array:
        cells = self.text_column(array)
        return buffers.patched(cells, ~np.isfinite(buffers.numbers(array, self._dtype)), cells, json_strings)

    def text_column(self, array: pa.Array) -> pa.Array:
        size = np.abs(buffers.numbers(array, self._dtype))
        power = self._dtype.type
        cells = buffers.printed(array)
        cells = buffers.patched(cells, (size > 0) & (size < power(1e-6)), cells, _pad_exponent)
        for exponent in (-6, -5):
            where = (size >= power(f"1e{exponent}")) & (size < power(f"1e{exponent + 1}"))
            cells = buffers.patched(cells, where, cells, partial(_small_with_exponent, exponent))
        for exponent in range(_ARROW_PLAIN_END, self._plain_end):
            where = (size >= 10**exponent) & (size < 10 ** (exponent + 1))
            cells = buffers.patched(cells, where, cells, partial(_large_without_exponent, exponent))
        for exponent in range(self._plain_end, _ARROW_PLAIN_END):
            where = (size >= 10**exponent) & (size < 10 ** (exponent + 1))
            cells = buffers.patched(cells, where, cells, partial(_large_with_exponent, exponent))
        finite = np.isfinite(size)
        cells = buffers.patched(cells, ~finite, array, self._not_finite)
        maybe_tie = finite & (size >= 2**self._mantissa_bits)
        maybe_tie[maybe_tie] = self._has_round_midpoint(size[maybe_tie])
        return buffers.patched(cells, maybe_tie, array, self.text_one_by_one)

    def _has_round_midpoint(self, size: Numbers) -> Flags:
        """Flags possible ties. A midpoint is printed only if it is a multiple of a power of ten above the gap."""
        fraction, exponent = np.frexp(size)
        doubled = np.ldexp(fraction, self._mantissa_bits + 1).astype(np.int64)
        zeros = np.ceil((exponent - self._mantissa_bits) * math.log10(2)).astype(np.int64)
        fives = 5 ** np.minimum(zeros, _MAX_POWER_OF_FIVE)
        return np.asarray(((doubled + 1) % fives == 0) | ((doubled - 1) % fives == 0) | (fraction == 0.5))

    def _not_finite(self, array: pa.Array) -> pa.Array:
        values = buffers.numbers(array, self._dtype)
        return buffers.chosen([b"NaN", b"Infinity", b"-Infinity"], (values > 0) + 2 * (values < 0))

    def binary_column(self, array: pa.Array) -> pa.Array:
        return buffers.with_nulls(buffers.cells_from_records(buffers.numbers(array, self._dtype).byteswap()), array)


class RoundedFloatCodec(FloatCodec):
    """With `extra_float_digits` at zero or below, PostgreSQL prints a fixed count of significant digits."""

    def __init__(self, wire_bytes: int, extra_digits: int) -> None:
        super().__init__(wire_bytes)
        self._digits = max(1, self._plain_end + extra_digits)

    def text(self, value: float) -> bytes:
        return b"%.*g" % (self._digits, value) if math.isfinite(value) else super().text(value)

    text_column = FloatCodec.text_one_by_one


def _pad_exponent(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, r"e-(\d)$", r"e-0\1")


def _small_with_exponent(exponent: int, cells: pa.Array) -> pa.Array:
    digits = pc.replace_substring_regex(cells, r"0\.0+(\d)", r"\1.", max_replacements=1)
    return buffers.joined(buffers.trim_end(digits, "."), b"e%03d" % exponent)


def _large_with_exponent(exponent: int, cells: pa.Array) -> pa.Array:
    pointed = pc.replace_substring_regex(pc.replace_substring(cells, ".", ""), r"\d", r"\0.", max_replacements=1)
    return buffers.joined(buffers.trim_end(buffers.trim_end(pointed, "0"), "."), b"e+%02d" % exponent)


def _large_without_exponent(exponent: int, cells: pa.Array) -> pa.Array:
    digits = buffers.joined(pc.replace_substring_regex(cells, r"\.|e.*", ""), b"0" * exponent)
    pointed = pc.replace_substring_regex(digits, rf"^(-?\d{{{exponent + 1}}})", r"\1.", max_replacements=1)
    return buffers.trim_end(buffers.trim_end(pointed, "0"), ".")


def _loader(duckdb_type: str, layout: struct.Struct) -> Loader:
    def from_binary(data: bytes) -> float:
        return float(layout.unpack(data)[0])

    def from_text(text: str) -> float:
        match = _NUMBER.fullmatch(text)
        if not match:
            raise ValueError
        value = from_binary(layout.pack(float(text)))
        if match[1] and (math.isinf(value) or (value == 0 and match[1].strip("0."))):
            raise OverflowError
        return value

    return Loader(duckdb_type, from_text, from_binary)


FLOAT4 = _loader("FLOAT", struct.Struct("!f"))
FLOAT8 = _loader("DOUBLE", struct.Struct("!d"))
