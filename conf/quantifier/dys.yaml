_target_: sqdl.quantifiers.methods.histograms.DyS
bins: 8
divergence: hellinger # or topsoe, squared
