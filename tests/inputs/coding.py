"""Audio from FFmpeg's encoders, and shorten streams of random commands inside SPHERE files."""

import io

import av
import numpy as np


class Pipe:
    """An encoder cannot go back in it to mend a header."""

    def __init__(self, file):
        self.write = file.write


def encoded(samples, container, codec, rate=16000, *, piped=False, muxer=None, **encoder):
    out = io.BytesIO()
    with av.open(Pipe(out) if piped else out, "w", format=container, options=muxer or {}) as box:
        stream = box.add_stream(codec, rate=rate, layout="mono", options=encoder)
        frame = av.AudioFrame.from_ndarray(np.float32([samples]), "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        box.mux([*stream.encode(frame), *stream.encode(None)])
    return out.getvalue()


def rice(value, bits):
    return "0" * (value >> bits) + "1" + (format(value % 2**bits, f"0{bits}b") if bits else "")


def long(value):
    return rice(value.bit_length(), 2) + rice(value, value.bit_length())


def signed(value, bits):
    return rice(2 * value if value >= 0 else 2 * ~value + 1, bits + 1)


def sphere(commands, kind, channels, samples, size=32, taps=4, means=4, version=2):
    bits = "".join(map(long, (kind, channels, size, taps, means, 0))) + commands + rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    coding, width = ("pcm", 2) if kind == 5 else ("ulaw", 1)
    coding += ",embedded-shorten-v2.00"
    header = (
        f"NIST_1A\n   1024\nchannel_count -i {channels}\nsample_count -i {samples}\nsample_rate -i 8000\n"
        f"sample_n_bytes -i {width}\nsample_byte_format -s{width} {'01'[-width:]}\nsample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    return (
        header.ljust(1024).encode()
        + b"ajkg"
        + bytes([version])
        + int(bits, 2).to_bytes(len(bits) // 8)
    )


def literal(values, shift=0):
    """One block, with no prediction; for a stream that keeps no means."""
    return (
        rice(6, 2)
        + rice(shift, 2)
        + rice(0, 2)
        + rice(5, 3)
        + "".join(signed(v, 5) for v in values)
    )


def random_commands(random: np.random.Generator, channels, blocks, size=32):
    """Every predictor and several shifts, and a short last block. Also the number of samples."""
    bits, samples = "", 0
    for block in range(blocks):
        if block == blocks - 1:
            bits += rice(5, 2) + long(size := size // 2)
        for _ in range(channels):
            # Every other block starts afresh, so that the polynomials do not run away.
            command = int(random.choice([1, 2, 3, 7] if block % 2 else [0, 0, 8]))
            bits += (
                rice(6, 2) + rice(int(random.integers(3)) * (command != 3), 2) + rice(command, 2)
            )
            if command != 8:
                bits += rice(2, 3)
                if command == 7:
                    bits += rice(4, 2) + "".join(
                        signed(int(w), 5) for w in random.integers(-7, 8, 4)
                    )
                most = 1 if command == 3 else 3
                residual = random.integers(-most, most + 1, size) + (
                    command == 0
                ) * random.integers(-9, 9)
                bits += "".join(signed(int(r), 2) for r in residual)
        samples += size
    return bits, samples
