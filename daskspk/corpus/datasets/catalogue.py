"""The public data that `fetch` knows: addresses, checksums and credits."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str | None  # "md5:…" or "sha256:…"
    members: str = ""  # for an archive: a pattern whose one group is the path to unpack to
    save_as: str = ""  # for one audio file: its name, as 16 kHz mono FLAC
    excerpt: bool = False  # keep the first 90 s, at a peak of 0.89


@dataclass(frozen=True)
class Dataset:
    folder: str
    downloads: tuple[Download, ...]
    credit: str
    samples_digest: str | None = None  # for an archive whose bytes may change


def _openslr(path: str, md5: str, top: str) -> Download:
    return Download(f"https://www.openslr.org/resources/{path}", f"md5:{md5}", f"{top}/(.+)")


_LIBRISPEECH = "LibriSpeech: V. Panayotov, G. Chen, D. Povey and S. Khudanpur, 2015. CC BY 4.0."
_NOISE_CREDIT = """\
babble, air-conditioning, copy-machine, vacuum-cleaner: MS-SNSD (Reddy et al., Microsoft, 2019).
  CC0 or CC BY-SA 3.0.
construction: Tomlija, edited by Peter Leconte, Freesound 98024. CC BY 3.0.
car: tferrino, Freesound 405285. CC0.
music: Kevin MacLeod, Dance of the Sugar Plum Fairy. CC BY 3.0.
rain: alex36917, edited by Porrumentzio, Freesound 524605. CC BY.
keyboard-typing: GeorgeHopkins, Freesound 537244. CC BY 4.0.
birds: kvgarlic, edited by Porrumentzio, Freesound 156826. CC0.
wind: felix.blume, Freesound 139337. CC0.
cafe: waweee, Freesound 370973. CC0."""
# Each noise's GitHub repository and commit, its path there, and its SHA-256.
_NOISES = {
    "air-conditioning/mssnsd_AirConditioner_6": (
        "drumpt/SGEM/3ab522b9717e271d82427268f357eec45a6d310e",
        "res/AirConditioner_6.wav",
        "ae49625618bf7f74c9816a968a96706ef61dc78946a3b93a3b6c0f91c1083167",
    ),
    "babble/mssnsd_Babble_4": (
        "drumpt/SGEM/3ab522b9717e271d82427268f357eec45a6d310e",
        "res/Babble_4.wav",
        "efe74a9f9a011c13de39e16bef362f0d60f574ce416d11b6058662bef312a80d",
    ),
    "birds/fs156826_birds": (
        "rafaelmardojai/blanket/8b1c27aedde1d6ad8053ce5ad351a2924bcdb766",
        "data/resources/sounds/birds.ogg",
        "e59b19c2a377d5835d07e7ec8f8c876b9f40ae7f703738b55d616ef96a1638b2",
    ),
    "cafe/fs370973_coffee_shop": (
        "rivea0/ambient-sounds-web-components/80ef8513644b1fffe1367ea9cd764ac2064f6d0f",
        "src/assets/coffee-shop/coffee-shop.mp3",
        "14e2ff2433c68e70b0b1f1fb7517e604ced545a55784f78010c7134548fd69f8",
    ),
    "car/fs405285_electric_car_0": (
        "trynoice/android-app/758da51647e305a2903e4962abd45706e78f5cb3",
        "app/src/main/assets/electric_car_0.mp3",
        "0684d540946e35d12df9a25b107818c16a741fb59b39b788a0be5b9fe55e7d00",
    ),
    "car/fs405285_electric_car_1": (
        "trynoice/android-app/758da51647e305a2903e4962abd45706e78f5cb3",
        "app/src/main/assets/electric_car_1.mp3",
        "ee484454ea112d2d252a90023554c4288c344d961dd1cd3a9cb63edd94f5f87a",
    ),
    "construction/fs98024_construction": (
        "DrunkenToast/gui-project/52d6f58b32c44ef118428c1ef801785a8981fea4",
        "sounds/construction.ogg",
        "4dd6916654152f7fd1aedb96d67e0728a1838244c54f47e478d823d465814a4e",
    ),
    "copy-machine/mssnsd_CopyMachine_2": (
        "drumpt/SGEM/3ab522b9717e271d82427268f357eec45a6d310e",
        "res/CopyMachine_2.wav",
        "88a4919bb646461250fb891f368168d08be90956c818f3901a9f2b4a2736115f",
    ),
    "keyboard-typing/fs537244_typing": (
        "rivea0/ambient-sounds-web-components/80ef8513644b1fffe1367ea9cd764ac2064f6d0f",
        "src/assets/typing/typing.mp3",
        "e971d2aa1f5630f16e89f3e3ef87b6d2f7a416406a0472ebf2f14b9f8ca4efdc",
    ),
    "music/macleod_sugar_plum_fairy": (
        "librosa/data/450cdd8a002c98e7bdbfebb309fc1ed024001f77",
        "audio/Kevin_MacLeod_-_P_I_Tchaikovsky_Dance_of_the_Sugar_Plum_Fairy.hq.ogg",
        "f062221a56a227cdb7c067cf2e6ac0e250a50012f7693ca0c8e31f05f83e49b1",
    ),
    "rain/fs524605_rain": (
        "rafaelmardojai/blanket/8b1c27aedde1d6ad8053ce5ad351a2924bcdb766",
        "data/resources/sounds/rain.ogg",
        "b84c1daf259a24283be40b7663656d17676df4eb60c1e0332820570db891848a",
    ),
    "vacuum-cleaner/mssnsd_VacuumCleaner_1": (
        "drumpt/SGEM/3ab522b9717e271d82427268f357eec45a6d310e",
        "res/VacuumCleaner_1.wav",
        "594c10d5db0f809b695f90199443b81b799fa1b06c09efcac02c1ebff62fda80",
    ),
    "wind/fs139337_wind": (
        "Muges/ambientsounds/7ef9aefeeed93c37bca3cdb246a982dd1afce2f0",
        "wind.ogg",
        "debd59186e58b751eba29de80e1368c3234526f1efc89a91b40ce469cffb1479",
    ),
}

DATASETS = {
    "an4": Dataset(
        "an4",
        (
            Download(
                "https://github.com/cmusphinx/an4/archive/"
                "b567d132f43304e70a2b2eca6077f22255311812.tar.gz",
                None,
                r"[^/]+/(?:wav/[^/]+/(?=[^/]+/[^/]+\.wav$)|(?=LICENSE$))(.+)",
            ),
        ),
        "AN4, the CMU Census database: A. Acero, Carnegie Mellon University. BSD-style licence.",
        "846c3ca0e2876fdefc8bbf344e564d20df14ab2fa43d3ab631a53b0e4c60cdc4",
    ),
    "mini-librispeech": Dataset(
        "librispeech",
        (
            _openslr("31/dev-clean-2.tar.gz", "6d7ab67ac6a1d2c993d050e16d61080d", "LibriSpeech"),
            _openslr("31/train-clean-5.tar.gz", "5df7d4e78065366204ca6845bb08f490", "LibriSpeech"),
        ),
        _LIBRISPEECH,
    ),
    "librispeech-dev": Dataset(
        "librispeech-dev",
        (_openslr("12/dev-clean.tar.gz", "42e2234ba48799c1f50f24a7926300a1", "LibriSpeech"),),
        _LIBRISPEECH,
    ),
    "noise": Dataset(
        "noise",
        tuple(
            Download(
                f"https://raw.githubusercontent.com/{commit}/{path}",
                f"sha256:{digest}",
                save_as=f"{name}.flac",
                excerpt="mssnsd" not in name,
            )
            for name, (commit, path, digest) in _NOISES.items()
        ),
        _NOISE_CREDIT,
    ),
    "musan": Dataset(
        "musan",
        (_openslr("17/musan.tar.gz", "0c472d4fc0c5141eca47ad1ffeb2a7df", "musan"),),
        "MUSAN: D. Snyder, G. Chen and D. Povey, 2015. CC BY 4.0; each folder's LICENSE file\n"
        "credits its recordings.",
    ),
}


def credits_of(speech: Iterable[str], noise_files: Collection[str]) -> list[str]:
    """The credits of those of these data sets that an experiment's paths and noise files name."""
    folders = {part for path in speech for part in path.lower().split("/")}
    found = [d.credit for d in DATASETS.values() if d.folder in folders - {"noise", "musan"}]
    if any(f"{name.partition('/')[2]}.flac" in noise_files for name in _NOISES):
        found.append(_NOISE_CREDIT)
    if any(re.match(r"(noise|music|speech)-[a-z-]+-\d{4}\.wav", name) for name in noise_files):
        found.append(DATASETS["musan"].credit)
    return list(dict.fromkeys(found))
