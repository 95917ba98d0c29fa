# Word counts.
_target_: sqdl.features.counts.Counts
min_posts: 2
max_terms: 500000
cleaning: ${cleaning}
