"""Score the default BranchFinder on labelled datasets: ``python benchmarks/finder_public.py DIRECTORY``.

DIRECTORY is as in ``public_datasets.py``.

A dataset's ARI is the maximum over its references. Shapes are scored by cluster, trees on the rows with a
tip label only, and paths not at all. The false-branch rate is the fraction of the datasets with
``branched`` equal to "no" in which any branch is reported.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from public_datasets import encode_references, read_datasets

import branchlab as bl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    aris, has_false_branches = defaultdict(list), []
    for entry, arrays in read_datasets(parser.parse_args().directory):
        finder = bl.BranchFinder(n_resamples=0).fit(arrays["X"])
        labels = finder.cluster_labels_ if entry.kind == "shape" else finder.labels_
        if entry.kind != "path":
            references = encode_references(entry, arrays)
            aris[entry.kind].append(
                max(bl.adjusted_rand_index(y[y >= 0], labels[y >= 0]) for y in references)
            )
        if entry.branched == "no":
            has_false_branches.append(not finder.branches_.empty)
    scores = {f"mean ARI, {kind}s": aris[kind] for kind in sorted(aris)}
    print("| score | datasets | value |\n|---|---|---|")
    for name, values in (scores | {"false-branch rate": has_false_branches}).items():
        if values:
            print(f"| {name} | {len(values)} | {np.mean(values):.3f} |")


if __name__ == "__main__":
    main()
