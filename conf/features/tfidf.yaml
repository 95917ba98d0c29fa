_target_: sqdl.features.counts.Counts
tfidf: true
longest: 2
min_posts: 2
max_terms: 500000
cleaning: ${cleaning}
