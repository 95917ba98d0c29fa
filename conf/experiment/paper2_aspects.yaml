# @package _global_
# Paper 2's aspect prediction, with the airline complaint category as the aspect.
defaults: [paper2_tables, _self_]
hydra:
  sweeper:
    params:
      data: airline_aspects
