"""Decimals, and integers too wide for `bigint`: PostgreSQL's `numeric`.

Its binary form is four 16-bit fields (count, weight, sign, scale) and then digits in base 10,000, called groups here.
The weight is the first group's power of 10,000. Groups of zero are left off both ends.
"""

import re
import struct
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog.errors import SqlState, StatementError
from server.pgtypes import arrow_buffers as buffers
from server.pgtypes.arrow_buffers import Flags, Numbers
from server.pgtypes.codec import Codec, Loader

MAX_DECIMAL_WIDTH = 38
# The weight of the binary form can express this many digits before the point.
_MAX_WHOLE_DIGITS = 131_072
# An exponent makes a few bytes of a parameter into many digits. This many zeros are enough for any double.
_MAX_IMPLIED_ZEROS = 330
# A value with this many digits still fits 64 bits with the three more that filling its last group can take.
_NARROW_DIGITS = 15

_NEGATIVE = 0x4000
_NOT_FINITE = ((0xC000, "NaN"), (0xD000, "Infinity"), (0xF000, "-Infinity"))
_NUMBER = re.compile(r"\s*(?:[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity)|nan)\s*", re.ASCII | re.I)


class DecimalCodec(Codec):
    """Writes decimals. It holds each value as an integer: the digits without their point."""

    def __init__(self, scale: int) -> None:
        self._scale = scale
        self._padding = -scale % 4
        self._fraction_groups = (scale + self._padding) // 4

    def values(self, array: pa.Array) -> list[int | None]:
        raw = array.view(pa.binary(16)).to_pylist()
        return [None if item is None else int.from_bytes(item, "little", signed=True) for item in raw]

    def text(self, value: int) -> bytes:
        if not self._scale:
            return b"%d" % value
        digits = b"%0*d" % (self._scale + 1 + (value < 0), value)
        return digits[: -self._scale] + b"." + digits[-self._scale :]

    def json(self, value: int) -> bytes:
        return self.text(value)

    def json_column(self, array: pa.Array) -> pa.Array:
        return self.text_column(array)

    def binary(self, value: int) -> bytes:
        rest = abs(value) * 10**self._padding
        groups: list[int] = []
        weight = -1 - self._fraction_groups if rest else 0
        while rest:
            rest, group = divmod(rest, 10_000)
            weight += 1
            if group or groups:
                groups.append(group)
        if weight >= _MAX_WHOLE_DIGITS // 4:
            raise StatementError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
        sign = _NEGATIVE if value < 0 else 0
        return struct.pack(f"!HhHH{len(groups)}H", len(groups), weight, sign, self._scale, *reversed(groups))

    def text_column(self, array: pa.Array) -> pa.Array:
        values = self._narrow(array)
        if values is None:
            return self._wide_text(array)
        return buffers.with_nulls(buffers.through_table(values, self._narrow_text), array)

    def binary_column(self, array: pa.Array) -> pa.Array:
        values = self._narrow(array)
        if values is None:
            return self._wide_binary(array)
        return buffers.with_nulls(buffers.through_table(values, self._narrow_binary), array)

    def _narrow(self, array: pa.Array) -> Numbers | None:
        """Returns the values as 64-bit integers, or None if any is too large to compute with."""
        low, high = buffers.numbers(array, "2i8").T
        low = np.ascontiguousarray(low)
        fits = self._scale <= _NARROW_DIGITS and max(-int(low.min()), int(low.max())) < 10**_NARROW_DIGITS
        return low if fits and np.array_equal(high, low >> 63) else None

    def _narrow_text(self, values: Numbers) -> pa.Array:
        if not self._scale:
            return buffers.printed(buffers.from_numbers(values))
        # Print an integer with a spare digit where the point goes, and a 1 for a whole part of 0, then mend both.
        unit = 10**self._scale
        size = np.abs(values)
        whole = size // unit
        spread = size + (np.maximum(whole, 1) * 10 - whole) * unit
        cells = buffers.printed(buffers.from_numbers(np.where(values < 0, -spread, spread)))
        points = buffers.offsets(cells)[1:] - (self._scale + 1)
        content = buffers.content(cells)
        content[points] = ord(".")
        content[points[whole == 0] - 1] = ord("0")
        return cells

    def _narrow_binary(self, values: Numbers) -> pa.Array:
        rest = np.abs(values) * 10**self._padding
        groups = np.empty((-(-len(str(rest.max())) // 4), len(values)), np.int16)
        for group in groups[::-1]:
            higher = rest // 10_000
            group[:] = rest - higher * 10_000
            rest = higher
        return self._pack(groups, values < 0)

    def _wide_text(self, array: pa.Array) -> pa.Array:
        digits, negative = _digits_and_signs(array)
        if self._scale:
            digits = buffers.pad_start(digits, self._scale + 1)
            digits = pc.binary_replace_slice(digits, -self._scale, -self._scale, ".")
        return buffers.with_nulls(buffers.joined(buffers.chosen([b"", b"-"], negative), digits), array)

    def _wide_binary(self, array: pa.Array) -> pa.Array:
        digits, negative = _digits_and_signs(array)
        digits = buffers.joined(digits, b"0" * self._padding)
        width = -(-int(buffers.lengths(digits).max()) // 4) * 4
        text = buffers.content(buffers.pad_start(digits, width))[: len(array) * width]
        places = (text - ord("0")).astype(np.int16).reshape(len(array), -1, 4).T
        groups = places[0] * 1000 + places[1] * 100 + places[2] * 10 + places[3]
        return buffers.with_nulls(self._pack(np.ascontiguousarray(groups), negative), array)

    def _pack(self, groups: Numbers, negative: Flags) -> pa.Array:
        """Builds the binary cells. `groups` has a row for each place, highest first, and a column for each value."""
        places, count = groups.shape
        started, unfinished = groups != 0, groups != 0
        for place in range(1, places):
            started[place] |= started[place - 1]
            unfinished[-place - 1] |= unfinished[-place]
        kept = started & unfinished
        sizes = kept.sum(axis=0, dtype=np.int16)
        fields = np.empty((count, 4 + places), ">i2")
        fields[:, 0] = sizes
        fields[:, 1] = (started.sum(axis=0, dtype=np.int16) - 1 - self._fraction_groups) * started[-1]
        fields[:, 2] = negative * np.int16(_NEGATIVE)
        fields[:, 3] = self._scale
        fields[:, 4:] = groups.T
        wanted = np.ones(fields.shape, np.bool_)
        wanted[:, 4:] = kept.T
        return buffers.cells_from_content(fields.reshape(-1)[wanted.reshape(-1)].view(np.uint8), 8 + 2 * sizes)


def _digits_and_signs(array: pa.Array) -> tuple[pa.Array, Flags]:
    halves = buffers.numbers(array, "2i8")
    signed = pc.cast(buffers.from_numbers(halves, pa.decimal128(MAX_DECIMAL_WIDTH, 0)), pa.string())
    return pc.ascii_ltrim(signed, "-").view(pa.binary()), halves[:, 1] < 0


class UnsignedCodec(DecimalCodec):
    """Writes UBIGINT and UHUGEINT."""

    def values(self, array: pa.Array) -> list[int | None]:
        raw = array.view(pa.binary(array.type.byte_width)).to_pylist()
        return [None if item is None else int.from_bytes(item, "little") for item in raw]

    def text_column(self, array: pa.Array) -> pa.Array:
        signed, beyond = _as_signed(array)
        return buffers.patched(super().text_column(signed), beyond, array, self.text_one_by_one)

    def binary_column(self, array: pa.Array) -> pa.Array:
        signed, beyond = _as_signed(array)
        return buffers.patched(super().binary_column(signed), beyond, array, self.binary_one_by_one)


def _as_signed(array: pa.Array) -> tuple[pa.Array, Flags]:
    """Returns the values as signed 128-bit integers, and flags for those that are too large for that."""
    if array.type.byte_width == 8:
        return pc.cast(array, pa.decimal128(MAX_DECIMAL_WIDTH, 0)), np.zeros(len(array), np.bool_)
    return array, buffers.numbers(array, "2i8")[:, 1] < 0


class BignumCodec(DecimalCodec):
    def values(self, array: pa.Array) -> list[int | None]:
        return [None if item is None else _bignum(item) for item in array.to_pylist()]

    def text(self, value: int) -> bytes:
        # Python refuses to print an int of more than 4,300 digits, but not a Decimal.
        return str(Decimal(value)).encode()

    text_column = Codec.text_one_by_one
    binary_column = Codec.binary_one_by_one


def _bignum(stored: bytes) -> int:
    """Reads three bytes of sign and length, then the magnitude. A negative number has all its bits inverted."""
    magnitude = int.from_bytes(stored[3:])
    return magnitude if stored[0] & 0x80 else magnitude + 1 - (1 << 8 * (len(stored) - 3))


def _from_text(text: str) -> str:
    if not _NUMBER.fullmatch(text):
        raise ValueError
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise OverflowError from None
    if number.is_finite() and max(int(number.as_tuple().exponent), -number.adjusted()) > _MAX_IMPLIED_ZEROS:
        raise OverflowError
    return format(number, "f")


def _from_binary(data: bytes) -> str:
    count, weight, sign, scale = struct.unpack_from("!HhHH", data)
    groups = struct.unpack(f"!{count}H", data[8:])
    if word := dict(_NOT_FINITE).get(sign):
        return word
    if sign not in (0, _NEGATIVE) or any(group > 9999 for group in groups):
        raise ValueError
    if max(4 * (weight + 1 - count), -4 * (weight + 1), scale - 4 * count) > _MAX_IMPLIED_ZEROS:
        raise OverflowError
    digits = "".join(f"{group:04d}" for group in groups)
    whole, _, fraction = format(Decimal(f"0{digits}e{4 * (weight + 1 - count)}"), "f").partition(".")
    return f"{'-' if sign else ''}{whole}.{fraction[:scale].ljust(scale, '0')}".rstrip(".")


def fitting_type(values: Sequence[str]) -> str:
    """Returns the DuckDB type that holds all these numerics exactly. They are text, as `NUMERIC` loaded them."""
    if any(value[-1].isalpha() for value in values):
        return "DOUBLE"
    parts = [value.lstrip("-0").partition(".") for value in values]
    whole_digits = max(len(whole) for whole, _, _ in parts)
    needed_scale = max(len(fraction.rstrip("0")) for _, _, fraction in parts)
    if whole_digits + needed_scale <= MAX_DECIMAL_WIDTH:
        scale = min(max(len(fraction) for _, _, fraction in parts), MAX_DECIMAL_WIDTH - whole_digits)
        return f"DECIMAL({min(max(whole_digits, 1) + scale, MAX_DECIMAL_WIDTH)},{scale})"
    if not needed_scale:
        return "HUGEINT" if all(-(2**127) <= Decimal(value) < 2**127 for value in values) else "BIGNUM"
    raise StatementError(
        SqlState.NUMERIC_VALUE_OUT_OF_RANGE,
        f"a numeric parameter with a fraction can have at most {MAX_DECIMAL_WIDTH} digits",
        hint="Round it, or send it as double precision.",
    )


# Until there is a value to fit, DuckDB's own default for DECIMAL stands in.
NUMERIC = Loader("DECIMAL(18,3)", _from_text, _from_binary)
