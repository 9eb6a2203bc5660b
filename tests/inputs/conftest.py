"""Writers of the files that the tests of inputs read."""

from pathlib import Path

import pytest

from daskspk.corpus.layouts import read_source
from daskspk.settings.experiment import Source


@pytest.fixture
def put():
    """Writes lines, text or bytes; or with no content, an empty file."""

    def write(path, content=""):
        content = "\n".join([*content, ""]) if isinstance(content, list) else content
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def read():
    """A corpus's utterances; or some fields of each, which may be metadata."""

    def call(path, *names, **options):
        utterances = read_source(Source.read({"path": str(path), **options}, ""))[1]
        rows = [tuple(getattr(u, n, u.metadata.get(n)) for n in names) for u in utterances]
        return rows if names else utterances

    return call
