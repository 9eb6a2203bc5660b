import inspect
import os
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest
import services
import yaml
from distributed.cli import dask_scheduler, dask_worker

from daskspk import DaskspkError
from daskspk.engine.dask.profiles import Profile


@pytest.mark.parametrize("name", ["local", "scheduler", "slurm", "kubernetes", "gateway"])
def test_each_shipped_profile_fits_its_class(name, root):
    profile = Profile.load(root / f"cluster/{name}.toml")
    kind, settings = resolve_name(profile.kind), profile.settings()
    inspect.signature(kind).bind(**settings)
    if profile.adapt:
        inspect.signature(kind.adapt).bind(None, **profile.adapt)
    assert bool(settings.get("security")) == (name != "gateway")  # which has its own


def test_the_containers_commands_parse_and_use_tls(root):
    pods = next(yaml.safe_load_all((root / "cluster/kubernetes.yaml").read_text()))["spec"]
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
            for_the_operator = words == pods["scheduler"]["spec"]["containers"][0]["args"]
            assert parsed["dashboard_address"].startswith("127.0.0.1") or for_the_operator


def test_the_kubernetes_scheduler_answers_the_operator_s_call_to_scale_down(root, tmp_path):
    manifest = next(yaml.safe_load_all((root / "cluster/kubernetes.yaml").read_text()))
    scheduler = manifest["spec"]["scheduler"]
    (container,) = scheduler["spec"]["containers"]
    target = {p["name"]: p["targetPort"] for p in scheduler["service"]["ports"]}["http-dashboard"]
    port = {p["name"]: p["containerPort"] for p in container["ports"]}[target]
    assert container["args"][container["args"].index("--dashboard-address") + 1] == f":{port}"
    environment = {variable["name"]: variable["value"] for variable in container["env"]}
    with services.Standing(tmp_path, workers=1, environment=environment) as cluster:
        url = f"http://127.0.0.1:{cluster.start().http_port}"
        assert services.http_status(f"{url}/info/main/logs.html") == 404
        assert services.http_status(f"{url}/api/v1/retire_workers", b'{"n": 1}') == 200
        assert "Retired worker" in cluster.log()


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
        "from daskspk.engine.dask.profiles import LocalCluster, Profile\n"
        "plain = Profile(arguments={'protocol': 'tcp', 'n_workers': 0})\n"
        "def Cluster(): return LocalCluster(**plain.settings())"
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
