"""Real codecs: FFmpeg's through PyAV, libsndfile's GSM, and OpenCORE's AMR."""

import ctypes
import ctypes.util
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from daskspk.arrays import Array, Hertz
from daskspk.errors import DaskspkError

FULL_SCALE = 2**15
PEAKS = 0.02, 0.999  # audio that peaks outside these would be lost, or clipped, in 16 bits
TAIL = 0.02  # seconds of silence that push the end of the speech through a codec


class Decoded(NamedTuple):
    samples: Array
    rate: Hertz
    bitrate: float  # that the encoder really spent


@dataclass(frozen=True)
class Format:
    run: Callable[[Array, Hertz, int], Decoded]  # of 16-bit samples, their rate and a bit rate
    bitrates: Mapping[Hertz, Sequence[int]]  # at each of its sample rates
    usual: int  # bit rate
    seconds_per_second: float  # of work

    def rate_for(self, bitrate: int, wanted: Hertz) -> Hertz:
        """Of those with that bit rate: the lowest that holds the audio's band, or the highest."""
        rates = sorted(rate for rate, own in self.bitrates.items() if bitrate in own)
        return next((rate for rate in rates if rate >= wanted), rates[-1])


def round_trip(
    waveform: Array, rate: Hertz, name: str, bitrate: int, coded_rate: Hertz
) -> tuple[Array, float]:
    """Encoded and decoded, with its rate, length and timing kept; and the bit rate reached."""
    given = _resampled(np.pad(waveform, (0, round(TAIL * rate))), rate, coded_rate)
    peak = float(np.abs(given).max())
    gain = float(np.clip(peak, *PEAKS)) / peak if peak else 1.0
    pcm = np.rint(given * (gain * FULL_SCALE)).astype(np.int16)
    decoded = FORMATS[name].run(pcm, coded_rate, bitrate)
    samples = _resampled(decoded.samples, decoded.rate, rate)[: len(waveform)]
    return samples / np.float32(gain), decoded.bitrate


def _resampled(waveform: Array, rate: Hertz, to: Hertz) -> Array:
    return waveform if rate == to else soxr.resample(waveform, rate, to)


def _ffmpeg(
    name: str, delay: int, options: Mapping[str, str], pcm: Array, rate: Hertz, bitrate: int
) -> Decoded:
    import av

    encoder = av.AudioCodecContext.create(name, "w")
    assert isinstance(encoder, av.AudioCodecContext)
    assert encoder.codec.audio_formats
    encoder.sample_rate, encoder.layout, encoder.bit_rate = rate, "mono", bitrate
    encoder.format, encoder.options = encoder.codec.audio_formats[0], dict(options)
    frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
    frame.sample_rate = rate
    packets = [bytes(packet) for packet in (*encoder.encode(frame), *encoder.encode(None))]
    told = {"bits_per_coded_sample": str(bitrate // rate)} if name == "g726" else {}
    samples, rate = _decoded(_DECODERS.get(name, name), packets, rate, told, encoder.extradata)
    return Decoded(samples[delay:], rate, 8 * sum(map(len, packets)) * rate / len(samples))


def _decoded(
    name: str,
    packets: Sequence[bytes],
    rate: Hertz,
    options: Mapping[str, str],
    header: bytes | None = None,
) -> tuple[Array, Hertz]:
    import av

    decoder = av.AudioCodecContext.create(name, "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout, decoder.options = rate, "mono", dict(options)
    decoder.extradata = header
    frames = [f for packet in (*map(av.Packet, packets), None) for f in decoder.decode(packet)]
    kind = np.int16 if frames[0].format.name.startswith("s16") else np.float32
    samples = np.concatenate([np.frombuffer(f.planes[0], kind, f.samples) for f in frames])
    return samples / np.float32(FULL_SCALE if kind is np.int16 else 1), frames[0].sample_rate


def _gsm(pcm: Array, rate: Hertz, bitrate: int) -> Decoded:
    soundfile.write(file := io.BytesIO(), pcm, rate, "GSM610", format="RAW")
    coded = file.getvalue()
    samples, _ = _decoded("gsm", [coded], rate, {})
    return Decoded(samples, rate, 260 * (len(coded) // 33) * rate / len(samples))  # 4 bits pad each


@cache
def amr_library() -> ctypes.CDLL:
    """Neither PyAV nor libsndfile ships an encoder."""
    if not (path := ctypes.util.find_library("opencore-amrnb")):
        raise DaskspkError(
            "amr needs OpenCORE's encoder on every worker; install it, as with "
            "`apt install libopencore-amrnb0`"
        )
    library, pointer, number = ctypes.CDLL(path), ctypes.c_void_p, ctypes.c_int
    library.Encoder_Interface_init.restype = pointer
    library.Encoder_Interface_Encode.argtypes = pointer, number, pointer, pointer, number
    library.Encoder_Interface_exit.argtypes = (pointer,)
    return library


def _amr(pcm: Array, rate: Hertz, bitrate: int) -> Decoded:
    library, mode = amr_library(), FORMATS["amr"].bitrates[rate].index(bitrate)
    state, packet, packets = library.Encoder_Interface_init(0), ctypes.create_string_buffer(64), []
    for frame in np.pad(pcm, (0, -len(pcm) % 160)).reshape(-1, 160):
        size = library.Encoder_Interface_Encode(state, mode, frame.ctypes.data, packet, 0)
        packets.append(packet.raw[:size])
    library.Encoder_Interface_exit(state)
    samples, _ = _decoded("amrnb", packets, rate, {})
    # The encoder looks 5 ms ahead, and a packet starts with a byte that is no speech.
    return Decoded(samples[40:], rate, 8 * (sum(map(len, packets)) / len(packets) - 1) * 50)


def _kilobits(*values: float) -> list[int]:
    return [round(1000 * value) for value in values]


_MP3 = _kilobits(8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MPEG1 = _kilobits(32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MP3_RATES = (
    dict.fromkeys((8000, 11_025, 12_000), _MP3[:8])
    | dict.fromkeys((16_000, 22_050, 24_000), _MP3)
    | dict.fromkeys((32_000, 44_100, 48_000), _MPEG1)
)
# AAC holds at most 6 bits a sample, and its encoder cannot keep below half of one.
_AAC_RATES = {rate: range(max(8000, rate // 2), 6 * rate + 1) for rate in _MP3_RATES}
_OPUS_RATES = dict.fromkeys((8000, 12_000, 16_000, 24_000, 48_000), range(6000, 256_001))
_AMR_RATES = {8000: _kilobits(4.75, 5.15, 5.9, 6.7, 7.4, 7.95, 10.2, 12.2)}
_DECODERS = {"libmp3lame": "mp3", "libopus": "opus"}  # FFmpeg's own, which its command uses
_LAME = {"compression_level": "5"}  # twice as fast as its default, and no further from the input
_CALL = {"application": "voip", "vbr": "off"}

# After an encoder's name comes its delay in samples. Opus's decoder removes its own.
FORMATS = {
    "g711": Format(partial(_ffmpeg, "pcm_mulaw", 0, {}), {8000: [64_000]}, 64_000, 3e-4),
    "g711a": Format(partial(_ffmpeg, "pcm_alaw", 0, {}), {8000: [64_000]}, 64_000, 3e-4),
    "g722": Format(partial(_ffmpeg, "g722", 22, {}), {16_000: [64_000]}, 64_000, 2e-3),
    "g726": Format(
        partial(_ffmpeg, "g726", 0, {}), {8000: _kilobits(16, 24, 32, 40)}, 32_000, 2e-3
    ),
    "gsm": Format(_gsm, {8000: [13_000]}, 13_000, 1e-3),
    "amr": Format(_amr, _AMR_RATES, 12_200, 5e-3),
    "opus": Format(partial(_ffmpeg, "libopus", 0, _CALL), _OPUS_RATES, 12_000, 1e-2),
    "mp3": Format(partial(_ffmpeg, "libmp3lame", 1105, _LAME), _MP3_RATES, 32_000, 1e-3),
    "aac": Format(partial(_ffmpeg, "aac", 1024, {}), _AAC_RATES, 24_000, 3e-3),
}
