# @package _global_
# The recipe with the least error on SemEval's validation topics.
defaults:
  - override /features: encoder_hybrid
  - override /model: logreg
features:
  parts:
    encoder:
      name: intfloat/e5-base-v2
      multilingual: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
model:
  class_weight: balanced
  tol: 0.0003
data:
  from_english: true
