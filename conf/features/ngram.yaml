# Counts of up to `longest` words in a row.
_target_: sqdl.features.counts.Counts
longest: 3
min_posts: 2
max_terms: 500000
cleaning: ${cleaning}
