"""The finished trials of a search, kept so that a killed job need not repeat them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from fraud_spark.models.tuning.search import Trial
from fraud_spark.runtime.storage import StoragePath

_TRIALS = TypeAdapter(list[Trial])


@dataclass(frozen=True)
class SearchJournal:
    """A numbered file for each batch of trials, which appears whole or not at all."""

    folder: StoragePath

    def read(self) -> list[Trial]:
        batches = (_TRIALS.validate_json((self.folder / name).read()) for name in self._names())
        return [trial for batch in batches for trial in batch]

    def add(self, trials: Sequence[Trial]) -> None:
        (self.folder / f"{len(self._names()):06}.json").write(_TRIALS.dump_json(list(trials)))

    def _names(self) -> list[str]:
        return [name for name in self.folder.names() if name.endswith(".json")]
