"""Rank a study's algorithms. Each setting is selected on the even repeats and scored on the odd ones."""

import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from branchlab._utils.plugins import load_plugin
from branchlab._utils.progress import create_progress_bar
from branchlab._utils.threads import limit_native_threads
from branchlab._utils.validation import check_integer
from branchlab.baselines.planning import create_plan
from branchlab.errors import ParameterError
from branchlab.study.config import StudyConfig
from branchlab.study.results import load_fit, load_results
from branchlab.study.store.schema import KEY_COLUMNS, DatasetKey
from branchlab.study.store.store import Store
from branchlab.study.summary import compute_mean_interval, compute_summary
from branchlab.sweeps.grid import describe_setting
from branchlab.sweeps.library_fit import fit_estimator

FAMILY_AND_ALGORITHM = ["family", "algorithm"]
INTERVAL_COLUMNS = [f"{score}{suffix}" for score in ("ari", "spread") for suffix in ("", "_low", "_high")]


class Leaderboard(NamedTuple):
    """Scores on the held-out repeats, with 95% intervals in the columns that end in ``_low`` and ``_high``.

    Attributes
    ----------
    overall : pandas.DataFrame
        One row per algorithm, the best first: ``ari``, ``spread`` and ``seconds`` over the branched
        families, ``false_rate`` over the controls, ``told``, and ``n_failed`` among all its fits. Each
        family has the same weight.
    families : pandas.DataFrame
        The same for each family and algorithm, with the selected ``setting`` and its ``rank``.
    fits : pandas.DataFrame
        The held-out rows of the results.
    """

    overall: pd.DataFrame
    families: pd.DataFrame
    fits: pd.DataFrame


def leaderboard(folder: str | Path, *, timed_fits: int = 3) -> Leaderboard:
    """Rank the algorithms of the latest study in a store.

    Parameters
    ----------
    folder : str or pathlib.Path
        The directory of the store. The study needs at least two repeats.
    timed_fits : int, default 3
        The number of datasets per branched family on which a single-threaded library fit is timed. The
        study's own run time is not used, because shared hierarchies favour FLASC and HDBSCAN*.

    Returns
    -------
    Leaderboard
        The tables ``overall``, ``families`` and ``fits``.

    Examples
    --------
    >>> import branchlab as bl
    >>> _ = bl.Study(lengths=5, noise_ratios=0.2, repeats=2, algorithms=["Ward"]).run("study", n_jobs=1)
    >>> bl.leaderboard("study").overall["algorithm"].tolist()
    ['Ward']
    """
    check_integer(timed_fits, "timed_fits", 0)
    results, study = load_results(folder), StudyConfig(**Store(folder).read_latest_metadata()["parameters"])
    fits = select_held_out_fits(results)
    fits["seconds"] = _time_fits(folder, study, fits[~fits["control"]], timed_fits)
    tables = []
    for by in (["algorithm"], FAMILY_AND_ALGORITHM):
        table = (
            results["error"]
            .notna()
            .groupby([results[name] for name in by], sort=False)
            .sum()
            .to_frame("n_failed")
        )
        table = table.join(_aggregate_scores(fits, by, study)).reset_index()
        tables.append(
            table.assign(told=[study.algorithms[name].receives_group_count for name in table["algorithm"]])
        )
    overall, families = tables
    families = fits[[*FAMILY_AND_ALGORITHM, "setting", "control"]].drop_duplicates().merge(families)
    families["rank"] = families.groupby("family")["ari"].rank(method="min", ascending=False).astype("Int64")
    return Leaderboard(overall.sort_values("ari", ascending=False, ignore_index=True), families, fits)


def select_held_out_fits(results: pd.DataFrame) -> pd.DataFrame:
    """Select each algorithm's setting on the even repeats, and return its fits on the odd repeats.

    The criterion is the mean ARI within a family, where a failed fit scores 0. A *control* is a family with
    one true group. It uses the best setting over all branched families, because a setting that never splits
    would otherwise always win.
    """
    is_held_out = results["repeat"] % 2 == 1
    check_repeats(is_held_out.nunique())
    fits = results.assign(
        ari=results["ari"].fillna(0), control=results.groupby("family")["n_true"].transform("max") == 1
    )
    tuning_fits, selected_settings = fits[~is_held_out], []
    for (family, control), _ in tuning_fits.groupby(["family", "control"], sort=False):
        candidates = tuning_fits[~tuning_fits["control"] if control else tuning_fits["family"] == family]
        if candidates.empty:  # without a branched family, use the first setting
            candidates = tuning_fits.drop_duplicates("algorithm")
        family_means = candidates.groupby(["algorithm", "setting", "family"], sort=False)["ari"].mean()
        means = family_means.groupby(["algorithm", "setting"], sort=False).mean()
        selected_settings += [(family, *best) for best in means.groupby("algorithm", sort=False).idxmax()]
    return fits[is_held_out].merge(
        pd.DataFrame(selected_settings, columns=[*FAMILY_AND_ALGORITHM, "setting"])
    )


def check_repeats(repeats: int) -> None:
    """Raise ``ParameterError`` if the study has no repeat to hold out."""
    if repeats < 2:
        raise ParameterError(
            "The leaderboard needs at least 2 repeats: one to choose a setting on, and one to score it."
        )


def find_significant_losses(board: Leaderboard, algorithm: str) -> pd.DataFrame:
    """List the families and algorithms whose paired ARI lead over ``algorithm`` has a 95% interval above 0.

    A positive lead that is identical on several datasets has no interval, and is listed too.
    """
    fits, dataset = board.fits[~board.fits["control"]], ["family", *KEY_COLUMNS]
    pairs = fits.merge(
        fits.loc[fits["algorithm"] == algorithm, [*dataset, "ari"]], on=dataset, suffixes=("", "_own")
    )
    leads = _compute_group_intervals(
        pairs.assign(lead=pairs["ari"] - pairs["ari_own"]), FAMILY_AND_ALGORITHM, "lead"
    )
    is_repeated = pairs.groupby(FAMILY_AND_ALGORITHM, sort=False).size() > 1
    return (
        leads[is_repeated & (leads["lead_low"].fillna(leads["lead"]) > 0)]
        .reset_index()
        .merge(board.families[[*FAMILY_AND_ALGORITHM, "told"]])
    )


def _aggregate_scores(fits: pd.DataFrame, by: list[str], study: StudyConfig) -> pd.DataFrame:
    branched = fits[~fits["control"]]
    # An algorithm that receives the true number of groups cannot split a control, so it has no rate.
    non_oracle_names = [name for name, algorithm in study.algorithms.items() if not algorithm.told]
    controls = fits[fits["control"] & fits["algorithm"].isin(non_oracle_names) & fits["error"].isna()]
    # Run times are skewed, so they are averaged geometrically.
    seconds = np.exp(
        _compute_group_intervals(branched.assign(seconds=np.log(branched["seconds"])), by, "seconds")
    )
    table = fits[by].drop_duplicates().set_index(by)
    return (
        table.join(compute_summary(branched, by, weigh_families_equally=True).set_index(by)[INTERVAL_COLUMNS])
        .join(_compute_false_rates(controls, by))
        .join(seconds)
    )


def _compute_false_rates(controls: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return the mean over families of the fraction of fits that split, with Wilson's 95% interval."""
    is_split = (controls["n_groups"] > 1).groupby([controls[name] for name in FAMILY_AND_ALGORITHM])
    families = pd.DataFrame({"rate": is_split.mean(), "inverse_count": 1 / is_split.size()}).groupby(by)
    rate = families["rate"].mean()
    # Kish's effective sample size, which is the number of fits if all families have equally many.
    ratio = ndtri(0.975) ** 2 / (families.size() / families["inverse_count"].mean())
    center, half_width = rate + ratio / 2, np.sqrt(ratio * rate * (1 - rate) + ratio**2 / 4)
    low, high = (center - half_width) / (1 + ratio), (center + half_width) / (1 + ratio)
    return pd.DataFrame(
        {"false_rate": rate, "false_rate_low": low.clip(0, rate), "false_rate_high": high.clip(rate, 1)}
    )


def _compute_group_intervals(fits: pd.DataFrame, by: list[str], score: str) -> pd.DataFrame:
    groups = fits.groupby(by, sort=False)
    table = groups.size().reset_index()[by]
    return table.assign(
        **compute_mean_interval(
            fits[score], groups.ngroup(), fits.index.to_series(), score, fits["family"].factorize()[0]
        )
    ).set_index(by)


def _time_fits(directory: str | Path, study: StudyConfig, fits: pd.DataFrame, max_count: int) -> pd.Series:
    successful_fits = fits[fits["error"].isna()].sample(frac=1, random_state=0)
    sample, seconds = (
        successful_fits.groupby(FAMILY_AND_ALGORITHM).head(max_count),
        pd.Series(np.nan, fits.index),
    )
    with create_progress_bar(len(sample), "timed fit") as bar:
        for name, rows in sample.groupby("algorithm"):
            algorithm = study.algorithms[name]
            plan, settings = (
                create_plan(algorithm, load_plugin(algorithm.estimator)),
                {describe_setting(setting): setting for setting in algorithm.settings},
            )
            with limit_native_threads(), warnings.catch_warnings(action="ignore"):
                # The first fit runs twice, because its first run includes imports and compilation.
                for index in (rows.index[0], *rows.index):
                    row = rows.loc[index]
                    fit, seed = (
                        load_fit(directory, row),
                        DatasetKey(*row[KEY_COLUMNS]).get_random_state(),
                    )
                    model = plan.create_model(
                        settings[row["setting"]] | algorithm.get_oracle_parameters(fit.y), seed
                    )
                    start = time.perf_counter()
                    fit_estimator(model, fit.X, algorithm.assign_centers)
                    seconds[index] = time.perf_counter() - start
            bar.update(len(rows))
    return seconds
