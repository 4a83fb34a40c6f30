"""Interval arithmetic: the values that an operation can give, from those of its operands.

An interval is its lowest and highest number. It is empty, with `low` above `high`, for a value that
can only be missing. A point is an interval of one number, so the same code evaluates both.

Rounding never reverses an order: if x <= y, then x + c <= y + c in floating point too.
So the results at an interval's ends bound those inside it, with no allowance for rounding. Only
`log`, `exp` and `**` make no such promise, and their intervals are widened a little.
"""

from __future__ import annotations

import math

import numpy as np

from .compiled import helper

# The operations on two numbers. A comparison gives 0 or 1, and 0 if an operand is missing.
ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, MINIMUM, MAXIMUM = range(9)
LESS, LESS_EQUAL, EQUAL, NOT_EQUAL = range(9, 13)
# The operations on one number, some with a constant. All but the last two never fall as it rises.
FLOOR, LOG, EXP, SQRT = range(13, 17)
ROUND = 17  # to the decimals whose power of ten is the constant, as Python's `round` does
SNAP = 18  # likewise, but only where that removes no more than rounding error
AS_FLOAT32 = 19  # as a float32 column with those decimals holds it, and as it is then read
ABSOLUTE = 20
IS_MULTIPLE = 21  # of the constant

LARGEST = float(np.finfo(float).max)
SNAP_TOLERANCE = 1e-6  # of the last decimal
MULTIPLE_TOLERANCE = 1e-7  # relative; float32 and other tools miss a multiple by this much
_LIBRARY_ERROR = 1e-15  # relative
_SPLITTER = 2.0**27 + 1  # it cuts a float into two halves whose products are exact


@helper(inline=True)
def compare(op: int, a: float, a_high: float, b: float, b_high: float) -> tuple[bool, bool]:
    """Whether a comparison holds for all the numbers of two intervals, and whether for some."""
    if op == LESS:
        return a_high < b, a < b_high
    if op == LESS_EQUAL:
        return a_high <= b, a <= b_high
    are_equal = a == b_high and a_high == b
    overlap = a <= b_high and b <= a_high
    return (are_equal, overlap) if op == EQUAL else (not overlap, not are_equal)


@helper(inline=True)
def of_two(op: int, a: float, a_high: float, b: float, b_high: float) -> tuple[float, float]:
    """The interval of an arithmetic result. An infinite end says that it may also be missing."""
    if op == ADD:
        return a + b, a_high + b_high
    if op == SUBTRACT:
        return a - b_high, a_high - b
    if op == MINIMUM:
        return min(a, b), min(a_high, b_high)
    if op == MAXIMUM:
        return max(a, b), max(a_high, b_high)
    if op == MULTIPLY:
        return _ends_of(a * b, a * b_high, a_high * b, a_high * b_high)
    return _of_division_or_power(op, a, a_high, b, b_high)


@helper
def _of_division_or_power(
    op: int, a: float, a_high: float, b: float, b_high: float
) -> tuple[float, float]:
    if op == POWER:
        return _of_power(a, a_high, b, b_high)
    if b == 0 and b_high == 0:
        return np.inf, np.inf
    if b <= 0 <= b_high:
        return -np.inf, np.inf
    low, high = _ends_of(a / b, a / b_high, a_high / b, a_high / b_high)
    if op == DIVIDE:
        return low, high
    if op == FLOOR_DIVIDE and b == b_high:
        return min(a // b, a_high // b), max(a // b, a_high // b)
    if op == FLOOR_DIVIDE:
        return np.floor(low) - 1, np.floor(high)  # `//` looks at the quotient before it is rounded
    if b == b_high and (a == a_high or a // b == a_high // b):
        return a % b, a_high % b
    return min(b, 0.0), max(b_high, 0.0)


@helper(inline=True)
def _of_power(a: float, a_high: float, b: float, b_high: float) -> tuple[float, float]:
    if a == a_high and b == b_high:
        power = a**b
        return (np.inf, np.inf) if np.isnan(power) else (power, power)
    is_whole = b == b_high and b == np.floor(b)
    spans_zero = a <= 0 <= a_high
    if (a < 0 and not is_whole) or (spans_zero and b < 0):
        return -np.inf, np.inf
    low, high = _ends_of(a**b, a**b_high, a_high**b, a_high**b_high)
    return _widened(min(low, 0.0) if spans_zero else low, high)


@helper
def of_one(op: int, low: float, high: float, constant: float) -> tuple[float, float]:
    """The interval of a function of one number. Infinite ends mean the same as in `of_two`."""
    if op == ABSOLUTE:
        return max(low, -high, 0.0), max(-low, high)
    if op == IS_MULTIPLE:
        slack = MULTIPLE_TOLERANCE * max(-low, high)
        has_one = np.ceil((low - slack) / constant) <= np.floor((high + slack) / constant)
        return 1.0 * (has_one and low == high), 1.0 * has_one
    if (op == LOG and high <= 0) or (op == SQRT and high < 0):
        return np.inf, np.inf
    if low == high:
        value = _rising(op, low, constant)
        return value, value
    if (op == LOG and low <= 0) or (op == SQRT and low < 0):
        return -np.inf, _widened(0.0, _rising(op, high, constant))[1]
    ends = _rising(op, low, constant), _rising(op, high, constant)
    return _widened(ends[0], ends[1]) if op in (LOG, EXP) else ends


@helper
def _rising(op: int, x: float, scale: float) -> float:
    if op == FLOOR:
        return np.floor(x)
    if op == LOG:
        return math.log(x)
    if op == EXP:
        return math.exp(x)
    if op == SQRT:
        return math.sqrt(x)
    if op == ROUND:
        return _rounded(x, scale)
    held = np.float64(np.float32(x)) if op == AS_FLOAT32 else x
    rounded = np.rint(held * scale) / scale
    if op == AS_FLOAT32:
        return rounded if np.float32(rounded) == held else held
    return rounded if abs(rounded - x) <= SNAP_TOLERANCE / scale else x


@helper(inline=True)
def _rounded(x: float, scale: float) -> float:
    """2.675 times 100 gives 267.5, though the float 2.675 is a little less, and rounds to 2.67."""
    unit = np.rint(1 / scale)
    scaled = x * scale if scale >= 1 else x / unit
    if abs(scaled) > 2.0**52:
        return x
    whole = np.rint(scaled)
    if abs(scaled - whole) == 0.5:
        lost = _error_of_product(x, scale) if scale >= 1 else x - scaled * unit
        whole = whole if lost == 0 else scaled + math.copysign(0.5, lost)
    return whole / scale if scale >= 1 else whole * unit


@helper(inline=True)
def _error_of_product(a: float, b: float) -> float:
    """What rounding takes from `a * b`, exactly, by Dekker's method."""
    a_top = a * _SPLITTER - (a * _SPLITTER - a)
    b_top = b * _SPLITTER - (b * _SPLITTER - b)
    error = a_top * b_top - a * b + a_top * (b - b_top) + (a - a_top) * b_top
    return error + (a - a_top) * (b - b_top)


@helper(inline=True)
def _ends_of(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    return min(a, b, c, d), max(a, b, c, d)


@helper(inline=True)
def _widened(low: float, high: float) -> tuple[float, float]:
    return low * (1 - math.copysign(_LIBRARY_ERROR, low)), high * (
        1 + math.copysign(_LIBRARY_ERROR, high)
    )
