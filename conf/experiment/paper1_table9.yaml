# @package _global_
# Paper 1, Table 9: combined feature sets.
defaults: [paper1_grid, _self_]
hydra:
  sweeper:
    params:
      data: sanders
      features.sets: SP,SC,ST,PC,PT,CT,SPC,SPT,SCT,PCT,SPCT
