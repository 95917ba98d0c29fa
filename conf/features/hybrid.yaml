# TF-IDF with VADER's signals.
_target_: sqdl.features.hybrid.Hybrid
longest: 2
min_posts: 2
max_terms: 500000
lexicon_weight: 0.3
cleaning: ${cleaning}
