"""Elementary functions in forms that vectorise in compiled loops, as libm's do not."""

import numpy as np

from daskspk.jit import in_place

# Results below e**-30 are raised to it: denormal numbers would slow the next product down.
DEEPEST = np.float32(-30)
_LOG2_E, _LN_2, _ONE, _HALF = np.array([1 / np.log(2), np.log(2), 1, 0.5], np.float32)
_C1, _C2, _C3, _C4, _C5 = np.array(
    [0.6931471880, 0.2402210749, 0.0555035711, 0.0096760319, 0.0013390863], np.float32
)
_L1, _L3, _L5, _L7 = np.float32(2) / np.array([1, 3, 5, 7], np.float32)
_ROOT_HALF = np.float32(0.5**0.5).view(np.int32)


@in_place
def exp(x: np.float32) -> np.float32:
    """To 3e-7."""
    power = max(x, DEEPEST) * _LOG2_E
    whole = np.floor(power + _HALF)
    f = power - whole
    scale = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return np.float32(scale * (_ONE + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * _C5))))))


@in_place
def log(x: np.float32) -> np.float32:
    """Of a positive number that is not denormal: 2 artanh of a ratio, by its series."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    s = (rest - _ONE) / (rest + _ONE)
    q = s * s
    return np.float32(np.float32(twos) * _LN_2 + s * (_L1 + q * (_L3 + q * (_L5 + q * _L7))))
