# @package _global_
# Rebuilds the ready model `multilingual`.
defaults:
  - override /data: mixture
  - override /features: encoder
  - override /model: logreg
  - override /quantifier: toned
data:
  test_size: 0.02
  max_posts: 25000
features:
  name: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
  revision: 4328cf26390c98c5e3c738b4460a05b95f4911f5
  multilingual: null
  save_encoder: false
  max_length: 128
  unit_length: true # this encoder's lengths vary with the language
model:
  C: 0.3
  tol: 0.0003
quantifier:
  gain: ${file_gain:multilingual} # from scripts/fit_variances.py
error_model:
  _target_: sqdl.uncertainty.error_model.ErrorModel
  rater: multilingual
  checks_words: false # any other language would be taken for nonsense
trainer:
  folds: 6
  max_heldout_posts: 200000 # so that every corpus is held out once
