"""An epoch's validation scores: overall, by kind of image, and by pair of identities."""

import pandas as pd
import streamlit as st

from miner.dashboard.queries.mistakes import (
    Outcome,
    chance_level,
    confused_pairs,
    precision_interval,
    scores_by,
    size_classes,
    top_k,
)
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure, clickable, plot
from miner.dashboard.ui.gallery import grid, pair_card
from miner.dashboard.ui.markup import Html, join, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.dashboard.ui.widgets import Stat, caption, heading, pager, table, tooltip
from miner.dashboard.views.curves import INTERVAL_HELP, SCORE_HELP, interval_text
from miner.dashboard.views.mistakes import Reference
from miner.data.words import count_of

LARGEST_K = 20
MOST_VIEWS = 12
FEWEST_IDENTITIES = 3  # with fewer, an interval spans nearly everything
CONFUSIONS_A_PAGE = 6
_TOP_5_HELP = "The share of validation images with a true match among their five closest."


def tiles(view: RunView, outcome: Outcome, with_distractors: bool) -> list[Stat]:
    queries = outcome.queries
    interval = interval_text(*precision_interval(queries, view.images))
    shown = [Stat("Precision@1", f"{queries['hit'].mean():.3f}", interval, SCORE_HELP["precision_at_1"])]
    if outcome.details is not None:
        ranks = queries["rank"]
        shown.append(
            Stat("Top-5 accuracy", f"{(ranks <= 5).mean():.3f}", f"worst rank {ranks.max():,.0f}", _TOP_5_HELP)
        )
    if not with_distractors:
        shown.append(Stat("Chance", f"{chance_level(view):.2g}", "by guessing", "The precision@1 of a random match."))
    identities = view.images["code"].take(queries.index).nunique()
    return [*shown, Stat("Identities", f"{identities:,}", count_of(len(queries), "image"), INTERVAL_HELP)]


def show_breakdown(view: RunView, outcome: Outcome, reference: Reference | None) -> None:
    images, queries = view.images, outcome.queries
    with st.container(horizontal=True, gap="medium", key="charts-breakdown"):
        with st.container(gap="xxsmall"):
            heading("By identity size", "All the images of the identity in this run, in training too.")
            caption("With few images, an identity has few true matches to find.")
            st.html(_scores_table("Its images", scores_by(size_classes(images), queries, images)))
            heading("By view", "A view is the side or part of the individual that an image shows.")
            views = images["view"].take(queries.index)
            if (views == "").all():
                caption("This run's validation images have no views.")
            else:
                common = images["view"].isin(views.value_counts().index[:MOST_VIEWS])
                groups = images["view"].replace("", "No view").where(common, "Other views")
                st.html(_scores_table("View", scores_by(groups, queries, images)))
        if outcome.details is not None:
            with st.container(gap="xxsmall", key="top-k"):
                heading("Top-k accuracy", "Papers on re-identification call this the CMC curve.")
                caption("The share of images with a true match among their k closest.")
                plot("top-k", _top_k_figure(queries, reference))


def show_confusions(view: RunView, outcome: Outcome) -> None:
    if outcome.details is None or (pairs := confused_pairs(outcome.details, view.images)).empty:
        return
    shown, links = pager("confused", len(pairs), CONFUSIONS_A_PAGE)
    pairs = pairs.iloc[shown]
    pictures = Pictures(view, [*pairs["a"], *pairs["b"]])

    def card(a: int, b: int, count: int) -> Html:
        only = {"between": (a, b), "page": None, "show": None, "name": None}
        misses = tag("span", tag("b", f"{count:,}"), " miss" if count == 1 else " misses")
        return pair_card(pictures, a, b, misses, link("pm-name", "List them", to=only, data_scroll="page"))

    with st.container(gap="xxsmall"):
        heading("Most confused identities", "A miss counts whichever of the two was taken for the other.")
        caption("Each by its most similar miss. Many misses between two names may mean that they are one individual.")
        cards = list(map(card, pairs["a"], pairs["b"], pairs["count"], strict=True))
        clickable("confused", join(grid(pictures.aspect(), cards), links))


def _scores_table(title: str, scores: pd.DataFrame) -> Html:
    header = title, "Scored", "Precision@1", ("95% interval", tooltip(INTERVAL_HELP)), ("Top 5", tooltip(_TOP_5_HELP))
    rows = (
        (
            str(row.Index),
            tag("span", f"{row.images:,}", title=f"Images, of {count_of(row.identities, 'identity')}"),
            tag("span.pm-share", f"{row.precision:.3f}", style=f"--share: {row.precision:.0%}"),
            "{:.2f} to {:.2f}".format(*row.interval) if row.identities >= FEWEST_IDENTITIES else "too few identities",
            wording.MISSING if pd.isna(row.top_5) else f"{row.top_5:.3f}",
        )
        for row in scores.itertuples()
    )
    return tag("div.pm-breakdown", table(header, rows))


def _top_k_figure(queries: pd.DataFrame, reference: Reference | None) -> Figure:
    lines = [figures.line(top_k(queries["rank"], LARGEST_K), "This epoch", "matching")]
    if reference and reference.queries["rank"].notna().all():
        name = reference.where[0].upper() + reference.where[1:]
        lines.append(figures.line(top_k(reference.queries["rank"], LARGEST_K), name, "all", "dash"))
    x = figures.axis("k", showgrid=False, showline=True, tickvals=[1, 5, 10, 15, 20])
    return figures.figure(lines, x, figures.axis("Share of images", hoverformat=".3f"), 250, hovermode="x unified")
