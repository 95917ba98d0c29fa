# @package _global_
# Paper 1, Table 5: single feature sets on four corpora.
defaults: [paper1_grid, _self_]
hydra:
  sweeper:
    params:
      data: semeval2016,semeval2017,sts_gold,sanders
      features.sets: S,P,C,T
