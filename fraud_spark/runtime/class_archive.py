"""Java's class data sharing for local sessions, which takes a fifth off a short job.

The first job on a machine lists the classes that it loads. When it ends, a process of the lowest
priority archives them, and later jobs map that archive. Java checks it, and starts without it if
it does not fit, so no result depends on it.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

_LAST_CLASS = b"ArrowWriter"
"""A job that has not loaded this one stopped before its real work."""
_KEPT_ARCHIVES = 3
_RETRY_SECONDS = 3_600


@dataclass(frozen=True)
class ClassArchive:
    java: str
    path: Path

    @classmethod
    def of(cls, java: str, jars: Sequence[Path], folder: Path) -> "ClassArchive":
        """Any change to Java or to a jar names another archive."""
        files = [(str(file), file.stat().st_mtime) for file in (Path(java).resolve(), *jars)]
        return cls(java, folder / f"{sha256(repr(files).encode()).hexdigest()[:16]}.jsa")

    def java_options(self) -> list[str]:
        """To use the archive, if there is one."""
        return [f'"-XX:SharedArchiveFile={self.path}"', "-Xlog:cds=off"] * self.path.exists()

    def start_listing(self) -> list[str]:
        """The options that list a job's classes, unless that is done, under way or impossible."""
        if self.path.exists():
            return []
        with suppress(OSError):
            if self._work.exists() and time.time() - self._work.stat().st_mtime > _RETRY_SECONDS:
                shutil.rmtree(self._work)
            self._work.mkdir(parents=True)
            return [f'"-XX:DumpLoadedClassList={self._work / "loaded"}"']
        return []

    def build_later(self, class_path: str) -> None:
        """From the classes listed so far. It outlives the job, and holds none of its streams."""
        if _LAST_CLASS not in (self._work / "loaded").read_bytes():
            shutil.rmtree(self._work, ignore_errors=True)
            return
        command = [sys.executable, "-m", __name__, self.java, str(self.path), class_path]
        none = subprocess.DEVNULL
        subprocess.Popen(command, stdin=none, stdout=none, stderr=none, start_new_session=True)

    def build(self, class_path: str) -> None:
        """A failure leaves the work folder, so that it is not tried again for an hour."""
        listed, draft = self._work / "listed", self._work / "draft"
        # The job's Java may still be writing a line.
        listed.write_bytes((self._work / "loaded").read_bytes().rpartition(b"\n")[0] + b"\n")
        options = [f"-XX:SharedClassListFile={listed}", f"-XX:SharedArchiveFile={draft}"]
        command = [self.java, "-Xshare:dump", "-Xmx1g", *options, "-cp", class_path]
        subprocess.run(command, check=True, capture_output=True)
        draft.rename(self.path)
        shutil.rmtree(self._work, ignore_errors=True)
        newest_first = sorted(self.path.parent.glob("*.jsa"), key=os.path.getmtime, reverse=True)
        for old in newest_first[_KEPT_ARCHIVES:]:
            old.unlink()

    @property
    def _work(self) -> Path:
        return self.path.with_suffix(".work")


if __name__ == "__main__":
    os.nice(19)
    ClassArchive(sys.argv[1], Path(sys.argv[2])).build(sys.argv[3])
