import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import soundfile

from daskspk import DaskspkError
from daskspk.corpus.datasets.catalogue import DATASETS, Dataset, Download
from daskspk.corpus.datasets.fetching import fetch_dataset


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "served/host").mkdir(parents=True)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def pack(path, members):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return f"md5:{hashlib.md5(Path(path).read_bytes()).hexdigest()}"


def fetch(mirror, *downloads):
    seen = []
    fresh = fetch_dataset(
        Dataset("set", downloads, ""), Path("data"), mirror, lambda *now: seen.append(now)
    )
    return fresh, seen


def test_an_archive_is_verified_and_unpacked_once_without_its_links(mirror):
    checksum = pack(
        "served/host/a.tgz", {"top/s/a.flac": b"abc", "top/link": "../..", "other/b": b""}
    )
    download = Download("https://host/a.tgz", checksum, "top/(.+)")
    with pytest.raises(DaskspkError, match="checksum"):
        fetch(mirror, replace(download, checksum="md5:" + "0" * 32))
    with pytest.raises(DaskspkError, match="cannot download"):
        fetch(mirror, replace(download, url="https://host/gone.tgz"))
    assert not Path("data/set").exists()
    fresh, seen = fetch(mirror, download)
    assert fresh
    assert seen[-1][1] == seen[-1][2] == Path("served/host/a.tgz").stat().st_size
    assert sorted(map(str, Path("data").rglob("*"))) == [
        "data/set",
        "data/set/s",
        "data/set/s/a.flac",
    ]
    assert fetch(mirror, download) == (False, [])


@pytest.mark.parametrize("name", ["top/../../../../escaped", "top/{here}/escaped"])
def test_nothing_unpacks_outside_the_folder(name, mirror, tmp_path):
    checksum = pack("served/host/a.tgz", {name.format(here=tmp_path): b"x"})
    with pytest.raises(DaskspkError, match="outside"):
        fetch(mirror, Download("https://host/a.tgz", checksum, "top/(.+)"))
    assert not list(tmp_path.rglob("escaped"))


def test_noise_becomes_ninety_seconds_of_mono_flac(mirror, write_audio, random):
    file = write_audio("served/host/n.wav", random.normal(0, 0.01, (95 * 8000, 2)))
    checksum = f"sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}"
    fetch(mirror, Download("https://host/n.wav", checksum, save_as="rain/n.flac", excerpt=True))
    samples, rate = soundfile.read("data/set/rain/n.flac")
    assert (samples.shape, rate, round(np.abs(samples).max(), 2)) == ((90 * 16000,), 16000, 0.89)


@pytest.mark.speech
def test_an4_is_verified_by_its_samples(mirror, root, cli):
    members = {"an4-x/LICENSE": b"licence", "an4-x/etc/an4.dic": b""}
    for path in root.glob("data/an4/*/*-b.*"):
        soundfile.write(wav := io.BytesIO(), *soundfile.read(path, dtype="int16"), format="WAV")
        members[f"an4-x/wav/an4_clstk/{path.parent.name}/{path.stem}.wav"] = wav.getvalue()
    served = "served/" + DATASETS["an4"].downloads[0].url.removeprefix("https://")
    pack(served, dict(list(members.items())[:9]))
    assert "not the expected" in cli("fetch", "an4", "--mirror", mirror, status=1)
    pack(served, members)
    assert "Carnegie Mellon" in cli("fetch", "an4", "--mirror", mirror)
    assert len(list(Path("data/an4").iterdir())) == 85
