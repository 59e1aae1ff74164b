"""The model versions under an output path, and which of them is champion."""

from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

from pydantic import BaseModel

from fraud_spark.errors import BadInput, did_you_mean
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.runtime import cluster
from fraud_spark.runtime.storage import StoragePath
from fraud_spark.store.bundles import MANIFEST, load_bundle
from fraud_spark.store.locks import locked


def new_run_id() -> str:
    """Names a run and the model it trains. Sorts by time, and differs between concurrent jobs."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid4().hex[:4]}"


class ChampionChanged(BadInput):
    """Of two promotions at once, this is the one that lost."""


class Promotion(BaseModel):
    version: str
    at: datetime
    by: str
    reason: str


@dataclass(frozen=True)
class Registry:
    output: StoragePath

    def folder(self, version: str) -> StoragePath:
        return self.output / "models" / version

    def versions(self) -> list[str]:
        names = (self.output / "models").names()
        return [name for name in names if (self.folder(name) / MANIFEST).exists()]

    def promotions(self) -> list[Promotion]:
        """Oldest first."""
        return [self._promotion(name) for name in self._promotion_files()]

    def champion(self) -> str | None:
        files = self._promotion_files()
        return self._promotion(files[-1]).version if files else None

    def promote(self, version: str, reason: str, replaces: str | None) -> None:
        """`replaces` is the champion that the decision was made against."""
        self.load(version)
        user = cluster.user(self.output.spark)
        with locked(self.output / "locks" / "promotions"):
            if (champion := self.champion()) != replaces:
                raise ChampionChanged(
                    f"Another job has just made {champion} the champion, so {version} was not "
                    "promoted. See `fraud-spark models`, and promote it again if you still want it."
                )
            record = Promotion(version=version, at=datetime.now(UTC), by=user, reason=reason)
            # Numbered, so that the order does not depend on the clocks of different drivers.
            name = f"{len(self._promotion_files()) + 1:06}-{version}.json"
            (self.output / "promotions" / name).write(record.model_dump_json(indent=2).encode())

    def load(self, version: str | None) -> Bundle:
        """That version or, given none, the champion."""
        version = version or self.champion()
        if version is None:
            raise BadInput(f"There is no model under {self.output}. Run `fraud-spark train` first.")
        if "/" in version or ":" in version or not (self.folder(version) / MANIFEST).exists():
            hint = did_you_mean(version, self.versions()) or " `fraud-spark models` lists them."
            raise BadInput(f'There is no model version "{version}" under {self.output}.{hint}')
        return load_bundle(self.folder(version))

    def _promotion_files(self) -> list[str]:
        return [name for name in (self.output / "promotions").names() if name.endswith(".json")]

    def _promotion(self, name: str) -> Promotion:
        return Promotion.model_validate_json((self.output / "promotions" / name).read())
