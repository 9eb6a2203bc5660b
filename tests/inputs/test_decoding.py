from contextlib import suppress

import av
import numpy as np
import psutil
import pytest
import scipy
import soundfile
from coding import encoded, literal, random_commands, sphere

from daskspk.audio.decoding import BadAudioError, Origin, Spool, decode


def tone(rate, seconds=3.0, frequency=440):
    return 0.5 * np.sin(2 * np.pi * frequency * np.arange(round(rate * seconds)) / rate)


def assert_is_the_tone(samples, tolerance=0.02):
    assert len(samples) == 24_000
    np.testing.assert_allclose(samples[400:-400], tone(8000)[400:-400], atol=tolerance)


def seconds_of(path):
    samples, rate = decode(Origin(path), None)
    return len(samples) / rate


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
        ("h.htk", 16000, 1, {}),
        ("i.wav", 16000, 2, {"format": "RF64"}),
    ],
)
def test_any_format_rate_depth_and_channels(name, rate, channels, options, write_audio):
    write_audio(name, np.tile(tone(rate)[:, None], channels), rate, **options)
    samples, native = decode(Origin(name), 8000)
    assert native == rate
    assert_is_the_tone(samples)


FAST_START = {"movflags": "frag_keyframe+empty_moov", "frag_duration": "700000"}
CODED = [
    ("wav", "pcm_s16le"), ("wav", "adpcm_ima_wav"), ("wav", "libmp3lame"), ("au", "pcm_s16be"), ("aiff", "pcm_s16be"),
    ("caf", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame"), ("ogg", "libopus"), ("ogg", "flac"), ("webm", "libopus"),
    ("matroska", "flac"), ("adts", "aac"), ("ipod", "aac"), ("asf", "wmav2"), ("wv", "wavpack"), ("avi", "libmp3lame"),
]  # fmt: skip


@pytest.mark.parametrize(("container", "codec"), CODED)
def test_whole_files_are_read_whole_under_any_name_and_halves_are_named(
    container, codec, put, random
):
    samples = tone(16000, 2) + random.normal(0, 0.02, 32000)
    muxer = {"ipod": FAST_START, "mp3": {"metadata_header_padding": "3000"}}.get(container)
    for piped in (True, False):
        content = encoded(samples, container, codec, piped=piped, muxer=muxer, b="32000")
        assert seconds_of(put("take.wav", content)) == pytest.approx(2, abs=0.15)
    with pytest.raises(BadAudioError, match=r"truncated|whole"):
        seconds_of(put("take.wav", content[: len(content) * 3 // 5]))


@pytest.mark.parametrize(
    "kind", ["WAV", "NIST", "FLAC", "OGG", "MP3", "AIFF", "RF64", "W64", "AU", "CAF", "HTK"]
)
def test_a_truncated_file_is_named(kind, write_audio, random):
    file = write_audio("cut.audio", random.normal(0, 0.1, 48_000), 16000, format=kind)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with pytest.raises(BadAudioError, match=r"truncated|whole"):
        decode(Origin(str(file)), 8000)


@pytest.mark.parametrize("quiet_first", [True, False])
def test_a_variable_rate_mp3_with_no_count_of_frames(quiet_first, put, random):
    parts = [random.normal(0, 0.2, 22050), np.zeros(3 * 44100)][:: -1 if quiet_first else 1]
    content = encoded(
        np.concatenate(parts),
        "mp3",
        "libmp3lame",
        44100,
        piped=True,
        flags="+qscale",
        global_quality="236",
    )
    assert seconds_of(put("a.mp3", content)) == pytest.approx(3.5, abs=0.06)


@pytest.mark.parametrize(
    ("container", "codec", "rates"),
    [("mp3", "libmp3lame", (16000, 22050)), ("ogg", "libopus", (16000, 16000))],
)
def test_files_that_were_joined_end_to_end(container, codec, rates, put):
    content = b"".join(encoded(tone(rate, 1.5), container, codec, rate) for rate in rates)
    assert seconds_of(put("joined", content)) == pytest.approx(3, abs=0.2)


def test_tags_are_neither_damage_nor_audio(put, write_audio):
    latin = b"TAG" + "Caf\u00e9".encode("latin-1").ljust(125, b"\0")
    lyrics = b"LYRICSBEGIN" + b"la " * 300 + b"000911LYRICS200"
    assert seconds_of(
        put("a.mp3", encoded(tone(16000), "mp3", "libmp3lame") + lyrics + latin)
    ) == pytest.approx(3, abs=0.1)
    content = write_audio("a.wav", tone(8000)).read_bytes()
    for tag in (b"ID3\3" + bytes(4000), b"LIST" + (4000).to_bytes(4, "little") + bytes(4000)):
        assert seconds_of(put("a.wav", content + tag)) == 3


@pytest.mark.parametrize(
    ("whole", "data"),
    [
        (2**32 - 1, 2**32 - 1),
        (0x7FFFF024, 0x7FFFF000),
        (0, 0),
        (36, 0),
        (48_044, 48_044),
        (48_036, 96_000),
        (4132, 4096),
        (99_999, 48_000),
    ],
)
def test_a_whole_wav_with_wrong_sizes(whole, data, write_audio, put):
    content = bytearray(write_audio("a.wav", tone(8000)).read_bytes())
    content[4:8], content[40:44] = whole.to_bytes(4, "little"), data.to_bytes(4, "little")
    put("a.wav", bytes(content))
    assert_is_the_tone(decode(Origin("cat a.wav", is_command=True), 8000)[0])


def test_gsm_in_a_wav(write_audio):
    assert seconds_of(str(write_audio("call.wav", tone(8000), subtype="GSM610"))) == pytest.approx(
        3, abs=0.05
    )


@pytest.mark.parametrize("name", ["a.wav", "a.ul", "a.mp3", "a.sw"])
def test_samples_with_no_header_get_no_guessed_rate(name, put, random):
    with pytest.raises(BadAudioError):
        seconds_of(put(name, np.int16(random.normal(0, 300, 80_000)).tobytes()))


def test_a_playlist_opens_nothing_else(write_audio, put):
    write_audio("other.wav", tone(8000))
    with pytest.raises(BadAudioError, match="cannot be decoded"):
        seconds_of(put("list.m4a", ["ffconcat version 1.0", "file other.wav"]))


def test_excerpts_of_one_channel(write_audio, random):
    samples = random.normal(0, 0.1, (200_000, 2)).astype(np.float32)
    write_audio("two.wav", samples, subtype="FLOAT")
    for origin in (
        Origin("two.wav", 1.5, 20, 1),
        Origin("two.wav", 12_000, 160_000, 1, in_samples=True),
    ):
        np.testing.assert_array_equal(decode(origin, 8000)[0], samples[12_000:160_000, 1])
    with pytest.raises(BadAudioError, match="no channel 2"):
        decode(Origin("two.wav", channel=2), 8000)
    with pytest.raises(BadAudioError, match="in seconds"):
        decode(Origin("two.wav", 1500, 2500), 8000)


def test_excerpts_of_a_lossy_file_are_parts_of_the_whole(put):
    path = put("phone.m4a", encoded(tone(16000), "ipod", "aac"))
    whole = decode(Origin(path), None)[0]
    assert_is_the_tone(decode(Origin(path), 8000)[0][:24_000], 0.1)
    with Spool() as spool:
        for start in (2, 0, 1):
            part = decode(Origin(path, start, start + 1), None, spool=spool)[0]
            np.testing.assert_array_equal(part, whole[16000 * start :][:16000])


def test_channels_are_never_mixed_unasked(write_audio, random):
    own, other = np.float32(random.normal(0, 0.1, (2, 8000)))

    def heard(*channels, channel=None):
        write_audio("a.wav", np.column_stack(channels), subtype="FLOAT")
        return decode(Origin("a.wav", channel=channel), None)[0]

    for channels in (
        (own, own),
        (own, -own),
        (0 * own, own),
        (own / 2, own),
        (0 * own + 0.01, own),
    ):
        np.testing.assert_array_equal(heard(*channels), own)
    for channels in ((own, other), (own, other / 100), (own, np.roll(own, 3)), (own, own, other)):
        with pytest.raises(BadAudioError, match=r"channels that differ.*corpus\.channel"):
            heard(*channels)
    np.testing.assert_array_equal(heard(own, other, channel=1), other)
    np.testing.assert_allclose(heard(own, other, channel="mix"), (own + other) / 2)


def test_matlab_files_need_a_rate_unless_they_are_noisex():
    scipy.io.savemat("f16.mat", {"f16": (tone(19_980) * 2**15).astype(np.int16)[:, None]})
    assert_is_the_tone(decode(Origin("f16.mat"), 8000)[0])
    pair = np.array([tone(48_000), tone(48_000, frequency=900)])
    scipy.io.savemat("air.mat", {"h_air": pair, "air_info": {"fs": 48_000.0, "room": "booth"}})
    assert_is_the_tone(decode(Origin("air.mat", channel=0), 8000)[0])
    scipy.io.savemat("hall.mat", {"h": tone(48_000)})
    with pytest.raises(BadAudioError, match="sample rate"):
        decode(Origin("hall.mat"), 8000)


@pytest.mark.parametrize(("channels", "version", "blocks"), [(1, 2, 9000), (2, 2, 60), (2, 1, 60)])
def test_shorten_agrees_with_ffmpeg(channels, version, blocks, put, random):
    commands, count = random_commands(random, channels, blocks, 8)
    content = sphere(commands, 5, channels, count, 8, version=version)
    with av.open(put("a.sph", content)) as container:
        right = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])
    assert right.shape == (channels, count)
    for channel in range(channels):
        np.testing.assert_array_equal(
            decode(Origin("a.sph", channel=channel), None)[0] * 2**15, right[channel]
        )
    with pytest.raises(BadAudioError, match="truncated"):
        decode(Origin(put("a.sph", content[:-100]), channel=0), None)


def test_shorten_with_mu_law(put):
    def g711(codes):
        path = put("codes", bytes(codes))
        return soundfile.read(path, samplerate=8000, channels=1, subtype="ULAW", format="RAW")[0]

    for ranks, shift, kind, codes in (
        (range(-128, 128), 0, 8, [*range(128), *range(255, 127, -1)]),
        ([-128, -127, -1, 0, 127], 0, 0, [127, 0, 126, 255, 128]),
        ([-3, -2, -1, 0, 1, 4, 5, 12, 13], 2, 8, [119, 123, 127, 255, 251, 239, 237, 223, 222]),
    ):
        put("a.sph", sphere(literal(ranks, shift), kind, 1, len(ranks), len(ranks), means=0))
        np.testing.assert_array_equal(decode(Origin("a.sph"), None)[0], g711(codes))


def test_no_file_is_left_open(write_audio, put):
    paths = [
        str(write_audio("a.wav", tone(8000))),
        put("b.mp3", encoded(tone(16000), "mp3", "libmp3lame")),
        put("c.wav", "text"),
        ".",
    ]
    before = psutil.Process().num_fds()
    for path in paths * 3:
        with suppress(BadAudioError):
            seconds_of(path)
    assert psutil.Process().num_fds() == before
