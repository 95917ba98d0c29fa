_target_: sqdl.quantifiers.histograms.HistogramMatch
bins: 8
divergence: hellinger # or topsoe, squared
