"""Writing a run's images, refreshes and epochs. Arrays land before the rows that announce them."""

import io
import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miner.mining.costs import METRICS, unit_rows
from miner.mining.histograms import UNIT_RANGE, count_costs
from miner.mining.pair_miner import EpochPairs
from miner.mining.survey import CostSurvey
from miner.outputs import replacing
from miner.runs.arrays import PARTNERS
from miner.runs.events import add_event
from miner.runs.histograms import Calibration, fit_calibration, from_blob, to_blob
from miner.runs.run import Run, insert, update
from miner.runs.snapshots import Snapshot, write_snapshot
from miner.runs.status import STATUS_ROW, read_status, update_status

REFRESH_REASONS = {
    "start": "the first costs",
    "stale": "the costs were stale",
    "exhausted": "no full assignment was left",
    "requested": "as requested",
}


def record_images(run: Run, images: pd.DataFrame) -> None:
    """`images` has columns of the `images` table, and its positions become the ids."""
    rows = images.reset_index(drop=True).astype(object).itertuples(name=None)
    sql = f"INSERT INTO images (id, {', '.join(images.columns)}) VALUES (?{', ?' * len(images.columns)})"
    with run.transaction() as database:
        database.executemany(sql, rows)


def update_images(run: Run, images: pd.DataFrame) -> None:
    """Set some columns of some images, whose ids are the index."""
    sql = f"UPDATE images SET {', '.join(f'{name} = ?' for name in images.columns)} WHERE id = ?"
    with run.transaction() as database:
        database.executemany(sql, images.assign(id=images.index).astype(object).itertuples(index=False, name=None))


def record_refresh(
    run: Run,
    refresh: int,
    first_epoch: int,
    reason: str,
    embeddings: np.ndarray | None,
    survey: CostSurvey,
    metric: str = "cosine",
    source: str = "pass",
) -> None:
    """`embeddings` is None after a refresh from a ready matrix of costs."""
    picture_type = np.float32 if metric == "custom" else np.float16
    snapshot = Snapshot(
        embeddings=(np.empty((len(survey.nearest), 0)) if embeddings is None else unit_rows(embeddings)).astype("<f2"),
        order=survey.order.astype(np.int32),
        picture=survey.picture.astype(picture_type),
        identity_order=survey.identity_order.astype(np.int32),
        picture_by_identity=survey.picture_by_identity.astype(picture_type),
        nearest=survey.nearest,
        nearest_costs=survey.nearest_costs,
    )
    write_snapshot(run, refresh, snapshot)
    counts = survey.matching_counts, survey.different_counts
    calibration = fit_calibration(*counts) if metric in METRICS else Calibration()
    with run.transaction() as database:
        insert(
            database,
            "refreshes",
            refresh=refresh,
            first_epoch=first_epoch,
            reason=reason,
            source=source,
            approximate=survey.approximate,
            different_counts=to_blob(survey.different_counts),
            matching_counts=to_blob(survey.matching_counts),
            cost_low=survey.cost_range[0],
            cost_high=survey.cost_range[1],
            **calibration._asdict(),
        )
        update(database, "status", STATUS_ROW, metric=metric)
        add_event(database, "refresh", f"Refresh {refresh}, before epoch {first_epoch}: {REFRESH_REASONS[reason]}.")


def record_pairs(run: Run, epoch: int, refresh: int, pairs: EpochPairs, images: int, **columns: object) -> None:
    """Open an epoch's record. `columns` are those of the `epochs` table that the pairs do not tell."""
    found = run.query("SELECT refreshes.*, metric FROM refreshes, status WHERE refresh = ?", refresh)
    costs_from = found[0] if found else None
    cost_range = (costs_from["cost_low"], costs_from["cost_high"]) if costs_from else UNIT_RANGE
    partners = np.full(images, np.array((-1, -1, np.nan, np.nan), PARTNERS))
    kinds = {"matching": (pairs.matching, pairs.matching_costs), "different": (pairs.different, pairs.different_costs)}
    for kind, (chosen, costs) in kinds.items():
        partners[kind][chosen[:, 0]] = chosen[:, 1]
        partners[f"{kind}_cost"][chosen[:, 0]] = costs
        columns |= {f"{kind}_counts": to_blob(count_costs(costs, cost_range)), f"{kind}_cost": _mean(costs)}
    if costs_from and costs_from["metric"] != "custom":
        calibration = Calibration(costs_from["even_cost"], costs_from["slope"])
        random_counts = from_blob(costs_from["different_counts"])
        if pairs.source == "batches":  # the costs are newer than the refresh
            random_counts = count_costs(pairs.random_costs)
            calibration = fit_calibration(count_costs(pairs.matching_costs), random_counts)
            columns["random_counts"] = to_blob(random_counts)
        columns["saturation"] = calibration.saturation(count_costs(pairs.different_costs))
        columns["random_saturation"] = calibration.saturation(random_counts)
    _save(run.pairs_file(epoch), partners)
    with run.transaction() as database:
        insert(
            database,
            "epochs",
            epoch=epoch,
            refresh=refresh,
            mode=pairs.mode,
            hardness=pairs.hardness,
            source=pairs.source,
            solver=pairs.solver,
            gap=pairs.gap,
            estimated_gap=pairs.estimated_gap,
            scans=pairs.scans,
            pairs=len(pairs.different),
            solve_seconds=pairs.seconds,
            **columns,
        )


def record_validation(run: Run, epoch: int, queries: Mapping[str, Any]) -> None:
    """Arrays of `arrays.VALIDATION`, named `validation` and `with_distractors`."""
    with replacing(run.validation_file(epoch)) as draft:
        np.savez(draft, **queries)


def record_baseline(run: Run, scores: Mapping[str, float]) -> None:
    update_status(run, baseline=json.dumps(scores))


def record_outcome(
    run: Run,
    epoch: int,
    scalars: Mapping[str, float],
    results: np.ndarray | None = None,
    best_epoch: int | None = None,
    **columns: object,
) -> None:
    """Finish an epoch. Its checkpoint counts only once the row says so, so a kill leaves the two in step."""
    if results is not None:
        _save(run.results_file(epoch), results)
        columns |= {f"trained_{name}": _mean(results[name]) for name in ("matching_cost", "different_cost")}
    finite = {name: value for name, value in scalars.items() if math.isfinite(value)}
    with run.transaction() as database:
        update(database, "epochs", epoch, finished_at=time.time(), scalars=json.dumps(finite), **columns)
        update(database, "status", STATUS_ROW, best_epoch=best_epoch)


def forget_epochs_after(run: Run, epochs_done: int) -> None:
    with run.transaction() as database:
        epochs = database.execute("SELECT epoch FROM epochs WHERE epoch > ?", (epochs_done,)).fetchall()
        database.execute("DELETE FROM epochs WHERE epoch > ?", (epochs_done,))
    for (epoch,) in epochs:
        for file in run.epoch_files(epoch):
            file.unlink(missing_ok=True)


def roll_back(run: Run, epochs_done: int) -> None:
    """Forget all that an earlier miner recorded after the given epoch."""
    forget_epochs_after(run, epochs_done)
    with run.transaction() as database:
        refreshes = database.execute("SELECT * FROM refreshes WHERE first_epoch > ?", (epochs_done,)).fetchall()
        database.execute("DELETE FROM refreshes WHERE first_epoch > ?", (epochs_done,))
        if any(row["reason"] == "requested" for row in refreshes):
            update(database, "status", STATUS_ROW, refresh_requested=True)
    for file in [*(run.snapshot_file(row["refresh"]) for row in refreshes), *run.folder.glob("*/.draft-*")]:
        file.unlink(missing_ok=True)


def prune_checkpoints(run: Run) -> None:
    """Keep the best and the last, with the arrays cached beside them. Files that we did not name are left alone."""
    status = read_status(run)
    for file in run.checkpoints_folder.iterdir():
        ours = re.fullmatch(r"(\d{6})\.(safetensors|ckpt|[\w.-]+\.np[yz])", file.name)
        if ours and status.best_epoch != int(ours[1]) < status.epochs_done:
            with suppress(OSError):  # Windows keeps a file that is being read: it goes next time
                file.unlink()


def _save(file: Path, array: np.ndarray) -> None:
    content = io.BytesIO()  # NumPy's own writing hides the cause of a failure, such as a full disk
    np.save(content, array)
    with replacing(file) as draft:
        draft.write_bytes(content.getbuffer())


def _mean(costs: np.ndarray) -> float | None:
    known = costs[np.isfinite(costs)]
    return float(known.mean(dtype=np.float64)) if len(known) else None
