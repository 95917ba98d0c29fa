# @package _global_
# Rebuilds the ready model `general`.
defaults:
  - override /data: mixture
  - override /features: hybrid
  - override /model: logreg
  - override /quantifier: toned
data:
  test_size: 0.02
features:
  min_posts: 5
  balance_signals: true
  long_post: 40
  english_only: true
model:
  C: 0.5
  tol: 0.0003
quantifier:
  gain: ${file_gain:general} # from scripts/fit_variances.py
error_model:
  _target_: sqdl.uncertainty.error_model.ErrorModel
  rater: general
trainer:
  folds: 6
  max_heldout_posts: 200000 # so that every corpus is held out once
