"""Decoding flawless 16-bit FLAC frames (RFC 9639), in a fraction of libsndfile's time.

It stops at anything that is damaged or merely unusual, and leaves the verdict on that to the libraries.
The fast decoders that exist skip junk and lost frames without a word, so they cannot do this job.

Positions count bits, and -1 is a failure. No read goes past `data`, which ends in `PADDING` spare bytes.
"""

import numpy as np
from numpy.typing import NDArray

from corpuslint.audio.kernels import Samples, helper, kernel, leading_zeros

Bytes = NDArray[np.uint8]
Signal = NDArray[np.int32]  # one channel of one frame, after `HISTORY` zeros
Taps = NDArray[np.int64]

PADDING, HISTORY = 8, 32
_BITS = 16
_SURE_BITS = 57  # of the 64 that `_window` gives
_MOST_LOW_BITS = 24  # so that a code which does not fit a window starts with over 16 zeros
_RATES = np.array([0, 88200, 176400, 192000, 8000, 16000, 22050, 24000, 32000, 44100, 48000, 96000])
_FIXED_TAPS = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [2, -1, 0, 0], [3, -3, 1, 0], [4, -6, 4, -1]])
_LEFT_SIDE, _SIDE_RIGHT, _MID_SIDE = 8, 9, 10


def _checksum_table(polynomial: int, width: int) -> NDArray[np.int64]:
    """Row n is for a byte that n more follow."""
    rows, values = [], np.arange(256) << width - 8
    for _ in range(8):
        for _ in range(8):
            values = (values << 1 ^ (values >> width - 1) * polynomial) & (1 << width) - 1
        rows.append(values)
    return np.array(rows)


_CRC8, _CRC16 = _checksum_table(0x07, 8)[0].astype(np.uint8), _checksum_table(0x8005, 16).astype(np.uint16)


@helper
def _window(data: Bytes, position: int) -> np.uint64:
    """The next bits, at the top."""
    start, value = np.uint64(min(position >> 3, len(data) - PADDING)), np.uint64(0)
    for byte in range(8):
        value = value << np.uint64(8) | np.uint64(data[start + np.uint64(byte)])
    return value << np.uint64(position & 7)


@helper
def _unsigned(data: Bytes, position: int, count: int) -> int:
    return int(np.int64(_window(data, position) >> np.uint64(1) >> np.uint64(63 - count)))


@helper
def _signed(data: Bytes, position: int, count: int) -> int:
    return int(np.int64(_window(data, position)) >> (64 - count)) if count else 0


@helper
def _read_plain(data: Bytes, position: int, bits: int, values: Signal) -> int:
    for i in range(len(values)):
        values[i] = _signed(data, position + i * bits, bits)
    return position + len(values) * bits


@helper
def _read_rice(data: Bytes, position: int, low_bits: int, values: Signal) -> int:
    window, left, union = np.uint64(0), 0, 0
    for i in range(len(values)):
        zeros = high = leading_zeros(window)
        if zeros + 1 + low_bits > left:
            window, left, high = _window(data, position), _SURE_BITS, 0
            while leading_zeros(window) + 1 + low_bits > left:
                position, high = position + _BITS, high + _BITS
                if position > 8 * len(data):
                    return -1
                window = _window(data, position)
            zeros = leading_zeros(window)
            high += zeros
        used = zeros + 1 + low_bits
        folded = int(np.int64(window >> np.uint64(64 - used & 63))) + (high - 1 << low_bits)
        window, left, position = window << np.uint64(used & 63), left - used, position + used
        union |= folded
        values[i] = folded >> 1 ^ -(folded & 1)
    return -1 if union >> 30 else position


@helper
def _read_residual(data: Bytes, position: int, order: int, samples: Signal) -> int:
    method, halvings = _unsigned(data, position, 2), _unsigned(data, position + 2, 4)
    length, width = len(samples) >> halvings, 4 + method
    if method > 1 or length << halvings != len(samples) or length <= order:
        return -1
    position += 6
    for start in range(0, len(samples), length):
        low_bits, part = _unsigned(data, position, width), samples[max(start, order) : start + length]
        if low_bits == (1 << width) - 1:
            position = _read_plain(data, position + width + 5, _unsigned(data, position + width, 5), part)
        else:
            position = (
                _read_rice(data, position + width, low_bits, part) if low_bits <= _MOST_LOW_BITS else -1
            )
        if position < 0:
            return -1
    return position


@helper
def _add_prediction(signal: Signal, order: int, taps: Taps, count: int, shift: int, bits: int) -> bool:
    """Whether all samples fit their bits. `count` is a constant, so that its loop is unrolled."""
    union, last = 0, int(signal[HISTORY + order - 1])
    for i in range(HISTORY + order, len(signal)):
        total = 0
        for tap in range(count - 1, 0, -1):
            total += taps[tap] * signal[np.uint64(i - 1 - tap)]
        last = signal[np.uint64(i)] + (total + taps[0] * last >> (shift & 15))
        signal[np.uint64(i)] = last
        union |= last + (1 << bits - 1)
    return union >> bits == 0


@helper
def _read_subframe(data: Bytes, position: int, bits: int, signal: Signal, taps: Taps) -> int:
    samples, kind, wasted, shift = signal[HISTORY:], _unsigned(data, position, 7), 0, 0
    if _unsigned(data, position + 7, 1):
        wasted = leading_zeros(_window(data, position + 8)) + 1
    position, bits = position + 8 + wasted, bits - wasted
    order = kind - 31 if kind >= 32 else kind - 8
    if bits < 1 or not (kind < 2 or 8 <= kind <= 12 or 32 <= kind < 64) or order >= len(samples):
        return -1
    if kind == 0:
        position = _read_plain(data, position, bits, samples[:1])
        for i in range(len(samples)):
            samples[i] = samples[0]
    elif kind == 1:
        position = _read_plain(data, position, bits, samples)
    else:
        position = _read_plain(data, position, bits, samples[:order])
        for tap in range(HISTORY):
            taps[tap] = _FIXED_TAPS[order, tap] if kind < 32 and tap < order else 0
        if kind >= 32:
            precision, shift = _unsigned(data, position, 4) + 1, _signed(data, position + 4, 5)
            if precision == 16 or shift < 0:
                return -1
            for tap in range(order):
                taps[tap] = _signed(data, position + 9 + tap * precision, precision)
            position += 9 + order * precision
        position = _read_residual(data, position, order, samples)
        if position < 0 or not (
            _add_prediction(signal, order, taps, 4, shift, bits) if order <= 4
            else _add_prediction(signal, order, taps, 8, shift, bits) if order <= 8
            else _add_prediction(signal, order, taps, 12, shift, bits) if order <= 12
            else _add_prediction(signal, order, taps, HISTORY, shift, bits)
        ):  # fmt: skip
            return -1
    for i in range(len(samples) if wasted else 0):
        samples[i] <<= wasted
    return position


@helper
def _read_header(data: Bytes, start: int, number: int, rate: int) -> tuple[int, int, int]:
    """Where it ends, the frame's length, and the layout of its channels."""
    fields = _unsigned(data, start, 32)
    length_code, rate_code, position = fields >> 12 & 15, fields >> 8 & 15, start + 32
    ones = leading_zeros(~_window(data, position))  # the frame's number is coded as in UTF-8
    is_sound = fields >> 16 == 0xFFF8 and fields & 7 == 0 and length_code > 0 and ones != 1 and ones < 7
    found = _unsigned(data, position, 8) & 0x7F >> min(ones, 7)
    for _ in range(ones - 1):
        position += 8
        is_sound &= _unsigned(data, position, 2) == 2
        found = found << 6 | _unsigned(data, position + 2, 6)
    position += 8
    length = 192 if length_code == 1 else (144 if length_code < 6 else 1) << length_code
    if 6 <= length_code <= 7:
        length = _unsigned(data, position, 8 * (length_code - 5)) + 1
        position += 8 * (length_code - 5)
    if rate_code < 12:
        is_sound &= rate_code == 0 or _RATES[rate_code] == rate
    else:
        width, unit = (8, 1000) if rate_code == 12 else (16, 1 if rate_code == 13 else 10)
        is_sound &= rate_code < 15 and _unsigned(data, position, width) * unit == rate
        position += width
    checksum = 0
    for at in range(start, position + 8, 8):
        checksum = _CRC8[checksum ^ _unsigned(data, at, 8)]
    return position + 8 if is_sound and found == number and not checksum else -1, length, fields >> 4 & 15


@helper
def _checksum(frame: Bytes) -> int:
    total, whole = 0, len(frame) // 8 * 8
    for start in range(0, whole, 8):
        earlier, total = total, 0
        for byte in range(8):
            carried = earlier >> 8 - 8 * byte & 255 if byte < 2 else 0
            total ^= _CRC16[7 - byte, np.uint64(frame[np.uint64(start + byte)] ^ carried)]
    for i in range(whole, len(frame)):
        total = total << 8 & 0xFFFF ^ _CRC16[0, total >> 8 ^ frame[i]]
    return total


@helper
def _interleave(signals: Signal, layout: int, out: Samples) -> bool:
    """Whether all samples fit 16 bits."""
    channels, union = len(signals), 0
    if channels == 1:
        for i in range(len(out)):
            out[i] = signals[0, np.uint64(HISTORY + i)]
    elif layout < _LEFT_SIDE:
        for i in range(len(out) // channels):
            for channel in range(channels):
                out[i * channels + channel] = signals[channel, HISTORY + i]
    else:
        for i in range(len(out) // 2):
            one, other = int(signals[0, np.uint64(HISTORY + i)]), int(signals[1, np.uint64(HISTORY + i)])
            left = one if layout == _LEFT_SIDE else one + (other if layout == _SIDE_RIGHT else other + 1 >> 1)
            right = other if layout == _SIDE_RIGHT else left - other
            out[np.uint64(2 * i)], out[np.uint64(2 * i + 1)] = left, right
            union |= left + 32768 | right + 32768
    return union >> _BITS == 0


@kernel(
    "UniTuple(int64, 2)(uint8[::1], int64, int64, int64, int32[:, ::1], int64[::1], int16[::1])",
    allocates=False,
)
def decode_frames(
    data: Bytes, done: int, total: int, rate: int, signals: Signal, taps: Taps, out: Samples
) -> tuple[int, int]:
    """As many as are whole and fit `out`. Returns their bytes, and their samples in each channel.

    They follow `done` of the stream's `total` samples. `signals` has room for one frame of the usual length,
    and `taps` for `HISTORY` numbers.
    """
    channels, usual = len(signals), signals.shape[1] - HISTORY
    used = count = 0
    while done + count < total and (count + usual) * channels <= len(out):
        position, length, layout = _read_header(data, 8 * used, (done + count) // usual, rate)
        fits = layout + 1 == channels if layout < _LEFT_SIDE else layout <= _MID_SIDE and channels == 2
        if not fits or length != min(usual, total - done - count):
            break
        for channel in range(channels):
            is_side = layout >= _LEFT_SIDE and channel == (layout != _SIDE_RIGHT)
            if position >= 0:
                signal = signals[channel, : HISTORY + length]
                position = _read_subframe(data, position, _BITS + is_side, signal, taps)
        end = (position + 7 >> 3) + 2
        if (
            position < 0
            or end > len(data) - PADDING
            or _unsigned(data, position, -position & 7)
            or _checksum(data[used:end])
            or not _interleave(signals, layout, out[count * channels : (count + length) * channels])
        ):
            break
        used, count = end, count + length
    return used, count
