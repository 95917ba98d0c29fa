_target_: hydra_plugins.sqdl_search.sweeper.OptunaSearch
trials: 20
parallel: 1 # trials at a time, with a parallel launcher
seed: 0
params: null
