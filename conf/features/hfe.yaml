# TF-IDF, word counts and word2vec joined, then the best columns by chi-squared.
_target_: sqdl.features.combined.Selected
method: chi2
keep: 3000
features:
  _target_: sqdl.features.combined.Joined
  parts:
    tfidf:
      _target_: sqdl.features.counts.Counts
      tfidf: true
      cleaning: ${cleaning}
    bow:
      _target_: sqdl.features.counts.Counts
      cleaning: ${cleaning}
    word2vec:
      _target_: sqdl.features.word_vectors.Word2Vec
      vectors: train
      cleaning: ${cleaning}
