"""The file of a saved system: an SQLite database, so that each change is whole or not made."""

import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from daskspk.errors import DaskspkError, counted, unknown
from daskspk.paths import Place, absolute, is_url

FORMAT = 1
APPLICATION = int.from_bytes(b"dspk")
PIECE = 2**26  # bytes; SQLite takes no value over 1 GB
PATIENCE = 30  # seconds, for which another process may hold the file

TABLES = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE documents (name TEXT, piece INTEGER, content BLOB, PRIMARY KEY (name, piece));
CREATE TABLE speakers (name TEXT PRIMARY KEY, stamp TEXT, content BLOB);
"""


class SavedFile:
    """It is opened for each use, so what another process enrols or removes counts at once."""

    def __init__(self, place: Place) -> None:
        self.path, self._id = local(place), b""
        if not self.path.is_file():
            raise DaskspkError(f"there is no file {place}; `daskspk save` writes one")
        self._id = self.document("id")

    def document(self, name: str) -> bytes:
        with self._opened() as database:
            return _document(database, name)

    def stamps(self) -> dict[str, str]:
        """The speakers in order of name, each with a text that changes when its model does."""
        with self._opened() as database:
            return dict(database.execute("SELECT name, stamp FROM speakers ORDER BY name"))

    def stamp(self, name: str) -> str:
        with self._opened() as database:
            return str(self._speaker(database, name, "stamp"))

    def speakers(self, names: list[str]) -> Iterator[bytes]:
        with self._opened() as database:
            yield from (self._speaker(database, name, "content") for name in names)

    def add(self, name: str, content: bytes, *, replace: bool) -> None:
        with self._opened(writing=True) as database:
            verb = "REPLACE" if replace else "INSERT OR IGNORE"
            row = name, uuid.uuid4().hex, content
            if not database.execute(f"{verb} INTO speakers VALUES (?, ?, ?)", row).rowcount:
                raise DaskspkError(
                    f"{name} is enrolled already. To enrol again, give all the recordings with "
                    "--replace (in Python, replace=True)"
                )

    def remove(self, name: str) -> None:
        with self._opened(writing=True) as database:
            self._speaker(database, name, "stamp")
            database.execute("DELETE FROM speakers WHERE name = ?", [name])

    def _speaker(self, database: sqlite3.Connection, name: str, column: str) -> Any:
        for (value,) in database.execute(f"SELECT {column} FROM speakers WHERE name = ?", [name]):
            return value
        if names := [each for (each,) in database.execute("SELECT name FROM speakers")]:
            raise DaskspkError(unknown("speaker", name, names))
        raise DaskspkError(f"nobody is enrolled in {self.path}; enrol {name} first")

    @contextmanager
    def _opened(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        path = self.path
        try:
            # SQLite opens a write-protected file for reading, even in this mode.
            connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=PATIENCE, uri=True)
            with closing(connection) as database, database:
                database.execute("PRAGMA secure_delete = ON")  # a voice model is personal data
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
                    raise DaskspkError(f"{path} is not a file that `daskspk save` wrote")
                if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise DaskspkError(f"{path} has format {version}; upgrade daskspk to use it")
                if self._id and self._id != _document(database, "id"):
                    raise DaskspkError(f"{path} holds another system now; load it again")
                yield database
        except sqlite3.OperationalError as error:
            remedy = "use a copy that you may write to" if writing else "check it, and try again"
            raise DaskspkError(f"cannot use {path} ({error}); {remedy}") from None
        except sqlite3.DatabaseError as error:
            raise DaskspkError(
                f"{path} is damaged, or is not a file that `daskspk save` wrote ({error})"
            ) from None


def local(place: Place) -> Path:
    if is_url(path := absolute(place)):
        raise DaskspkError(f"a saved system is a file on this machine; give a path for {place}")
    return Path(path)


def check_replaceable(path: Path) -> None:
    """Only a saved system in which nobody is enrolled can be made again."""
    if not path.exists():
        return
    try:
        names = SavedFile(path).stamps()
    except DaskspkError:
        raise DaskspkError(f"{path} exists, and would be lost; choose another name") from None
    if names:
        raise DaskspkError(
            f"{path} has {counted(len(names), 'enrolled speaker')}, who would be lost; "
            "choose another name, or delete it first"
        )


def write_file(path: Path, documents: Mapping[str, bytes]) -> None:
    """Readers see it whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    pieces = (
        (name, number, content[start : start + PIECE])
        for name, content in {"id": uuid.uuid4().bytes, **documents}.items()
        for number, start in enumerate(range(0, len(content), PIECE))
    )
    try:
        with closing(sqlite3.connect(draft)) as database, database:
            database.executescript(TABLES)
            database.executemany("INSERT INTO documents VALUES (?, ?, ?)", pieces)
        check_replaceable(path)
        # One that a killed process left beside a deleted file would be applied to this one.
        Path(f"{path}-journal").unlink(missing_ok=True)
        draft.replace(path)
    except sqlite3.Error as error:
        raise DaskspkError(f"cannot write {path} ({error}); choose another place") from None
    finally:
        draft.unlink(missing_ok=True)


def _document(database: sqlite3.Connection, name: str) -> bytes:
    rows = database.execute("SELECT content FROM documents WHERE name = ? ORDER BY piece", [name])
    return b"".join(content for (content,) in rows)
