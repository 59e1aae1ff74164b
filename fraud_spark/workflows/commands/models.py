"""`models`: list the versions, promote one, or roll back."""

from collections.abc import Sequence
from itertools import pairwise

from fraud_spark.errors import BadInput
from fraud_spark.store.bundles import read_manifest
from fraud_spark.store.registry import Promotion
from fraud_spark.workflows.job import Job

_ROLLBACK = "rollback"


def models(job: Job, promote: str | None, roll_back: bool, leaving: str | None = None) -> None:
    """`leaving` is the champion to roll back from, which makes the rollback safe to retry."""
    registry = job.warehouse.registry
    if promote and roll_back:
        raise BadInput("Give --promote or --rollback, not both.")
    if leaving and not roll_back:
        raise BadInput(f"Say what to do with {leaving}: --promote or --rollback.")
    promotions = registry.promotions()
    champion = promotions[-1].version if promotions else None
    if leaving and leaving != champion:
        _check_rolled_back(promotions, leaving)
        job.note(f"{leaving} has already been rolled back. The champion is {champion}.")
    elif version := _earlier_champion(promotions) if roll_back else promote:
        registry.promote(version, _ROLLBACK if roll_back else "command", replaces=champion)
        job.run.model_version = version
        job.note(
            f"{version} is now the champion. Stored scores and alerts stay as they are until you "
            "score their days again, without --new."
        )
    if not (versions := registry.versions()):
        job.note(f"There is no model under {registry.output}.")
        return
    latest = {promotion.version: promotion for promotion in registry.promotions()}
    champion, rows = registry.champion(), []
    for name in versions:
        manifest = read_manifest(registry.folder(name))
        status = "champion" if name == champion else "retired" if name in latest else "challenger"
        promoted = (
            f"{latest[name].at:%Y-%m-%d %H:%M} by {latest[name].by}" if name in latest else ""
        )
        values = manifest.validation
        metrics = [f"{values[m]:.4f}" if values else "-" for m in ("roc_auc", "average_precision")]
        rows.append([name, manifest.model, status, promoted, *metrics])
    header = ["Version", "Model", "Status", "Promoted (UTC)", "ROC AUC", "Avg precision"]
    job.terminal.table(
        f"Models under {registry.output}, with validation metrics", header, rows, text_columns=4
    )


def _check_rolled_back(promotions: Sequence[Promotion], version: str) -> None:
    undone = [before.version for before, after in pairwise(promotions) if after.reason == _ROLLBACK]
    if version not in undone:
        raise BadInput(f"{version} is not the champion. `fraud-spark models` shows which is.")


def _earlier_champion(promotions: Sequence[Promotion]) -> str:
    """Each rollback undoes one more promotion."""
    champions: list[str] = []
    for promotion in promotions:
        if promotion.reason == _ROLLBACK:
            champions.pop()
        elif champions[-1:] != [promotion.version]:
            champions.append(promotion.version)
    if len(champions) < 2:
        raise BadInput("There is no earlier champion to roll back to.")
    return champions[-2]
