"""The standard suite of conditions, as the tables of an experiment file."""

from string import Template

SYSTEMS = ["mmse-tvs", "robust"]
GRID = 'grid = "separate"  # each axis varies alone\n'
LENGTHS = "test_seconds = [1, 2]  # of speech; whole tests are always tested too\n"
TABLES = Template("""\
[noise]
test = ["white", "$second"]
snr = [0, 10]  # dB
train = ["assorted"]  # for multi-condition training
train_snr = [0, 8, 15]
train_copies = 2  # noisy copies of each training utterance

[channel.steps]  # a list of values makes a channel for each
room = [{ kind = "room", rt60 = [0.3, 0.6, 1.0] }]
g711 = [{ kind = "codec", name = "g711" }]
gsm = [{ kind = "codec", name = "gsm" }]
opus = [{ kind = "codec", name = "opus", bitrate = [6000, 12000] }]
mp3 = [{ kind = "codec", name = "mp3", bitrate = 16000 }]
packet-loss = [{ kind = "packet-loss", share = [0.1, 0.3] }]
clipping = [{ kind = "clipping", share = 0.3 }]
telephone = [{ kind = "telephone" }]
microphone = [{ kind = "microphone", type = ["laptop", "intercom"] }]
speed = [{ kind = "speed", factor = [0.9, 1.1] }]
${talker}call = [
    { kind = "room", rt60 = 0.3 },
    { kind = "codec", name = "opus", bitrate = 8000 },
    { kind = "packet-loss", share = 0.1 },
]
""")


def suite_tables(*, has_background: bool) -> str:
    """Babble and another talker need speakers who are not evaluated."""
    return TABLES.substitute(
        second="babble" if has_background else "pink",
        talker='talker = [{ kind = "talker", ratio = 5 }]\n' * has_background,
    )
