"""`models`: list the versions, promote one, or roll back."""

from fraud_spark.errors import BadInput
from fraud_spark.store.bundle import read_manifest
from fraud_spark.store.registry import Registry
from fraud_spark.workflows.job import Job


def models(job: Job, promote: str | None, roll_back: bool) -> None:
    registry = job.warehouse.registry
    if promote and roll_back:
        raise BadInput("Give --promote or --rollback, not both.")
    if version := _earlier_champion(registry) if roll_back else promote:
        registry.promote(version, "rollback" if roll_back else "command")
        job.run.model_version = version
        job.note(
            f"{version} is now the champion. Stored scores and alerts stay as they are until you "
            "score their days again, without --new."
        )
    if not (versions := registry.versions()):
        job.note(f"There is no model under {registry.output}.")
        return
    since = {promotion.version: promotion for promotion in registry.promotions()}
    champion, rows = registry.champion(), []
    for name in versions:
        manifest = read_manifest(registry.folder(name))
        status = "champion" if name == champion else "retired" if name in since else "challenger"
        promoted = f"{since[name].at:%Y-%m-%d %H:%M} by {since[name].by}" if name in since else ""
        found = manifest.validation
        figures = [f"{found[m]:.4f}" if found else "-" for m in ("roc_auc", "average_precision")]
        rows.append([name, manifest.model, status, promoted, *figures])
    header = ["Version", "Model", "Status", "Promoted (UTC)", "ROC AUC", "Avg precision"]
    job.terminal.table(
        f"Models under {registry.output}, with validation figures", header, rows, text_columns=4
    )


def _earlier_champion(registry: Registry) -> str:
    """Each rollback undoes one more promotion."""
    standing: list[str] = []
    for promotion in registry.promotions():
        if promotion.reason == "rollback":
            standing.pop()
        elif standing[-1:] != [promotion.version]:
            standing.append(promotion.version)
    if len(standing) < 2:
        raise BadInput("There is no earlier champion to roll back to.")
    return standing[-2]
