import inspect
import os
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

from daskspk import DaskspkError
from daskspk.engine.profiles import Profile


@pytest.mark.parametrize("name", ["local", "scheduler", "slurm", "kubernetes", "gateway"])
def test_each_shipped_profile_fits_its_class(name, root):
    profile = Profile.load(root / f"cluster/{name}.toml")
    kind, settings = resolve_name(profile.kind), profile.settings()
    inspect.signature(kind).bind(**settings)
    if profile.adapt:
        inspect.signature(kind.adapt).bind(None, **profile.adapt)
    assert bool(settings.get("security")) == (name in ("scheduler", "slurm", "kubernetes"))


def test_the_containers_commands_parse_and_use_tls(root):
    pods = yaml.safe_load((root / "cluster/kubernetes.yaml").read_text())["spec"]
    services = yaml.safe_load((root / "cluster/compose.yaml").read_text())["services"]
    shutil.copy(root / "README.md", "key")
    for role, program in (("scheduler", dask_scheduler.main), ("worker", dask_worker.main)):
        for words in (
            pods[role]["spec"]["containers"][0]["args"],
            services[role]["command"].split(),
        ):
            given = ["key" if word.startswith("/tls/") else word for word in words[2:]]
            parsed = program.make_context(role, given).params
            assert parsed["tls_key"]
            assert parsed["dashboard_address"].startswith("127.0.0.1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('class = "dask_nowhere.Cluster"', "install its package"),
        ('clas = "distributed.LocalCluster"', 'did you mean "class"'),
        ('class = "dask_jobqueue.SLURMCluster"', "how many workers"),
        ('class = "distributed.Client"\n[tls]\ncert = "a"', '"tls.key" is missing'),
    ],
)
def test_a_bad_profile_is_refused_before_any_work(text, message, cli, voices):
    cli("init", voices)
    Path("profile.toml").write_text(text)
    assert message in cli("run", "experiment.toml", "--cluster", "profile.toml", status=1)


def test_a_cluster_without_tls_is_refused_unless_the_profile_allows_it():
    class_and_arguments = {"class": "plain.Cluster", "workers": 1}
    Path("plain.py").write_text(
        "from daskspk.engine.profiles import LocalCluster, Profile\n"
        "def Cluster(): return LocalCluster(**Profile().settings() | {'n_workers': 0})"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        with (
            pytest.raises(DaskspkError, match="does not use TLS"),
            Profile.read(class_and_arguments, "").start(),
        ):
            pass
        with Profile.read(class_and_arguments | {"unencrypted": True}, "").start() as client:
            assert client.submit(abs, -1).result() == 1


@pytest.mark.parametrize("option", ["--store", "--out", "--corpus"])
def test_a_url_with_a_secret_is_refused_and_not_repeated(option, cli, voices):
    cli("init", voices)
    said = cli("run", "experiment.toml", option, "s3://me:hunter2@bucket/path", status=1)
    assert "holds a password" in said
    assert "hunter2" not in said


def test_local_workers_variables_do_not_outlive_them(monkeypatch):
    for name in ("MALLOC_ARENA_MAX", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    with Profile(workers=1).start() as client:
        assert client.submit(os.getenv, "MALLOC_ARENA_MAX").result() == "1"
    assert not {"MALLOC_ARENA_MAX", "MKL_NUM_THREADS"} & set(os.environ)
