# TF-IDF with VADER's signals.
_target_: sqdl.features.hybrid.Hybrid
longest: 2
min_posts: 2
max_terms: 500000
lexicon_weight: 0.3
balance_signals: false
long_post: null # with more tokens, a post is the mean of its sentences
english_only: false
cleaning: ${cleaning}
