"""Writing a run's images, refreshes and epochs. Arrays land before the rows that announce them."""

import io
import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miner.mining.costs import unit_rows
from miner.mining.pair_miner import EpochPairs
from miner.mining.survey import CostSurvey
from miner.outputs import replacing
from miner.runs.events import add_event
from miner.runs.histograms import Calibration, count_costs, fit_calibration, from_blob, to_blob
from miner.runs.run import Run, insert, update
from miner.runs.snapshots import Snapshot, write_snapshot
from miner.runs.status import STATUS_ROW, read_status

# One row an image: its partner as image A of each kind of pair (-1 if it sat out), and the cost as mined.
PARTNERS = np.dtype([("matching", "<i4"), ("different", "<i4"), ("matching_cost", "<f4"), ("different_cost", "<f4")])
# One row an image: the same two costs when trained on, and whether validation found its match first (-1: not asked).
RESULTS = np.dtype([("matching_cost", "<f2"), ("different_cost", "<f2"), ("hit", "i1")])

REFRESH_REASONS = {
    "start": "the first costs",
    "stale": "the costs were stale",
    "exhausted": "no full assignment was left",
    "requested": "as requested",
}


@dataclass(frozen=True)
class EpochOutcome:
    scalars: Mapping[str, Any]
    images_seen: int | None = None
    results: np.ndarray | None = None  # of RESULTS
    best_epoch: int | None = None
    save_checkpoint: Callable[[Path], None] | None = None


def blank_results(images: int) -> np.ndarray:
    return np.full(images, np.array((np.nan, np.nan, -1), RESULTS))


def record_images(run: Run, images: pd.DataFrame) -> None:
    """`images` has columns of the `images` table, and its positions become the ids."""
    rows = images.reset_index(drop=True).astype(object).itertuples(name=None)
    sql = f"INSERT INTO images (id, {', '.join(images.columns)}) VALUES (?{', ?' * len(images.columns)})"
    with run.transaction() as database:
        database.executemany(sql, rows)


def record_refresh(
    run: Run, refresh: int, first_epoch: int, reason: str, embeddings: np.ndarray, survey: CostSurvey
) -> None:
    snapshot = Snapshot(
        embeddings=unit_rows(embeddings).astype(np.float16),
        order=survey.order.astype(np.int32),
        picture=survey.picture.astype(np.float16),
        identity_order=survey.identity_order.astype(np.int32),
        picture_by_identity=survey.picture_by_identity.astype(np.float16),
        nearest=survey.nearest,
        nearest_costs=survey.nearest_costs,
    )
    write_snapshot(run, refresh, snapshot)
    learned = read_status(run).metric == "learned"
    calibration = Calibration() if learned else fit_calibration(survey.matching_counts, survey.different_counts)
    with run.transaction() as database:
        insert(
            database,
            "refreshes",
            refresh=refresh,
            first_epoch=first_epoch,
            reason=reason,
            different_counts=to_blob(survey.different_counts),
            matching_counts=to_blob(survey.matching_counts),
            **calibration._asdict(),
        )
        add_event(database, "refresh", f"Refresh {refresh}, before epoch {first_epoch}: {REFRESH_REASONS[reason]}.")


def record_pairs(run: Run, epoch: int, refresh: int, pairs: EpochPairs, images: int, **columns: object) -> None:
    """Open an epoch's record. `columns` are those of the `epochs` table that the pairs do not tell."""
    partners = np.full(images, np.array((-1, -1, np.nan, np.nan), PARTNERS))
    kinds = {"matching": (pairs.matching, pairs.matching_costs), "different": (pairs.different, pairs.different_costs)}
    for kind, (chosen, costs) in kinds.items():
        partners[kind][chosen[:, 0]] = chosen[:, 1]
        partners[f"{kind}_cost"][chosen[:, 0]] = costs
        columns |= {f"{kind}_counts": to_blob(count_costs(costs)), f"{kind}_cost": _mean(costs)}
    _save(run.pairs_file(epoch), partners)
    with run.transaction() as database:
        if costs_from := database.execute("SELECT * FROM refreshes WHERE refresh = ?", (refresh,)).fetchone():
            calibration = Calibration(costs_from["even_cost"], costs_from["slope"])
            columns["saturation"] = calibration.saturation(count_costs(pairs.different_costs))
            columns["random_saturation"] = calibration.saturation(from_blob(costs_from["different_counts"]))
        insert(
            database,
            "epochs",
            epoch=epoch,
            refresh=refresh,
            mode=pairs.mode,
            solver=pairs.solver,
            gap=pairs.gap,
            scans=pairs.scans,
            pairs=len(pairs.different),
            solve_seconds=pairs.seconds,
            **columns,
        )


def record_outcome(run: Run, epoch: int, outcome: EpochOutcome, record_seconds: float, **columns: object) -> None:
    """Finish an epoch. Its checkpoint counts only once the row says so, so a kill leaves the two in step."""
    started = time.perf_counter()
    if outcome.save_checkpoint:
        outcome.save_checkpoint(run.checkpoint_file(epoch))
    if outcome.results is not None:
        _save(run.results_file(epoch), outcome.results)
        columns |= {f"trained_{name}": _mean(outcome.results[name]) for name in ("matching_cost", "different_cost")}
    scalars = {name: value for name, value in outcome.scalars.items() if math.isfinite(value)}
    with run.transaction() as database:
        update(
            database,
            "epochs",
            epoch,
            finished_at=time.time(),
            record_seconds=record_seconds + time.perf_counter() - started,
            images_seen=outcome.images_seen,
            scalars=json.dumps(scalars),
            **columns,
        )
        update(database, "status", STATUS_ROW, best_epoch=outcome.best_epoch)


def roll_back(run: Run, epochs_done: int) -> None:
    """Forget all that an earlier miner recorded after the given epoch."""
    with run.transaction() as database:
        epochs = database.execute("SELECT epoch FROM epochs WHERE epoch > ?", (epochs_done,)).fetchall()
        refreshes = database.execute("SELECT * FROM refreshes WHERE first_epoch > ?", (epochs_done,)).fetchall()
        database.execute("DELETE FROM epochs WHERE epoch > ?", (epochs_done,))
        database.execute("DELETE FROM refreshes WHERE first_epoch > ?", (epochs_done,))
        if any(row["reason"] == "requested" for row in refreshes):
            update(database, "status", STATUS_ROW, refresh_requested=True)
    files = [run.snapshot_file(row["refresh"]) for row in refreshes] + list(run.folder.glob("*/.draft-*"))
    files += [file for (epoch,) in epochs for file in (run.pairs_file(epoch), run.results_file(epoch))]
    for file in files:
        file.unlink(missing_ok=True)


def _save(file: Path, array: np.ndarray) -> None:
    content = io.BytesIO()  # NumPy's own writing hides the cause of a failure, such as a full disk
    np.save(content, array)
    with replacing(file) as draft:
        draft.write_bytes(content.getbuffer())


def _mean(costs: np.ndarray) -> float | None:
    known = costs[np.isfinite(costs)]
    return float(known.mean(dtype=np.float64)) if len(known) else None
