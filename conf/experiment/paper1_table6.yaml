# @package _global_
# Paper 1, Table 6: combined feature sets.
defaults: [paper1_grid, _self_]
hydra:
  sweeper:
    params:
      data: semeval2016
      features.sets: SP,SC,ST,PC,PT,CT,SPC,SPT,SCT,PCT,SPCT
