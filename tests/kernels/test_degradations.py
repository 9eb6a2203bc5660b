"""Each degradation against independent truth: FFmpeg, pyroomacoustics' meter, tones, counts."""

import ctypes.util
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
import scipy
import soundfile
import soxr
from pyroomacoustics.experimental import measure_rt60
from pystoi import stoi

from daskspk import DaskspkError
from daskspk.audio import levels, rooms
from daskspk.audio.codecs import FORMATS
from daskspk.audio.signal import Signal
from daskspk.audio.voices import Voice
from daskspk.conditions.bank import InMemory
from daskspk.conditions.channels import chain_of
from daskspk.conditions.crop import crop
from daskspk.conditions.microphone import RESPONSES
from daskspk.settings.component import Components

RATE = 16_000


def step(kind, **settings):
    return chain_of([{"kind": kind, **settings}], Components(), (), "here", Path())[0]


def degraded(waveform, kind, rate=RATE, seed=0, **settings):
    return step(kind, **settings)(Signal.of(waveform, rate), np.random.default_rng(seed))


def speech(rate=RATE, seconds=2, seed=0):
    random = np.random.default_rng(seed)
    return Voice.draw(random).speak(seconds, rate, random)


def lag(late, early):
    return scipy.signal.correlate(late, early).argmax() - (len(early) - 1)


def snr(waveform, reference):
    return levels.rms_level(reference) - levels.rms_level(waveform - reference)


def gain_at(frequency, kind, **settings):
    tone = np.sin(2 * np.pi * frequency * np.arange(RATE) / RATE)
    return levels.rms_level(degraded(tone, kind, **settings).samples[4000:12_000]) + 3.0103


@pytest.fixture
def has(lacking):
    def check(name):
        if name == "amr" and not ctypes.util.find_library("opencore-amrnb"):
            lacking("needs libopencore-amrnb0")
        if name == "ffmpeg" and not shutil.which("ffmpeg"):
            lacking("needs ffmpeg")

    return check


@pytest.mark.parametrize(("rt60", "distance", "rate"), [(0.15, 0.2, 8000), (0.2, 6, 8000), (0.3, 2, 16_000), (0.8, 5, 8000), (4, 1, 8000)])  # fmt: skip
def test_rooms_reach_their_rt60(rt60, distance, rate):
    for seed in range(3):
        response = rooms.simulated_response(rt60, distance, rate, np.random.default_rng(seed))
        assert rooms.reverberation_time(response, rate) == pytest.approx(rt60, rel=0.02)
        assert measure_rt60(response, rate, 30) == pytest.approx(rt60, rel=0.05)
        sizes = np.abs(response[: rooms.LEAD + 3])
        assert abs(sizes.argmax() - rooms.LEAD) <= 1


def test_an_rt60_that_cannot_be_reached_is_refused():
    with pytest.raises(DaskspkError, match="raise rt60, or lower distance"):
        step("room", rt60=0.15, distance=10).supplied(InMemory(8000).supply(0, {}, []))


def test_the_direct_sound_falls_with_distance_and_is_not_delayed():
    ratios, memory, click = [], InMemory(RATE), np.eye(1, 8000, 1000)[0]
    for distance in (0.5, 1, 2):
        room = step("room", rt60=0.4, distance=distance, rooms=1)
        room = room.supplied(memory.supply(0, {}, [])).opened(memory)
        heard = room(Signal.of(click, RATE), np.random.default_rng(0))
        assert heard.drawn["rt60"] == pytest.approx(0.4, rel=0.02)
        power = heard.samples**2
        assert abs(power[:1010].argmax() - 1000) <= 1
        ratios.append(10 * np.log10(power[:1010].sum() / power[1010:].sum()))
    np.testing.assert_allclose(np.diff(ratios), -6, atol=1.5)


# Our settings; FFmpeg's encoder, its container, and what it leaves of the delay.
FFMPEG = [
    ("g711", 64_000, 8000, "pcm_mulaw", "wav", 0),
    ("g711a", 64_000, 8000, "pcm_alaw", "wav", 0),
    ("g722", 64_000, 16_000, "g722", "wav", 22),
    ("g726", 16_000, 8000, "g726", "wav", 0),
    ("g726", 40_000, 8000, "g726", "wav", 0),
    ("gsm", 13_000, 8000, "libgsm", "gsm", 0),
]


@pytest.mark.parametrize(("name", "bitrate", "rate", "encoder", "suffix", "delay"), FFMPEG)
def test_codecs_give_what_ffmpeg_gives(name, bitrate, rate, encoder, suffix, delay, has):
    has("ffmpeg")
    clean = np.rint(speech(rate) * 2**15) / 2**15
    theirs = through_ffmpeg(clean, rate, f"{encoder} -b:a {bitrate}", suffix)[delay:]
    ours = degraded(clean, name, rate, bitrate=bitrate).samples
    assert snr(ours[:-700], theirs[: len(ours) - 700]) > 100 > snr(ours, clean)


@pytest.mark.parametrize(("name", "encoder", "suffix", "options"), [("opus", "libopus", "opus", {"application": "voip", "vbr": "off"}), ("mp3", "libmp3lame", "mp3", {"compression_level": "5"}), ("aac", "aac", "m4a", {})])  # fmt: skip
def test_codecs_whose_encoders_change_between_releases(name, encoder, suffix, options, has):
    """A file from the same FFmpeg holds the same samples; one from another is as intelligible."""
    has("ffmpeg")
    clean = np.rint(speech() * 2**15) / 2**15
    ours = degraded(clean, name, bitrate=24_000).samples
    with av.open(f"same.{suffix}", "w") as file:
        stream = file.add_stream(encoder, RATE, options, layout="mono", bit_rate=24_000)
        frame = av.AudioFrame.from_ndarray((clean * 2**15).astype(np.int16)[None], "s16", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(f"same.{suffix}") as file:
        frames = list(file.decode(audio=0))
    same = soxr.resample(np.hstack([f.to_ndarray()[0] for f in frames]), frames[0].rate, RATE)
    assert snr(ours[:-3000], same[lag(same, ours) :][: len(ours) - 3000]) > 60
    flags = " ".join(f"-{key} {value}" for key, value in options.items())
    other = through_ffmpeg(clean, RATE, f"{encoder} {flags} -b:a 24000", suffix)[: len(clean)]
    assert abs(lag(ours, other)) <= 1
    assert stoi(clean, ours, RATE) == pytest.approx(stoi(clean, other, RATE), abs=0.01)


def through_ffmpeg(waveform, rate, encoder, suffix):
    soundfile.write("in.wav", np.rint(waveform * 2**15).astype(np.int16), rate)
    for arguments in (f"in.wav -c:a {encoder} coded.{suffix}", f"coded.{suffix} -c:a pcm_f32le out.wav"):  # fmt: skip
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", *arguments.split()], check=True)
    return soxr.resample(*soundfile.read("out.wav"), rate)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
def test_codecs_keep_the_timing_and_spend_their_bit_rate(name, rate, has):
    has(name)
    clean = soxr.resample(speech(8000, 1.003), 8000, rate)
    offered = sorted(set().union(*FORMATS[name].bitrates.values()))
    for bitrate in {offered[0], FORMATS[name].usual, offered[-1]}:
        result = degraded(clean, name, rate, bitrate=bitrate)
        assert len(result.samples) == len(clean)
        assert abs(lag(result.samples, clean)) <= 2 * rate / 8000
        assert levels.rms_level(result.samples) == pytest.approx(levels.rms_level(clean), abs=4)
        if name == "aac":  # its rate is an average, and it spends no more than the audio needs
            assert bitrate == offered[-1] or 0.6 < result.drawn["bitrate"] / bitrate < 1.3
        else:
            assert result.drawn["bitrate"] == pytest.approx(bitrate, rel=0.04)


@pytest.mark.parametrize("gain", [1e-5, 50])
def test_a_codec_neither_clips_loud_audio_nor_loses_quiet_audio(gain):
    clean = gain * speech(8000)
    assert snr(degraded(clean, "g711", 8000).samples, clean) > 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "g726", "bitrate": 8000}, "it has 16000, 24000, 32000, 40000"),
        ({"kind": "codec", "name": "opus", "bitrate": 12}, "any from 6000 to 256000"),
        ({"kind": "mp3", "bitrate": 8000, "rate": 48_000}, "at 48000 Hz; it has 32000, 40000"),
        ({"kind": "gsm", "rate": 16_000}, "no rate 16000; it has 8000"),
        ({"kind": "codec", "name": "opsu"}, 'did you mean "opus"'),
        ({"kind": "packetloss"}, 'did you mean "packet-loss"'),
        ({"kind": "microphone", "type": "lapptop"}, 'did you mean "laptop"'),
        ({"kind": "band", "low": 3000, "high": 300}, "above low"),
        ({"kind": "room", "recorded": "hall", "rt60": 1}, "remove rt60"),
        ({"kind": "room", "bank": []}, "bank"),
    ],
)
def test_what_cannot_be_done_is_refused(settings, message):
    with pytest.raises(DaskspkError, match=message):
        step(**settings)


@pytest.mark.parametrize(("share", "burst"), [(0.02, 1), (0.1, 3), (0.3, 8), (0.5, 2)])
def test_packets_are_lost_in_bursts(share, burst):
    lost, bursts = [], 0
    for seed in range(200):
        result = degraded(np.ones(32_000), "packet-loss", 8000, seed, share=share, burst=burst)
        packets = (result.samples == 0).reshape(-1, 160)
        assert (packets == packets[:, :1]).all()
        assert result.drawn["share"] == packets.mean() == pytest.approx(share, abs=0.005)
        lost.append(packets[:, 0])
        bursts += (np.diff(packets[:, 0].astype(int), prepend=0) == 1).sum()
    assert np.sum(lost) / bursts == pytest.approx(burst, rel=0.05)
    np.testing.assert_allclose(np.reshape(lost, (200, 4, 50)).mean(axis=(0, 2)), share, rtol=0.25)


def test_clipping_cuts_its_share():
    clean = speech()
    result = degraded(np.pad(clean, (0, 20 * len(clean))), "clipping", share=0.2)
    assert np.mean(result.samples[: len(clean)] != clean) == pytest.approx(0.2, abs=1e-3)
    assert result.samples.max() == pytest.approx(0.5 * 10 ** (result.drawn["level"] / 20))


def test_a_band_passes_its_inside_alone():
    for settings, inside, outside in (
        ({}, (360, 3340), (240, 3460)),
        ({"high": 2000}, (40, 1940), (2060, 7000)),
        ({"low": 500}, (560, 7900), (440,)),
        ({"low": 500, "high": 12_000}, (560, 7900), (440,)),
    ):
        assert all(abs(gain_at(f, "band", **settings)) < 0.02 for f in inside)
        assert all(gain_at(f, "band", **settings) < -65 for f in outside)
        assert lag(degraded(speech(), "band", **settings).samples, speech()) == 0


@pytest.mark.parametrize("name", RESPONSES)
def test_microphones_have_their_responses(name):
    for frequency, gain in RESPONSES[name].items():
        if 100 < frequency < 8000:
            assert gain_at(frequency, "microphone", type=name) == pytest.approx(gain, abs=0.7)
    assert lag(degraded(speech(), "microphone", type=name).samples, speech()) == 0


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_speed_moves_a_tone_and_the_length(factor):
    result = degraded(np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE), "speed", factor=factor)
    assert len(result.samples) == RATE / factor
    assert np.abs(np.fft.rfft(result.samples, RATE)).argmax() == 1000 * factor


def test_crops_hold_their_speech_and_lie_inside_each_other(random):
    is_speech = np.repeat(random.random(40) < 0.6, 1600)
    waveform = random.normal(size=len(is_speech)) * np.where(is_speech, 0.1, 1e-4)
    for place in (0, 0.999, *random.random(30)):
        crops = [crop(waveform, 8000, seconds, place) for seconds in (0.2, 1, 1.02, 3, 7.9)]
        starts, stops, held = np.transpose(crops)
        assert (np.diff(starts) <= 0).all()
        assert (np.diff(stops) >= 0).all()
        np.testing.assert_allclose(held, [0.2, 1, 1.02, 3, is_speech.sum() / 8000])
        np.testing.assert_allclose([is_speech[a:b].sum() / 8000 for a, b, _ in crops], held)
        assert crops[-1][:2] == (0, len(waveform))
