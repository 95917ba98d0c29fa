# @package _global_
# Rebuilds the ready model `accurate`.
defaults:
  - override /data: mixture
  - override /features: encoder_hybrid
  - override /model: logreg
  - override /quantifier: toned
data:
  test_size: 0.02
  max_posts: 50000
features:
  parts:
    encoder:
      name: intfloat/e5-base-v2
      revision: f52bf8ec8c7124536f0efb74aca902b2995e5bcd
      multilingual: null
      save_encoder: false
      max_length: 128
      dimensions: 768
      weight: 2.5
    hybrid:
      min_posts: 5
      balance_signals: true
      long_post: 40
model:
  C: 0.04
  tol: 0.0003
quantifier:
  gain: ${file_gain:accurate} # from scripts/fit_variances.py
error_model:
  _target_: sqdl.uncertainty.error_model.ErrorModel
  rater: accurate
trainer:
  folds: 6
  max_heldout_posts: 200000 # so that every corpus is held out once
