import sys
from pathlib import Path

import av
import numpy as np
import pytest
import scipy

from daskspk.audio.decoding import BadAudioError, Origin, decode


def tone(rate, seconds=3.0, frequency=440):
    return 0.5 * np.sin(2 * np.pi * frequency * np.arange(round(rate * seconds)) / rate)


def assert_is_the_tone(samples, tolerance=0.02):
    assert len(samples) == 24_000
    np.testing.assert_allclose(samples[400:-400], tone(8000)[400:-400], atol=tolerance)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "options"),
    [
        ("a.wav", 8000, 1, {"subtype": "PCM_U8"}),
        ("b.WAV", 16000, 1, {"format": "NIST"}),
        ("c.sph", 8000, 2, {"format": "NIST", "subtype": "ULAW"}),
        ("d.flac", 44100, 6, {"subtype": "PCM_24"}),
        ("e.ogg", 22050, 2, {}),
        ("f.mp3", 48000, 1, {}),
        ("g é.aiff", 96000, 1, {"subtype": "FLOAT"}),
    ],
)
def test_any_format_rate_depth_and_channels(name, rate, channels, options, write_audio):
    write_audio(name, np.tile(tone(rate)[:, None], channels), rate, **options)
    samples, native = decode(Origin(name), 8000)
    assert native == rate
    assert_is_the_tone(samples)


@pytest.mark.parametrize("kind", ["WAV", "NIST", "FLAC", "OGG", "MP3", "AIFF"])
def test_a_truncated_file_is_named(kind, write_audio, random):
    file = write_audio("cut.audio", random.normal(0, 0.1, 160_000), 16000, format=kind)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(BadAudioError, match=r"truncated|cannot be decoded"):
        decode(Origin(str(file)), 8000)


def test_a_wav_written_to_a_pipe_is_not_truncated(write_audio):
    content = bytearray(write_audio("piped.wav", tone(8000)).read_bytes())
    content[4:8] = content[40:44] = b"\xff\xff\xff\xff"
    Path("piped.wav").write_bytes(content)
    assert_is_the_tone(decode(Origin("cat piped.wav", is_command=True), 8000)[0])


def test_an_excerpt_of_one_channel(write_audio, random):
    samples = random.normal(0, 0.1, (200_000, 2)).astype(np.float32)
    write_audio("two.wav", samples, subtype="FLOAT")
    np.testing.assert_array_equal(
        decode(Origin("two.wav", 1.5, 20, 1), 8000)[0], samples[12_000:160_000, 1]
    )
    with pytest.raises(BadAudioError, match="no channel 2"):
        decode(Origin("two.wav", channel=2), 8000)
    with pytest.raises(BadAudioError, match="in seconds"):
        decode(Origin("two.wav", 1500, 2500), 8000)


def test_noisex_as_matlab_files():
    scipy.io.savemat("f16.mat", {"f16": (tone(19_980) * 2**15).astype(np.int16)[:, None]})
    assert_is_the_tone(decode(Origin("f16.mat"), 8000)[0])


def test_m4a_decodes_with_pyav_and_names_a_remedy_without(monkeypatch):
    with av.open("phone.m4a", "w") as container:
        stream = container.add_stream("aac", rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32([tone(16000)]), "fltp", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert_is_the_tone(decode(Origin("phone.m4a"), 8000)[0][:24_000], 0.1)
    assert len(decode(Origin("phone.m4a", 1, 2), 8000)[0]) == 8000
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(BadAudioError, match=r"pip install av.*ffmpeg -i"):
        decode(Origin("phone.m4a"), 8000)


def test_shorten_names_its_converter():
    header = b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    Path("old.sph").write_bytes(header.ljust(3000))
    with pytest.raises(BadAudioError, match="sph2pipe"):
        decode(Origin("old.sph"), 8000)
