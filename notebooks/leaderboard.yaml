# Run with: branchlab run -f notebooks/leaderboard.yaml
notebooks: [leaderboard]

algorithms:
  FLASC: built-in
  HDBSCAN*: built-in
  FLASC by stability: built-in
  HDBSCAN* by stability: built-in
  k-means: built-in
  Ward: built-in
  spectral: built-in
  Gaussian mixture: built-in
  fast_hdbscan: built-in # skipped unless the extra fast-hdbscan is installed
  PLSCAN: built-in # skipped unless the extra plscan is installed
  BranchFinder: built-in
  # Add yours. Its module may be installed, or a file in the workspace, such as my_method.py.
  # Mine:
  #   estimator: my_method:MyClusterer
  #   fixed: {n_neighbors: 15}
  #   grid: {resolution: [0.5, 1, 2]}
  #   told: n_clusters # only if it needs the true number of groups

families: [
  star, six arms, curved arms, tree, 20 dimensions, clusters, background,
  gaussian, stretched, heavy-tailed, skewed, disc, box, simplex, arc, v, s,
]
lengths: [18]
noise_ratios: [0.1, 0.3, 0.6]
repeats: 10
