"""Describe the results of a study or leaderboard in sentences, for any parameters."""

import pandas as pd

from branchlab.study.store.schema import NO_CONDITION
from branchlab.study.summary import CONDITION_COLUMNS, summarize


def describe_means(compared: pd.DataFrame) -> str:
    """Describe each algorithm's mean ARI and centroid spread, the most accurate first."""
    means = _rank_by_ari(compared)
    if means.empty:
        return "Every fit failed, so there is nothing to compare."
    if pd.notna(ceiling := means["ceiling"].mean()):
        shortfalls = _format_scores(means["ceiling"] - means["ari"])
        accuracy = f"Mean ARI falls short of the Bayes ceiling of {ceiling:.2f} by: {shortfalls}."
    else:
        accuracy = f"Mean ARI: {_format_scores(means['ari'])}."
    if (compared["branch_length"] == NO_CONDITION).all():
        spreads = "unknown, as a table has no branch length"
    else:
        spreads = (
            _format_scores(means["spread"].dropna()) or "unknown, as it needs groups in at least two repeats"
        )
    return f"{means.index[0]} is the most accurate. {accuracy}\nMean centroid spread, in branch lengths: {spreads}."


def describe_wins(compared: pd.DataFrame) -> str:
    """Count the conditions (length and noise ratio) in which each of the two most accurate algorithms leads."""
    pair = list(_rank_by_ari(compared).index[:2])
    if len(pair) < 2:
        return "There is no second algorithm to compare with."
    summary = summarize(compared[compared["algorithm"].isin(pair)], ["algorithm", *CONDITION_COLUMNS])
    sentences = []
    for score, sign, claim in (("ari", 1, "the higher mean ARI"), ("spread", -1, "the lower mean spread")):
        scores = summary.pivot(index=CONDITION_COLUMNS, columns="algorithm", values=score).dropna()
        lead = sign * (scores[pair[0]] - scores[pair[1]])
        if len(scores):
            sentences.append(
                f"Of {len(scores)} cells of length and noise, {pair[0]} has {claim} in {(lead > 0).sum()}"
                f" and {pair[1]} in {(lead < 0).sum()}."
            )
    return "\n".join(sentences)


def describe_winners(families: pd.DataFrame) -> str:
    """Name the most accurate algorithm on each branched family, and the best without the true group count."""
    lines = []
    for family, rows in families.dropna(subset="ari").groupby("family", sort=False):
        ranked = rows.sort_values("ari", ascending=False)
        best, best_non_oracle = ranked.iloc[0], ranked[~ranked["told"]].head(1)
        line = f"{family}: {best['algorithm']} leads with {best['ari']:.2f}"
        if best["told"]:
            line += ", told the number of groups"
            line += "".join(
                f"; untold, {row.algorithm} with {row.ari:.2f}" for row in best_non_oracle.itertuples()
            )
        lines.append(line + ".")
    return "\n".join(lines) or "The study has no branched family."


def describe_losses(losses: pd.DataFrame, algorithm: str) -> str:
    """Describe the rows of ``find_significant_losses`` for ``algorithm``."""
    lines = []
    for family, rows in losses.sort_values("lead", ascending=False).groupby("family", sort=False):
        leads = (f"{row.algorithm}{' (told)' * row.told} by {row.lead:.2f}" for row in rows.itertuples())
        lines.append(f"On {family}, {algorithm} loses in ARI to {', '.join(leads)}.")
    return "\n".join(lines) or f"No algorithm is clearly ahead of {algorithm} on any family."


def describe_failures(results: pd.DataFrame) -> str:
    """Count the fits, and report each algorithm's failures with their most frequent message."""
    lines = [f"{len(results):,} fits are stored, of which {results['error'].count():,} failed."]
    for name, errors in results.dropna(subset="error").groupby("algorithm", sort=False)["error"]:
        lines.append(f"{name} failed {len(errors):,} times, most often with: {errors.mode().iloc[0]}")
    return "\n".join(lines)


def describe_trends(summary: pd.DataFrame) -> str:
    """Describe how each algorithm's 95% spread changes with length and noise, given a summary by condition."""
    if (summary["branch_length"] == NO_CONDITION).all():
        return "A table has no length or noise ratio, so there is no trend."
    sentences = []
    for name, rows in summary.dropna(subset="spread_p95").groupby("algorithm", sort=False):
        trends = []
        for column, quantity in zip(CONDITION_COLUMNS, ("length", "noise"), strict=True):
            means = rows.groupby(column)["spread_p95"].mean()
            if len(means) > 1:
                trends.append(
                    f"from {means.iloc[0]:.2f} at the least {quantity} to {means.iloc[-1]:.2f} at the most"
                )
        if trends:
            sentences.append(f"The 95% spread of {name} goes {', and '.join(trends)}.")
    return "\n".join(sentences) or "A trend needs several repeats, and several lengths or noise ratios."


def _rank_by_ari(compared: pd.DataFrame) -> pd.DataFrame:
    means = summarize(compared, "algorithm").set_index("algorithm")
    return means.query("n_failed < n_fits").sort_values("ari", ascending=False)


def _format_scores(values: pd.Series) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in values.items())
