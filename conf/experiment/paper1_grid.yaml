# @package _global_
# Paper 1: all 15 combinations of hand-crafted features by five classifiers, on one corpus.
defaults:
  - override /data: sanders
  - override /features: handcrafted
  - override /quantifier: cc
summary:
  show: [test/natural/ae, test/natural/rae, test/natural/kld, test/f1]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      features.sets: S,P,C,T,SP,SC,ST,PC,PT,CT,SPC,SPT,SCT,PCT,SPCT
      model: nb,dt,svm,adaboost,rf
